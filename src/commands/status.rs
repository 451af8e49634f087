//! `replank status`.

mod watch;

use std::collections::BTreeSet;

use jiff::Timestamp;
use replank_engine::{Attempt, Cleanup, RunState, StepPath, StepStatus};
use replank_fleet::Standing;
use serde::Serialize;
use serde_json::json;
pub(super) use watch::to_json as sighting_json;

use crate::App;
use crate::cli::{Global, Output};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::progress::{pending_text, print, printable, skipped_text, standing_table};
use crate::report::Availability;
use crate::state::StateDir;

/// Lists the runs and shows that of the cluster, or shows the one that is wanted in full.
pub(super) fn status(
    wanted: Option<i64>,
    watches: bool,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let (state, output) = (StateDir::locate(global.state_dir.as_deref())?, global.output);
    let connection = wanted.is_none().then(|| Connection::open(global, app)).transpose()?;
    let connection = connection.filter(Connection::has_cluster);
    match (connection, wanted) {
        (Some(connection), _) => {
            if !watches {
                list(&state, output, None)?;
            }
            watch::in_cluster(&connection, watches, output)?;
        }
        (None, _) if watches => follow(wanted, &state, output)?,
        (None, Some(id)) => show(id, &state, output)?,
        (None, None) => {
            let folder = state.path().display();
            let none = format!(
                "There are no runs in {folder}.\nFor a run of another machine, name its cluster with --context or --profile."
            );
            list(&state, output, Some(none))?
        }
    }
    Ok(Exit::Done)
}

/// Watches the wanted run, or else the first that is at work, which in a fleet is the fleet's own.
fn follow(wanted: Option<i64>, state: &StateDir, output: Output) -> Result<(), Fatal> {
    if let Some(journal) = state.existing_journal()? {
        for id in journal.runs()?.into_iter().filter(|id| wanted.is_none_or(|it| it == *id)) {
            if wanted.is_some() || state.is_running(&journal.state(id)?) {
                watch::in_journal(id, &journal, state, output)?;
                let row = RunRow::of(id, &journal.state(id)?, state);
                print(if output == Output::Json {
                    json!({ "run": row }).to_string()
                } else {
                    printable(&row.line())
                });
                return Ok(());
            }
        }
    }
    let help = "`replank status` lists the runs; for one of another machine, name its cluster";
    Err(Fatal::invalid(format!("no such run is at work in {}", state.path().display()), help))
}

/// `none` is what to say if there are none.
fn list(state: &StateDir, output: Output, none: Option<String>) -> Result<(), Fatal> {
    let mut runs = Vec::new();
    if let Some(journal) = state.existing_journal()? {
        for id in journal.runs()? {
            runs.push(RunRow::of(id, &journal.state(id)?, state));
        }
    }
    match output {
        Output::Json => runs.iter().for_each(|run| print(json!({ "run": run }))),
        Output::Human if runs.is_empty() => none.into_iter().for_each(print),
        Output::Human => runs.iter().for_each(|run| print(printable(&run.line()))),
    }
    Ok(())
}

fn show(id: i64, state: &StateDir, output: Output) -> Result<(), Fatal> {
    let events = match state.existing_journal()? {
        Some(journal) if journal.runs()?.contains(&id) => journal.events(id)?,
        _ => {
            let help = "`replank status` lists the runs";
            return Err(Fatal::invalid(format!("there is no run {id}"), help));
        }
    };
    let (mut run, availability) = (RunState::of(&events), Availability::of(&events));
    if !state.is_running(&run) {
        run.cut_short();
    }
    let (row, steps) = (RunRow::of(id, &run, state), step_rows(&run));
    let (pending, fleet) = (run.pending_cleanups().rev(), Standing::of(&run));
    if output == Output::Json {
        let cleanup = |it: &Cleanup| json!({"kind": it.kind, "step": it.step, "uses": it.uses, "with": it.with.to_plain_json()});
        let (pending, workloads) = (Vec::from_iter(pending.map(cleanup)), availability.to_json());
        let clusters = fleet.map(|it| it.clusters);
        print(
            json!({"run": row, "steps": steps, "owed": pending, "workloads": workloads, "skipped": run.skipped, "paused_by": run.paused_by, "clusters": clusters}),
        );
    } else {
        let body = fleet
            .map_or_else(|| steps.iter().map(StepRow::line).collect(), |it| standing_table(&it));
        let pause = run.paused_by.iter().map(|by| format!("paused by {by}"));
        let lines = [row.line()]
            .into_iter()
            .chain(body)
            .chain(pause)
            .chain(run.skipped.iter().map(skipped_text));
        let next = row.next_command.iter().map(|command| format!("to resume: {command}"));
        let lines = lines.chain(availability.lines()).chain(pending.map(pending_text)).chain(next);
        lines.for_each(|line| print(printable(&line)));
    }
    Ok(())
}

#[derive(Serialize)]
struct RunRow {
    id: i64,
    pipeline: String,
    cluster: String,
    status: String,
    last_event: Option<Timestamp>,
    /// Unless it has ended for good, or is still going.
    next_command: Option<String>,
}

impl RunRow {
    /// `id` is given, since a run that died before its first event has none in its state.
    fn of(id: i64, run: &RunState, state: &StateDir) -> Self {
        let is_running = state.is_running(run);
        let status = match run.status() {
            _ if run.is_abandoned => "abandoned".to_owned(),
            Some(status) => status.to_string(),
            None if is_running => "running".to_owned(),
            None => "crashed".to_owned(),
        };
        let can_resume = !is_running && !run.is_closed() && run.last_event.is_some();
        Self {
            id,
            pipeline: run.pipeline.clone(),
            cluster: run.cluster.clone(),
            status,
            last_event: run.last_event,
            next_command: can_resume.then(|| run.command.clone()),
        }
    }

    fn line(&self) -> String {
        let Self { id, status, pipeline, cluster, .. } = self;
        let time = self.last_event.map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        let time = time.unwrap_or_default();
        format!("run {id:<3} {status:<11} {time}  {pipeline}  {cluster}").trim_end().to_owned()
    }
}

#[derive(Serialize)]
struct StepRow<'a> {
    path: &'a StepPath,
    state: String,
    detail: Option<String>,
}

/// The last attempt at each step, in the order of their first.
fn step_rows(run: &RunState) -> Vec<StepRow<'_>> {
    let mut seen = BTreeSet::new();
    let paths = run.attempts().iter().map(|step| &step.path).filter(|path| seen.insert(*path));
    paths.filter_map(|path| run.latest(path)).map(|step| StepRow::of(step, run)).collect()
}

impl<'a> StepRow<'a> {
    fn of(step: &'a Attempt, run: &RunState) -> Self {
        let error = step.error.as_ref().filter(|_| step.is_origin).map(ToString::to_string);
        let wait = step.wait.as_ref().map(|what| format!("waiting for {what}"));
        let is_this = |it: &Cleanup| it.step.cleanup(it.kind) == step.path;
        let (state, detail) = match (step.status, run.approver(&step.path)) {
            (StepStatus::Suspended, Some(by)) => ("approved".to_owned(), Some(format!("by {by}"))),
            (StepStatus::Done, Some(by)) => ("done".to_owned(), Some(format!("approved by {by}"))),
            // Its step has run again since, and so it is due again.
            (StepStatus::Done, None) if run.pending_cleanups().any(is_this) => {
                ("pending".to_owned(), None)
            }
            (status, _) => (status.to_string(), error.or(wait)),
        };
        Self { path: &step.path, state, detail }
    }

    fn line(&self) -> String {
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}"));
        format!("  {:<9} {}{}", self.state, self.path, detail.unwrap_or_default())
    }
}

//! `replank status`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use replank_engine::{Attempt, Cleanup, RunState, StepPath, StepStatus};
use serde::Serialize;
use serde_json::json;

use crate::cli::{Global, Output};
use crate::exit::{Exit, Fatal};
use crate::progress::{pending_text, print, printable};
use crate::report::Availability;
use crate::state::StateDir;

/// Lists the runs, or shows the one that is wanted in full.
pub(super) fn status(wanted: Option<i64>, global: &Global) -> Result<Exit, Fatal> {
    let state = StateDir::locate(global.state_dir.as_deref())?;
    match wanted {
        Some(id) => show(id, &state, global.output)?,
        None => list(&state, global.output)?,
    }
    Ok(Exit::Done)
}

fn list(state: &StateDir, output: Output) -> Result<(), Fatal> {
    let mut runs = Vec::new();
    if let Some(journal) = state.existing_journal()? {
        for id in journal.runs()? {
            runs.push(RunRow::of(id, &journal.state(id)?, state));
        }
    }
    match output {
        Output::Json => runs.iter().for_each(|run| print(json!({ "run": run }))),
        Output::Human if runs.is_empty() => {
            print(format!("There are no runs in {}.", state.path().display()))
        }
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
    let pending = run.pending_cleanups().rev();
    if output == Output::Json {
        let cleanup = |it: &Cleanup| json!({"kind": it.kind, "step": it.step, "uses": it.uses, "with": it.with.to_plain_json()});
        let (pending, workloads) = (Vec::from_iter(pending.map(cleanup)), availability.to_json());
        print(json!({"run": row, "steps": steps, "owed": pending, "workloads": workloads}));
    } else {
        let lines = [row.line()].into_iter().chain(steps.iter().map(StepRow::line));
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
        let (state, detail) = match (step.status, run.approver(&step.path)) {
            (StepStatus::Suspended, Some(by)) => ("approved".to_owned(), Some(format!("by {by}"))),
            _ if step.is_undone => ("undone".to_owned(), None),
            (status, _) => (status.to_string(), error.or(wait)),
        };
        Self { path: &step.path, state, detail }
    }

    fn line(&self) -> String {
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}"));
        format!("  {:<9} {}{}", self.state, self.path, detail.unwrap_or_default())
    }
}

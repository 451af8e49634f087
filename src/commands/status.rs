//! `replank status`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use replank_engine::{Cleanup, CleanupKind, ClusterId, ErrorKind, Event, EventKind, StepPath};
use serde::Serialize;
use serde_json::json;

use crate::cli::{Global, Output};
use crate::exit::{Exit, Fatal};
use crate::progress::{print, printable};
use crate::report::Availability;
use crate::state::StateDir;

pub(super) fn status(wanted: Option<i64>, global: &Global) -> Result<Exit, Fatal> {
    let state = StateDir::locate(global.state_dir.as_deref())?;
    let mut runs = Vec::new();
    if let Some(journal) = state.existing_journal()? {
        for run in
            journal.runs()?.into_iter().filter(|run| wanted.is_none_or(|wanted| wanted == *run))
        {
            runs.push(RunReport::of(run, &journal.events(run)?, &state));
        }
    }
    match (wanted, runs.as_slice(), global.output) {
        (Some(run), [], _) => {
            return Err(Fatal::invalid(
                format!("there is no run {run}"),
                "`replank status` lists the runs",
            ));
        }
        (Some(_), [run, ..], Output::Json) => {
            let (owed, workloads) = (run.owed(), run.availability.to_json());
            print(json!({"run": run, "steps": run.steps, "owed": owed, "workloads": workloads}))
        }
        (Some(_), [run, ..], Output::Human) => {
            run.in_full().iter().for_each(|line| print(printable(line)))
        }
        (None, runs, Output::Json) => runs.iter().for_each(|run| print(json!({ "run": run }))),
        (None, [], Output::Human) => {
            print(format!("There are no runs in {}.", state.path().display()))
        }
        (None, runs, Output::Human) => {
            runs.iter().for_each(|run| print(printable(&run.headline())))
        }
    }
    Ok(Exit::Done)
}

#[derive(Default, Serialize)]
struct RunReport {
    id: i64,
    pipeline: String,
    cluster: String,
    status: String,
    last_event: Option<Timestamp>,
    /// Unless it has ended for good, or is still going.
    next_command: Option<String>,
    #[serde(skip)]
    availability: Availability,
    #[serde(skip)]
    steps: Vec<StepReport>,
    #[serde(skip)]
    cleanups: BTreeMap<u64, Cleanup>,
}

#[derive(Serialize)]
struct StepReport {
    path: StepPath,
    state: &'static str,
    detail: Option<String>,
}

impl RunReport {
    fn of(id: i64, events: &[Event], state: &StateDir) -> Self {
        let mut report = Self {
            id,
            status: "crashed".to_owned(),
            last_event: events.last().map(|event| event.time),
            availability: Availability::of(events),
            ..Self::default()
        };
        let mut positions = BTreeMap::new();
        for event in events {
            if let Some((state, detail)) = report.apply(event) {
                let step = StepReport { path: event.path.clone(), state, detail };
                match *positions.entry(event.path.clone()).or_insert(report.steps.len()) {
                    position if position < report.steps.len() => report.steps[position] = step,
                    _ => report.steps.push(step),
                }
            }
        }
        if report.status == "crashed" && state.is_locked(&report.pipeline, &ClusterId::of(events)) {
            report.status = "running".to_owned();
        } else {
            report.relabel("cut short", |step| step.state == "running");
        }
        report
            .next_command
            .take_if(|_| matches!(report.status.as_str(), "succeeded" | "abandoned" | "running"));
        report
    }

    /// Gives the step's new state, if the event changes it.
    fn apply(&mut self, event: &Event) -> Option<(&'static str, Option<String>)> {
        match &event.kind {
            EventKind::StepStarted { .. } => return Some(("running", None)),
            EventKind::Waiting { what } => {
                return Some(("running", Some(format!("waiting for {what}"))));
            }
            EventKind::StepSucceeded { .. } => return Some(("done", None)),
            EventKind::Approved { by } => return Some(("approved", Some(format!("by {by}")))),
            EventKind::StepSkipped => return Some(("skipped", None)),
            EventKind::StepStopped => return Some(("stopped", None)),
            EventKind::StepFailed { error, origin, .. } => {
                let state = if error.kind == ErrorKind::Suspended { "suspended" } else { "failed" };
                return Some((state, (*origin == event.path).then(|| error.to_string())));
            }
            EventKind::RunStarted { pipeline, cluster, command, .. } => {
                (self.pipeline, self.cluster, self.next_command) =
                    (pipeline.clone(), cluster.clone(), Some(command.clone()));
                self.status = "crashed".to_owned();
                self.relabel("cut short", |step| step.state == "running");
            }
            EventKind::RunFinished(outcome) => self.status = outcome.status.to_string(),
            EventKind::RunAbandoned { .. } => {
                (self.status, self.cleanups) = ("abandoned".to_owned(), BTreeMap::new())
            }
            EventKind::CleanupOwed(cleanup) => {
                // Its step is about to act again, so an earlier payment no longer stands.
                let payment = cleanup.step.cleanup(cleanup.kind);
                self.relabel("undone", |step| step.state == "done" && payment.contains(&step.path));
                self.cleanups.insert(cleanup.id, cleanup.clone());
            }
            EventKind::CleanupPaid { id } | EventKind::CleanupDismissed { id } => {
                drop(self.cleanups.remove(id))
            }
            EventKind::CleanupStarted { id } => {
                let cleanup = self.cleanups.get(id)?;
                let reset = if cleanup.kind == CleanupKind::Undo {
                    cleanup.block.clone()
                } else {
                    cleanup.step.clone()
                };
                self.reset(&reset);
            }
            EventKind::BlockReset => self.reset(&event.path),
            EventKind::UndosDropped => {
                self.cleanups.retain(|_, it| it.kind != CleanupKind::Undo || it.block != event.path)
            }
            _ => {}
        }
        None
    }

    fn reset(&mut self, part: &StepPath) {
        let is_cleanup = |step: &StepReport| {
            [":defer", ":undo"].iter().any(|end| step.path.as_str().ends_with(end))
        };
        self.relabel("undone", |step| {
            step.state == "done" && part.contains(&step.path) && !is_cleanup(step)
        });
    }

    fn relabel(&mut self, state: &'static str, chosen: impl Fn(&StepReport) -> bool) {
        self.steps.iter_mut().filter(|step| chosen(step)).for_each(|step| step.state = state);
    }

    fn owed(&self) -> Vec<serde_json::Value> {
        let owed = |it: &Cleanup| json!({"kind": it.kind, "step": it.step, "uses": it.uses, "with": it.with.to_plain_json()});
        self.cleanups.values().rev().map(owed).collect()
    }

    fn headline(&self) -> String {
        let time = self
            .last_event
            .map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
            .unwrap_or_default();
        format!(
            "run {:<3} {:<11} {time}  {}  {}",
            self.id, self.status, self.pipeline, self.cluster
        )
        .trim_end()
        .to_owned()
    }

    fn in_full(&self) -> Vec<String> {
        let steps = self.steps.iter().map(|StepReport { path, state, detail }| {
            format!(
                "  {state:<9} {path}{}",
                detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default()
            )
        });
        let owed = self
            .cleanups
            .values()
            .rev()
            .map(|it| format!("still owed: {} ({} of {})", it.uses, it.kind, it.step));
        let next = self.next_command.iter().map(|command| format!("to resume: {command}"));
        [self.headline()]
            .into_iter()
            .chain(steps)
            .chain(self.availability.lines())
            .chain(owed)
            .chain(next)
            .collect()
    }
}

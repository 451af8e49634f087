//! The work that stands, which a resumed run goes on from. A reset forgets it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{RunState, StepStatus, within};
use crate::StepPath;
use crate::event::LoopItem;
use crate::value::{Map, Value};

/// The note of a step that is to be finished once it has begun.
pub(crate) const PAST_RETURN: &str = "past return";

#[derive(Debug, Default)]
pub(super) struct Results {
    steps: BTreeMap<StepPath, StepResult>,
    /// How many times a step has started: in all, and before the last process began.
    starts: u64,
    earlier_starts: u64,
}

#[derive(Debug, Default)]
struct StepResult {
    /// What `steps.ID` reads, once the step has succeeded or been skipped.
    value: Option<Arc<Value>>,
    skipped: bool,
    changes: bool,
    items: Arc<[LoopItem]>,
    notes: Map,
    /// Its last start in each process. A second start in one process is a new attempt, and drops them.
    starts: Vec<Start>,
}

/// One start of a step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Start {
    /// Its place among all the starts of the run, from 1.
    pub number: u64,
    pub time: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    NotStarted,
    Unfinished,
    Skipped,
    Succeeded,
}

impl Results {
    fn step(&mut self, path: &StepPath) -> &mut StepResult {
        self.steps.entry(path.clone()).or_default()
    }

    pub fn begin_process(&mut self) {
        self.earlier_starts = self.starts;
    }

    pub fn start(&mut self, path: &StepPath, changes: bool, time: Timestamp) {
        self.starts += 1;
        let (number, earlier) = (self.starts, self.earlier_starts);
        let step = self.step(path);
        (step.value, step.changes) = (None, changes);
        if step.starts.last().is_some_and(|last| last.number > earlier) {
            step.starts.clear();
        }
        step.starts.push(Start { number, time });
    }

    /// A step without outputs was skipped.
    pub fn finish(&mut self, path: &StepPath, outputs: Option<&Value>) -> Arc<Value> {
        let status = if outputs.is_some() { "succeeded" } else { "skipped" };
        let value = [("status", status.into()), ("outputs", outputs.cloned().unwrap_or_default())];
        let value = Arc::new(Value::Map(value.map(|(key, value)| (key.to_owned(), value)).into()));
        let step = self.step(path);
        (step.value, step.skipped) = (Some(value.clone()), outputs.is_none());
        value
    }

    pub fn plan_loop(&mut self, path: &StepPath, items: &[LoopItem]) -> Arc<[LoopItem]> {
        let step = self.step(path);
        step.items = items.into();
        step.items.clone()
    }

    pub fn remember(&mut self, path: &StepPath, key: &str, note: &Value) {
        self.step(path).notes.insert(key.to_owned(), note.clone());
    }

    /// The step counts as unfinished again, and keeps the rest.
    pub fn reopen(&mut self, path: &StepPath) {
        self.steps.get_mut(path).into_iter().for_each(|step| step.value = None);
    }

    pub fn forget(&mut self, part: &StepPath) {
        let inside = Vec::from_iter(within(&self.steps, part).map(|(path, _)| path.clone()));
        // The run's own notes outlive every reset.
        inside.iter().filter(|path| !path.is_root()).for_each(|path| _ = self.steps.remove(path));
    }
}

impl RunState {
    pub(crate) fn progress(&self, path: &StepPath) -> Progress {
        match self.results.steps.get(path) {
            None => Progress::NotStarted,
            Some(StepResult { value: None, .. }) => Progress::Unfinished,
            Some(StepResult { skipped: true, .. }) => Progress::Skipped,
            Some(_) => Progress::Succeeded,
        }
    }

    /// Whether a change that was begun at or inside `path` has not been taken back.
    pub(crate) fn has_standing_change(&self, path: &StepPath) -> bool {
        within(&self.results.steps, path).any(|(_, step)| step.changes)
    }

    /// Whether a step at or inside `path` that is `uninterruptible` or has `commit` has begun, and not failed.
    pub(crate) fn is_past_return(&self, path: &StepPath) -> bool {
        let has_failed = |path| self.latest(path).is_some_and(|it| it.status == StepStatus::Failed);
        within(&self.results.steps, path)
            .any(|(path, step)| step.notes.contains_key(PAST_RETURN) && !has_failed(path))
    }

    pub(crate) fn starts(&self, path: &StepPath) -> &[Start] {
        self.results.steps.get(path).map_or(&[], |step| &step.starts)
    }

    /// The number of the last start of a change at or inside `path`.
    pub(crate) fn last_change(&self, path: &StepPath) -> Option<u64> {
        let changes = within(&self.results.steps, path).filter(|(_, step)| step.changes);
        changes.filter_map(|(_, step)| Some(step.starts.last()?.number)).max()
    }

    pub(crate) fn result(&self, path: &StepPath) -> Option<Arc<Value>> {
        self.results.steps.get(path)?.value.clone()
    }

    pub(crate) fn items(&self, path: &StepPath) -> &[LoopItem] {
        self.results.steps.get(path).map_or(&[], |step| &step.items)
    }

    /// What the step at `path` has remembered. The notes for the whole run are at the empty path.
    pub fn note(&self, path: &StepPath, key: &str) -> Option<&Value> {
        self.results.steps.get(path)?.notes.get(key)
    }
}

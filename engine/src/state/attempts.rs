//! What ran when, and how it ended. A reset leaves it on record.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{RunState, within};
use crate::event::{Event, LoopItem};
use crate::{Effect, ErrorKind, StepError, StepPath, Value};

/// One attempt at a step, a block, a loop, an item or a cleanup.
#[derive(Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// Its position in [`RunState::attempts`].
    pub index: usize,
    /// Where it is in the run.
    pub path: StepPath,
    /// The step or sub-workflow, if it is not a block or a loop.
    pub uses: Option<String>,
    /// Set for a step, but not for what only holds other steps.
    pub effect: Option<Effect>,
    /// Whether a script called it, which may go on whatever becomes of it.
    pub is_called: bool,
    /// How many times the run had been resumed before it.
    pub resumes: usize,
    /// When it started, by the date.
    pub started: Timestamp,
    /// How far into the run it started.
    pub start: Duration,
    /// How far into the run it ended, or has come.
    pub end: Duration,
    /// The position of its first event among the run's.
    pub first_event: usize,
    /// The position of the event that ended it, or `usize::MAX` while it runs.
    pub last_event: usize,
    /// How it stands.
    pub status: StepStatus,
    /// Why it failed, or was suspended.
    pub error: Option<StepError>,
    /// Whether the error is its own, and not that of a step inside it.
    pub is_origin: bool,
    /// Whether its `retry` gives it another attempt.
    pub is_retried: bool,
    /// What it waits for, or waited for when it was cut short. It follows "waiting for".
    pub wait: Option<String>,
    /// Its items, if it is a loop.
    pub items: Arc<[LoopItem]>,
    pub(super) result: Option<Arc<Value>>,
    parent: Option<usize>,
    /// See [`Event::attempt`].
    number: u32,
}

/// How an attempt stands, from the least worth showing to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepStatus {
    /// Its `if` was false, or an operator has left it out.
    Skipped,
    /// It succeeded.
    Done,
    /// The run stopped it.
    Stopped,
    /// It ended without a word: its process died, or the script that called it ended.
    CutShort,
    /// It has not ended.
    Running,
    /// It waits for the run to be resumed.
    Suspended,
    /// It failed.
    Failed,
}

impl StepStatus {
    pub(super) fn after(error: &StepError) -> Self {
        if error.kind == ErrorKind::Suspended { Self::Suspended } else { Self::Failed }
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Skipped => "skipped",
            Self::Done => "done",
            Self::Stopped => "stopped",
            Self::CutShort => "cut short",
            Self::Running => "running",
            Self::Suspended => "suspended",
            Self::Failed => "failed",
        })
    }
}

impl Attempt {
    /// Whether it does work of its own, and is not inside a step that does.
    pub fn acts(&self) -> bool {
        self.effect.is_some() && !self.is_called
    }

    /// How long it took, or has taken.
    pub fn length(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    /// What it gave to later steps.
    pub fn outputs(&self) -> Option<&Value> {
        self.result.as_ref()?.get("outputs")
    }
}

#[derive(Debug, Default)]
pub(super) struct Attempts {
    all: Vec<Attempt>,
    /// Positions in `all`.
    latest: BTreeMap<StepPath, usize>,
    running: BTreeMap<StepPath, usize>,
    /// For each item, all that its loop has, and its position among them.
    items: BTreeMap<StepPath, (Arc<[LoopItem]>, usize)>,
}

impl Attempts {
    fn latest_mut(&mut self, path: &StepPath) -> Option<&mut Attempt> {
        self.all.get_mut(*self.latest.get(path)?)
    }

    pub fn advance(&mut self, elapsed: Duration) {
        self.running.values().for_each(|at| self.all[*at].end = elapsed);
    }

    pub fn plan_loop(&mut self, path: &StepPath, items: Arc<[LoopItem]>) {
        for (position, item) in items.iter().enumerate() {
            self.items.insert(path.item(&item.key), (items.clone(), position));
        }
        self.latest_mut(path).into_iter().for_each(|looping| looping.items = items.clone());
    }

    pub fn wait(&mut self, path: &StepPath, what: &str) {
        if let Some(attempt) = self.latest_mut(path) {
            attempt.wait = Some(what.to_owned());
        }
    }
}

impl RunState {
    pub(super) fn begin_attempt(
        &mut self,
        Event { path, time, attempt, .. }: &Event,
        uses: Option<String>,
        effect: Option<Effect>,
    ) -> usize {
        // Only a crash leaves anything running here: giving a run up announces no new process.
        self.cut_short_within(path);
        let Attempts { all, latest, running, .. } = &mut self.attempts;
        // A cleanup lies in its step, but runs as a part of the step's block.
        let mut outer = path.ancestors().skip(1 + usize::from(path.cleanup_kind().is_some()));
        let (index, parent) = (all.len(), outer.find_map(|it| running.get(&it).copied()));
        all.push(Attempt {
            index,
            path: path.clone(),
            uses,
            effect,
            is_called: parent.is_some_and(|at| all[at].effect.is_some()),
            resumes: self.resumes.len(),
            started: *time,
            start: self.elapsed,
            end: self.elapsed,
            first_event: self.events,
            last_event: usize::MAX,
            status: StepStatus::Running,
            error: None,
            is_origin: false,
            is_retried: false,
            wait: None,
            items: Arc::default(),
            result: None,
            parent,
            number: *attempt,
        });
        latest.insert(path.clone(), index);
        running.insert(path.clone(), index);
        index
    }

    /// A skipped step, and a held one that fails later, end without a start.
    pub(super) fn end_attempt(&mut self, event: &Event, status: StepStatus) -> &mut Attempt {
        let running = self.attempts.running.get(&event.path).copied();
        let at = running.unwrap_or_else(|| self.begin_attempt(event, None, None));
        self.close(at, status);
        // A script that is stopped takes the steps that it called with it.
        self.cut_short_within(&event.path);
        let attempt = &mut self.attempts.all[at];
        attempt.wait = None;
        attempt
    }

    fn close(&mut self, at: usize, status: StepStatus) {
        let attempt = &mut self.attempts.all[at];
        (attempt.status, attempt.last_event) = (status, self.events);
        self.attempts.running.remove(&attempt.path);
    }

    fn cut_short_within(&mut self, part: &StepPath) {
        for at in Vec::from_iter(within(&self.attempts.running, part).map(|(_, at)| *at)) {
            self.close(at, StepStatus::CutShort);
        }
    }

    /// Notes that no process runs it, which its events cannot tell after a crash.
    pub fn cut_short(&mut self) {
        self.cut_short_within(&StepPath::default());
    }

    /// Every attempt, in the order in which they started.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts.all
    }

    /// The last attempt at `path`.
    pub fn latest(&self, path: &StepPath) -> Option<&Attempt> {
        self.attempts.all.get(*self.attempts.latest.get(path)?)
    }

    /// The last attempt at `part`, and at each path inside it.
    pub fn latest_within<'a>(&'a self, part: &'a StepPath) -> impl Iterator<Item = &'a Attempt> {
        within(&self.attempts.latest, part).map(|(_, at)| &self.attempts.all[*at])
    }

    /// Whether no later attempt has taken its place.
    pub fn is_latest(&self, attempt: &Attempt) -> bool {
        self.attempts.latest.get(&attempt.path) == Some(&attempt.index)
    }

    /// The attempts that have not ended, by their paths.
    pub fn running(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.running.values().map(|at| &self.attempts.all[*at])
    }

    /// The block, loop, item or script that the attempt ran in.
    pub fn parent(&self, attempt: &Attempt) -> Option<&Attempt> {
        self.attempts.all.get(attempt.parent?)
    }

    /// The item of a loop that `path` names.
    pub fn item(&self, path: &StepPath) -> Option<&LoopItem> {
        self.attempts.items.get(path).map(|(items, position)| &items[*position])
    }

    pub(crate) fn items_with_key(&self, key: &str) -> impl Iterator<Item = &StepPath> {
        let items = self.attempts.items.iter();
        items.filter(move |(_, (items, at))| items[*at].key == key).map(|(path, _)| path)
    }

    /// An item's number in its loop, from 1, and how many the loop has.
    pub fn item_number(&self, path: &StepPath) -> Option<(usize, usize)> {
        self.attempts.items.get(path).map(|(items, position)| (position + 1, items.len()))
    }

    /// How many times the step has started.
    pub(crate) fn attempt(&self, path: &StepPath) -> u32 {
        self.latest(path).map_or(0, |attempt| attempt.number)
    }

    pub(crate) fn waiting(&self, path: &StepPath) -> Option<&String> {
        self.latest(path)?.wait.as_ref()
    }

    /// What the step, or the steps inside it, wait for.
    pub(crate) fn waiting_within(&self, path: &StepPath) -> Vec<String> {
        let own = self.latest_within(path).filter(|it| it.resumes == self.resumes.len());
        own.filter_map(|it| it.wait.clone()).collect()
    }
}

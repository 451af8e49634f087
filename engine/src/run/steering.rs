//! What an operator can ask of a run from elsewhere, and what a step can tell it of its items.

use std::collections::{BTreeMap, BTreeSet};

use super::flow::Flow;
use super::session::Session;
use super::turns::Suspension;
use crate::check::Block;
use crate::event::{EventKind, Skipped};
use crate::state::Progress;
use crate::{Context, RunState, StepPath};

/// What this process has been asked.
#[derive(Default)]
pub(crate) struct Steering {
    is_paused: bool,
    /// The keys that the inputs leave out.
    left_out: BTreeSet<String>,
    /// The items of the `skippable` loops that have started, by key.
    items: BTreeMap<String, BTreeMap<StepPath, Option<Flow>>>,
    /// By step: who has approved it, and the only message for which that holds.
    pub approvals: BTreeMap<StepPath, (String, Option<String>)>,
}

/// Why an item cannot be skipped any more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TooLate {
    /// It is done.
    Done,
    /// It has begun a step that is `uninterruptible` or has `commit`.
    PastReturn,
}

impl Session {
    pub(super) fn note_skippable(&self, key: &str, path: &StepPath, running: Option<&Flow>) {
        let items = &mut self.seen().steering.items;
        items.entry(key.to_owned()).or_default().insert(path.clone(), running.cloned());
    }

    pub(super) fn is_to_skip(&self, key: &str, path: &StepPath) -> bool {
        let is_left_out = self.seen().steering.left_out.contains(key);
        self.recorder.read(|state| {
            (is_left_out || state.skipped.iter().any(|it| it.item == key))
                && !state.is_past_return(path)
        })
    }
}

impl Context {
    /// Lets `read` look at the run as it stands.
    pub fn read_run<T>(&self, read: impl FnOnce(&RunState) -> T) -> T {
        self.session.recorder.read(read)
    }

    /// Whether the command has `--fresh`, so that nothing asked of an earlier run holds for this one.
    pub fn is_fresh(&self) -> bool {
        self.session.is_fresh
    }

    /// Lets the turns under way finish, and then suspends the run.
    ///
    /// Without `at_once` it goes on until it would begin a change, so that it can still find what is half done.
    pub fn pause(&self, by: &str, at_once: bool) {
        if !std::mem::replace(&mut self.session.seen().steering.is_paused, true) {
            let by = self.host().redactor.redact(by);
            let (message, event) = (format!("paused by {by}"), EventKind::PauseRequested { by });
            self.session.recorder.record(&StepPath::default(), event);
            self.session.wind_down(Suspension::new(message, None), at_once);
        }
    }

    /// Whether the pipeline has a loop that is `skippable`.
    pub fn can_skip(&self) -> bool {
        fn has_one(block: &Block) -> bool {
            block.nodes.iter().any(|node| {
                node.for_each.as_ref().is_some_and(|it| it.skippable)
                    || node.block().is_some_and(has_one)
            })
        }
        self.session.pipeline.as_ref().is_some_and(|it| has_one(&it.workflow.body))
    }

    /// Skips the items with this key in every `skippable` loop, for the rest of the run. One that is under way is cancelled and cleaned up.
    pub fn skip(&self, key: &str, by: &str) -> Result<(), TooLate> {
        let session = &self.session;
        if session.recorder.read(|state| state.skipped.iter().any(|it| it.item == key)) {
            return Ok(());
        }
        let items = session.seen().steering.items.get(key).cloned().unwrap_or_default();
        // A turn may take the same item through several loops.
        let is_over = !items.is_empty() && items.keys().all(|it| session.has_begun(it).is_none());
        session.recorder.read(|state| {
            // An earlier process may have begun it, in a loop that this one has not entered.
            match state.items_with_key(key).find(|it| state.is_past_return(it)) {
                Some(item) if is_done(state, item) => Err(TooLate::Done),
                Some(_) => Err(TooLate::PastReturn),
                None if is_over && items.keys().all(|it| is_done(state, it)) => Err(TooLate::Done),
                None => Ok(()),
            }
        })?;
        let by = self.host().redactor.redact(by);
        let event = EventKind::SkipRequested(Skipped { item: key.to_owned(), by: by.clone() });
        session.recorder.record(&StepPath::default(), event);
        session.notify_of_skip(key, &by);
        items.values().flatten().for_each(Flow::cancel);
        Ok(())
    }

    /// Has every `skippable` loop pass over these keys, also where an earlier process has begun them. It holds for this process alone.
    pub fn leave_out(&self, keys: impl IntoIterator<Item = String>) {
        self.session.seen().steering.left_out = keys.into_iter().collect();
    }

    /// Says which items an earlier run has left half done. No pause or window holds up their turns, or the steps before them.
    pub fn note_half_done(&self, keys: impl IntoIterator<Item = String>) {
        self.session.seen().turns.half_done = keys.into_iter().collect();
    }

    /// Approves the step at `path`, now or when it asks. With a `message`, it holds only if the step asks just that.
    pub fn approve(&self, path: &StepPath, by: &str, message: Option<&str>) {
        let approval = (self.host().redactor.redact(by), message.map(str::to_owned));
        self.session.seen().steering.approvals.insert(path.clone(), approval);
        self.session.approved.notify_waiters();
    }
}

fn is_done(state: &RunState, item: &StepPath) -> bool {
    state.progress(item) == Progress::Succeeded
}

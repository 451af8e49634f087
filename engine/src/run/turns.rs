//! When a run may begin a change. A pause or the end of its window lets the turns under way finish, and then suspends it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::flow::{Flow, Stop};
use super::frame::Frame;
use super::session::Session;
use super::window::Objection;
use crate::event::{EventKind, Level};
use crate::{Effect, ErrorKind, StepError, StepPath};

/// What this process knows of the steps that have `turn`.
#[derive(Default)]
pub(crate) struct Turns {
    open: BTreeMap<StepPath, Turn>,
    /// The keys of the items that an earlier process left half done. Nothing holds them up.
    pub half_done: BTreeSet<String>,
    /// Why no more is begun.
    pub(super) suspension: Option<Suspension>,
    has_begun_a_change: bool,
}

struct Turn {
    takes: Duration,
    /// At its first change. Until then it only looks and waits, and can stop anywhere.
    began: Option<Timestamp>,
}

#[derive(Clone)]
pub(super) struct Suspension {
    pub error: StepError,
    pub resume_at: Option<Timestamp>,
}

impl Suspension {
    pub fn new(message: String, resume_at: Option<Timestamp>) -> Self {
        Self { error: StepError::new(ErrorKind::Suspended, message), resume_at }
    }
}

impl Turns {
    fn are_under_way(&self) -> bool {
        self.open.values().any(|turn| turn.began.is_some())
    }

    /// The outermost counts, since it is finished as a whole.
    fn around(&self, path: &StepPath) -> Option<(StepPath, &Turn)> {
        let turn = |outer: StepPath| self.open.get(&outer).map(|turn| (outer, turn));
        path.ancestors().filter_map(turn).last()
    }
}

impl Session {
    pub(super) fn open_turn(&self, path: &StepPath, takes: Duration) {
        let is_half_done = self.recorder.read(|state| {
            state.is_past_return(path)
                || state.item(path).is_some_and(|it| self.seen().turns.half_done.contains(&it.key))
        });
        let began = is_half_done.then(|| self.host.clock.now());
        self.seen().turns.open.insert(path.clone(), Turn { takes, began });
    }

    pub(super) fn close_turn(&self, path: &StepPath, has_succeeded: bool) {
        let key = self.recorder.read(|state| Some(state.item(path)?.key.clone()));
        let began = {
            let turns = &mut self.seen().turns;
            key.inspect(|key| _ = turns.half_done.remove(key));
            turns.open.remove(path).and_then(|turn| turn.began)
        };
        if let Some(began) = began {
            if has_succeeded {
                self.note_length(path, began.duration_until(self.host.clock.now()).unsigned_abs());
            }
            self.suspend_if_due();
        }
    }

    /// Begins nothing more. `at_once` also ends the waits outside of turns, unless something half done is still to come.
    pub(super) fn wind_down(&self, suspension: Suspension, at_once: bool) {
        let mut seen = self.seen();
        // The window opens again by itself, and a pause must outlast that.
        if seen.turns.suspension.as_ref().is_some_and(|it| it.resume_at.is_none()) {
            return;
        }
        let is_news = seen.turns.suspension.is_none() && seen.turns.are_under_way();
        let message = format!("{}; what is under way is finished first", suspension.error);
        seen.turns.suspension = Some(suspension);
        let may_stop = at_once && seen.turns.half_done.is_empty();
        drop(seen);
        if is_news {
            let event = EventKind::Log { level: Level::Info, message };
            self.recorder.record(&StepPath::default(), event);
        }
        if may_stop {
            self.suspend_if_due();
        }
    }

    pub(crate) fn suspend_until(&self, resume_at: Timestamp, message: String) -> StepError {
        let suspension = Suspension::new(message, Some(resume_at));
        self.seen().turns.suspension.get_or_insert(suspension.clone());
        suspension.error
    }

    /// Whether the turn that `path` is in has begun. `None` outside of turns.
    pub(super) fn has_begun(&self, path: &StepPath) -> Option<bool> {
        self.seen().turns.around(path).map(|(_, turn)| turn.began.is_some())
    }

    fn suspend_if_due(&self) {
        let turns = &self.seen().turns;
        if turns.suspension.is_some() && !turns.are_under_way() {
            self.flow.suspend();
        }
    }
}

/// Comes before each turn, so that not even the hooks are asked for one that could not begin.
pub(super) async fn admit_turn(
    session: &Session,
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    if session.has_begun(path) == Some(true) {
        Ok(())
    } else {
        hold_back(session, path, flow).await
    }
}

/// Comes before each change. It returns once that may begin, or once the run has stopped.
pub(super) async fn admit_change(
    frame: &Frame<'_>,
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    let session = frame.session;
    if let Some(guard) =
        session.registry.guard.as_ref().filter(|_| session.has_begun(path) == Some(false))
    {
        let context = frame.context(path, flow, Effect::Reads);
        tokio::select! {
            biased;
            () = flow.halted() => return Err(Stop::Halted),
            asked = guard.before_turn(&context) => asked.map_err(|it| session.failure(path, it))?,
        }
    }
    let is_urgent = session.has_begun(path).unwrap_or_else(|| {
        session.recorder.read(|state| state.is_past_return(path))
            || !session.seen().turns.half_done.is_empty()
    });
    if !is_urgent {
        hold_back(session, path, flow).await?;
    }
    let is_first = {
        let turns = &mut session.seen().turns;
        let around = turns.around(path).map(|(at, _)| at);
        if let Some(turn) = around.and_then(|at| turns.open.get_mut(&at)) {
            turn.began.get_or_insert(session.host.clock.now());
        }
        !std::mem::replace(&mut turns.has_begun_a_change, true)
    };
    if is_first {
        session.notify_of_start();
    }
    Ok(())
}

/// If no more may be begun, it waits for the turns under way, whose end suspends the run.
async fn hold_back(session: &Session, path: &StepPath, flow: &Flow) -> Result<(), Stop> {
    let turn = session.seen().turns.around(path).map(|(at, turn)| (at, turn.takes));
    match session.objection(turn.as_ref().map(|(at, takes)| (at, *takes))) {
        Some(Objection::NotNow(suspension)) => session.wind_down(suspension, false),
        Some(Objection::Never(error)) => return Err(session.failure(path, error)),
        None => {}
    }
    if session.seen().turns.suspension.is_none() {
        return Ok(());
    }
    session.suspend_if_due();
    tokio::select! {
        () = flow.halted() => {}
        () = session.locked_out.cancelled() => {}
    }
    Err(Stop::Halted)
}

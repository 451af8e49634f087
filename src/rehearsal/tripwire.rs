//! Counts a run's commits and requests, and sets off the planned faults among them.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use jiff::Timestamp;
use replank_engine::host::Clock;
use replank_engine::{Event, EventKind};
use replank_twin::Twin;
use tokio::sync::Notify;

use super::fault::{Effect, PlannedFault, When};
use super::pattern::occurs_in;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mishap {
    /// The process dies, and the commit or request never happens.
    CrashBefore,
    /// It happens, and the process dies before it hears so.
    CrashAfter,
    /// The request has no effect, and gets this answer.
    Status(StatusCode),
    /// The request takes effect, and gets no answer.
    LostReply,
}

impl Mishap {
    pub fn is_crash(self) -> bool {
        matches!(self, Self::CrashBefore | Self::CrashAfter)
    }
}

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CrashBefore => f.write_str("a crash before"),
            Self::CrashAfter => f.write_str("a crash after"),
            Self::Status(status) => write!(f, "a {} to", status.as_u16()),
            Self::LostReply => f.write_str("a lost reply to"),
        }
    }
}

/// A place where a run can be tripped. The same seed gives the same places in the same order.
#[derive(Debug, Clone)]
pub(super) enum Moment {
    /// What the commit holds.
    Commit(Vec<String>),
    Request {
        method: Method,
        path: String,
    },
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Commit(contents) => match contents.last() {
                Some(last) => write!(f, "the commit of {last}"),
                None => f.write_str("a commit to the journal"),
            },
            Self::Request { method, path } => write!(f, "{method} {path}"),
        }
    }
}

/// What came of one planned fault.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Strike {
    /// As `--fault` takes it, with what the seed chose.
    pub fault: String,
    /// When it first struck, or came into force. `None` if it met nothing.
    pub time: Option<Timestamp>,
    /// The commit or request that it befell, if it befalls one.
    pub detail: Option<String>,
}

#[derive(Clone)]
pub(super) struct Tripwire {
    state: Arc<Mutex<State>>,
    crashed: Arc<Notify>,
}

struct State {
    twin: Twin,
    clock: Clock,
    start: Timestamp,
    traps: Vec<Trap>,
    passed: usize,
    /// Kept only for a survey, since a large cluster has millions.
    moments: Option<Vec<Moment>>,
    dead: bool,
    journal_lost: bool,
}

struct Trap {
    fault: PlannedFault,
    /// Until it is in force.
    waits_for: Option<When>,
    strikes_left: u32,
    strike: Strike,
}

impl Tripwire {
    pub fn new(twin: &Twin, clock: Clock, faults: &[PlannedFault]) -> Self {
        let trap = |fault: &PlannedFault| Trap {
            fault: fault.clone(),
            waits_for: Some(fault.when()),
            strikes_left: fault.times(),
            strike: Strike { fault: fault.to_string(), time: None, detail: None },
        };
        let state = State {
            twin: twin.clone(),
            clock,
            start: clock.now(),
            traps: faults.iter().map(trap).collect(),
            passed: 0,
            moments: None,
            dead: false,
            journal_lost: false,
        };
        Self { state: Arc::new(Mutex::new(state)), crashed: Arc::default() }
    }

    /// Keeps every moment from now on.
    pub fn survey(&self) {
        self.lock().moments = Some(Vec::new());
    }

    pub fn take_moments(&self) -> Vec<Moment> {
        self.lock().moments.take().unwrap_or_default()
    }

    pub fn strikes(&self) -> Vec<Strike> {
        let state = self.lock();
        let idle = state.twin.idle_faults();
        let strike = |Trap { fault, strike, .. }: &Trap| match fault.effect() {
            Effect::OnTwin(fault) if idle.contains(&fault) => {
                Strike { time: None, ..strike.clone() }
            }
            _ => strike.clone(),
        };
        state.traps.iter().map(strike).collect()
    }

    /// Returns once the run counts as killed. From that instant it reaches neither the twin nor the journal.
    pub async fn crashed(&self) {
        while !self.has_crashed() {
            self.crashed.notified().await;
        }
    }

    pub fn has_crashed(&self) -> bool {
        self.lock().dead
    }

    /// Lets the next process through, and says whether the crash took the journal with it.
    pub fn revive(&self) -> bool {
        let mut state = self.lock();
        state.dead = false;
        std::mem::take(&mut state.journal_lost)
    }

    /// Whether the commit fails.
    pub fn before_commit(&self) -> bool {
        self.pass(Moment::Commit(Vec::new())) == Some(Mishap::CrashBefore)
    }

    pub fn after_commit(&self, event: &Event) {
        let mut state = self.lock();
        let what = match &event.kind {
            EventKind::StepStarted { .. } => {
                state.arm(
                    |when| matches!(when, When::Step(step) if occurs_in(step, event.path.as_str())),
                );
                "the start of"
            }
            EventKind::StepSucceeded { .. } => "the end of",
            EventKind::CleanupOwed(_) => "a cleanup owed by",
            EventKind::Remembered { .. } => "a note of",
            EventKind::UndosDropped => "the point of no return of",
            _ => return,
        };
        if let Some(Moment::Commit(contents)) =
            state.moments.as_mut().and_then(|all| all.last_mut())
        {
            contents.push(format!("{what} {}", event.path));
        }
    }

    pub fn at_request(&self, request: &Request<Bytes>) -> Option<Mishap> {
        self.pass(Moment::Request {
            method: request.method().clone(),
            path: request.uri().path().to_owned(),
        })
    }

    pub fn pass(&self, moment: Moment) -> Option<Mishap> {
        let mut state = self.lock();
        if state.dead {
            return Some(Mishap::CrashBefore);
        }
        let (index, now) = (state.passed, state.clock.now());
        let elapsed = state.start.duration_until(now).unsigned_abs();
        state.arm(|when| match when {
            When::After(time) => elapsed >= time.0,
            When::Moment(moment) => index >= *moment,
            When::Step(_) | When::Random => false,
        });
        let sprung = state.traps.iter_mut().find_map(|trap| trap.spring(&moment, now));
        state.passed += 1;
        state.moments.iter_mut().for_each(|moments| moments.push(moment.clone()));
        let (mishap, loses_journal) = sprung?;
        if mishap.is_crash() {
            (state.dead, state.journal_lost) = (true, loses_journal);
            self.crashed.notify_one();
        }
        Some(mishap)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn arm(&mut self, is_due: impl Fn(&When) -> bool) {
        for trap in &mut self.traps {
            if trap.waits_for.take_if(|when| is_due(when)).is_some()
                && let Effect::OnTwin(fault) = trap.fault.effect()
            {
                self.twin.inject(fault);
                (trap.strike.time, trap.strikes_left) = (Some(self.clock.now()), 0);
            }
        }
    }
}

impl Trap {
    fn spring(&mut self, moment: &Moment, now: Timestamp) -> Option<(Mishap, bool)> {
        if self.waits_for.is_some() || self.strikes_left == 0 || !self.fault.aims_at(moment) {
            return None;
        }
        let Effect::OnRun(mishap) = self.fault.effect() else { return None };
        self.strikes_left -= 1;
        self.strike.time.get_or_insert(now);
        self.strike.detail.get_or_insert_with(|| format!("{mishap} {moment}"));
        Some((mishap, self.fault.loses_journal))
    }
}

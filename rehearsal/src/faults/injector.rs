//! Counts a run's commits and requests, and injects the planned faults among them.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use jiff::Timestamp;
use replank_engine::host::Clock;
use replank_engine::{Event, EventKind};
use replank_twin::Twin;
use tokio::sync::Notify;

use super::planned::{FaultEffect, PlannedFault, When};
use crate::pattern::occurs_in;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disruption {
    /// The process dies, and the commit or request never happens.
    CrashBefore,
    /// It happens, and the process dies before it hears so.
    CrashAfter,
    /// The request has no effect, and gets this answer.
    Status(StatusCode),
    /// The request takes effect, and gets no answer.
    LostReply,
}

impl Disruption {
    pub fn is_crash(self) -> bool {
        matches!(self, Self::CrashBefore | Self::CrashAfter)
    }
}

impl fmt::Display for Disruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CrashBefore => f.write_str("a crash before"),
            Self::CrashAfter => f.write_str("a crash after"),
            Self::Status(status) => write!(f, "a {} to", status.as_u16()),
            Self::LostReply => f.write_str("a lost reply to"),
        }
    }
}

/// A place where a run can be disrupted. The same seed gives the same places in the same order.
#[derive(Debug, Clone)]
pub(crate) enum Moment {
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
pub struct FaultOutcome {
    /// As `--fault` takes it, with what the seed chose.
    pub fault: String,
    /// When it first struck, or came into force. `None` if it met nothing.
    pub time: Option<Timestamp>,
    /// The commit or request that it hit, if it hits one.
    pub detail: Option<String>,
}

#[derive(Clone)]
pub(crate) struct FaultInjector {
    state: Arc<Mutex<State>>,
    crashed: Arc<Notify>,
}

struct State {
    twin: Option<Twin>,
    clock: Clock,
    start: Timestamp,
    faults: Vec<ScheduledFault>,
    passed: usize,
    /// Kept only on request, since a large cluster has millions.
    moments: Option<Vec<Moment>>,
    has_crashed: bool,
    journal_lost: bool,
}

struct ScheduledFault {
    fault: PlannedFault,
    /// Until it is in force.
    waits_for: Option<When>,
    times_left: u32,
    outcome: FaultOutcome,
}

impl FaultInjector {
    pub fn new(twin: &Twin, clock: Clock, faults: &[PlannedFault]) -> Self {
        let injector = Self::of_runs(clock, faults);
        injector.lock().twin = Some(twin.clone());
        injector
    }

    /// For faults of the runs alone, which may be on several twins.
    pub fn of_runs(clock: Clock, faults: &[PlannedFault]) -> Self {
        let scheduled = |fault: &PlannedFault| ScheduledFault {
            fault: fault.clone(),
            waits_for: Some(fault.when()),
            times_left: fault.times(),
            outcome: FaultOutcome { fault: fault.to_string(), time: None, detail: None },
        };
        let state = State {
            twin: None,
            clock,
            start: clock.now(),
            faults: faults.iter().map(scheduled).collect(),
            passed: 0,
            moments: None,
            has_crashed: false,
            journal_lost: false,
        };
        Self { state: Arc::new(Mutex::new(state)), crashed: Arc::default() }
    }

    /// Keeps every moment from now on.
    pub fn keep_moments(&self) {
        self.lock().moments = Some(Vec::new());
    }

    pub fn take_moments(&self) -> Vec<Moment> {
        self.lock().moments.take().unwrap_or_default()
    }

    pub fn outcomes(&self) -> Vec<FaultOutcome> {
        let state = self.lock();
        let idle = state.twin.as_ref().map(Twin::idle_faults).unwrap_or_default();
        let outcome = |ScheduledFault { fault, outcome, .. }: &ScheduledFault| match fault.effect()
        {
            FaultEffect::OnTwin(fault) if idle.contains(&fault) => {
                FaultOutcome { time: None, ..outcome.clone() }
            }
            _ => outcome.clone(),
        };
        state.faults.iter().map(outcome).collect()
    }

    /// Returns once the run counts as killed. From that instant it reaches neither the twin nor the journal.
    pub async fn crashed(&self) {
        while !self.has_crashed() {
            self.crashed.notified().await;
        }
    }

    pub fn has_crashed(&self) -> bool {
        self.lock().has_crashed
    }

    /// Lets the next process through, and says whether the crash took the journal with it.
    pub fn restart(&self) -> bool {
        let mut state = self.lock();
        state.has_crashed = false;
        std::mem::take(&mut state.journal_lost)
    }

    /// Whether the commit fails.
    pub fn before_commit(&self) -> bool {
        self.pass(Moment::Commit(Vec::new())) == Some(Disruption::CrashBefore)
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
            EventKind::CleanupOwed(_) => "a pending cleanup of",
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

    pub fn at_request(&self, request: &Request<Bytes>) -> Option<Disruption> {
        self.pass(Moment::Request {
            method: request.method().clone(),
            path: request.uri().path().to_owned(),
        })
    }

    pub fn pass(&self, moment: Moment) -> Option<Disruption> {
        let mut state = self.lock();
        if state.has_crashed {
            return Some(Disruption::CrashBefore);
        }
        let (index, now) = (state.passed, state.clock.now());
        let elapsed = state.start.duration_until(now).unsigned_abs();
        state.arm(|when| match when {
            When::After(time) => elapsed >= time.0,
            When::Moment(moment) => index >= *moment,
            When::Step(_) | When::Random => false,
        });
        let disrupted =
            state.faults.iter_mut().find_map(|scheduled| scheduled.disrupt(&moment, now));
        state.passed += 1;
        state.moments.iter_mut().for_each(|moments| moments.push(moment.clone()));
        let (disruption, loses_journal) = disrupted?;
        if disruption.is_crash() {
            (state.has_crashed, state.journal_lost) = (true, loses_journal);
            self.crashed.notify_one();
        }
        Some(disruption)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn arm(&mut self, is_due: impl Fn(&When) -> bool) {
        for scheduled in &mut self.faults {
            if scheduled.waits_for.take_if(|when| is_due(when)).is_some()
                && let FaultEffect::OnTwin(fault) = scheduled.fault.effect()
                && let Some(twin) = &self.twin
            {
                twin.inject(fault);
                (scheduled.outcome.time, scheduled.times_left) = (Some(self.clock.now()), 0);
            }
        }
    }
}

impl ScheduledFault {
    fn disrupt(&mut self, moment: &Moment, now: Timestamp) -> Option<(Disruption, bool)> {
        if self.waits_for.is_some() || self.times_left == 0 || !self.fault.aims_at(moment) {
            return None;
        }
        let FaultEffect::OnRun(disruption) = self.fault.effect() else { return None };
        self.times_left -= 1;
        self.outcome.time.get_or_insert(now);
        self.outcome.detail.get_or_insert_with(|| format!("{disruption} {moment}"));
        Some((disruption, self.fault.loses_journal))
    }
}

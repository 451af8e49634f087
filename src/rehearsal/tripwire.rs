//! Counts a run's commits and requests, and makes one of them go wrong.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use replank_engine::{Event, EventKind};
use tokio::sync::Notify;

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

#[derive(Clone, Default)]
pub(super) struct Tripwire {
    state: Arc<Mutex<State>>,
    crashed: Arc<Notify>,
}

#[derive(Default)]
struct State {
    target: Option<(usize, Mishap)>,
    moments: Vec<Moment>,
    dead: bool,
}

impl Tripwire {
    /// Trips the run at its moment number `index`.
    pub fn at(index: usize, mishap: Mishap) -> Self {
        Self {
            state: Arc::new(Mutex::new(State {
                target: Some((index, mishap)),
                ..State::default()
            })),
            ..Self::default()
        }
    }

    pub fn moments(&self) -> Vec<Moment> {
        self.lock().moments.clone()
    }

    /// Returns once the run counts as killed. From that instant it reaches neither the twin nor the journal.
    pub async fn crashed(&self) {
        self.crashed.notified().await;
    }

    pub fn has_crashed(&self) -> bool {
        self.lock().dead
    }

    /// Whether the commit fails.
    pub fn before_commit(&self) -> bool {
        self.pass(Moment::Commit(Vec::new())) == Some(Mishap::CrashBefore)
    }

    pub fn after_commit(&self, event: &Event) {
        let what = match &event.kind {
            EventKind::StepStarted { .. } => "the start of",
            EventKind::StepSucceeded { .. } => "the end of",
            EventKind::CleanupOwed(_) => "a cleanup owed by",
            EventKind::Remembered { .. } => "a note of",
            EventKind::UndosDropped => "the point of no return of",
            _ => return,
        };
        if let Some(Moment::Commit(contents)) = self.lock().moments.last_mut() {
            contents.push(format!("{what} {}", event.path));
        }
    }

    pub fn at_request(&self, request: &Request<Bytes>) -> Option<Mishap> {
        self.pass(Moment::Request {
            method: request.method().clone(),
            path: request.uri().path().to_owned(),
        })
    }

    fn pass(&self, moment: Moment) -> Option<Mishap> {
        let mut state = self.lock();
        if state.dead {
            return Some(Mishap::CrashBefore);
        }
        let mishap = state
            .target
            .filter(|(index, _)| *index == state.moments.len())
            .map(|(_, mishap)| mishap);
        state.moments.push(moment);
        if mishap.is_some_and(Mishap::is_crash) {
            state.dead = true;
            self.crashed.notify_one();
        }
        mishap
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

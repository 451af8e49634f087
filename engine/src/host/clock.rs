//! Time, real or simulated.
#![expect(clippy::disallowed_methods, reason = "this is the clock")]

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// Tells the time and waits. Every wait is a tokio timer, so on a paused runtime hours pass at once.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    simulated: Option<(Timestamp, Instant)>,
}

/// A wait reached its limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("timed out")]
pub struct TimedOut;

impl Clock {
    /// The machine's own clock.
    pub fn system() -> Self {
        Self { simulated: None }
    }

    /// A clock that reads `start` now, and moves with the current runtime's timers.
    ///
    /// Under it, a run stands still while a script computes.
    pub fn simulated(start: Timestamp) -> Self {
        Self { simulated: Some((start, Instant::now())) }
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.simulated.is_some()
    }

    /// The date and time. To bound a wait use [`Clock::deadline`], which a change of date cannot move.
    pub fn now(&self) -> Timestamp {
        match self.simulated {
            None => Timestamp::now(),
            Some((start, origin)) => start.checked_add(origin.elapsed()).unwrap_or(Timestamp::MAX),
        }
    }

    /// Waits for `duration`.
    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    /// Drops `work` if it has not finished within `limit`.
    pub async fn timeout<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, TimedOut> {
        tokio::time::timeout(limit, work).await.map_err(|_| TimedOut)
    }

    /// A deadline `limit` from now.
    pub fn deadline(&self, limit: Duration) -> Deadline {
        Deadline { started: Instant::now(), limit }
    }
}

/// The end of a wait.
#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    started: Instant,
    limit: Duration,
}

impl Deadline {
    /// The time since the deadline was set.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The time left, which is zero once the deadline has passed.
    pub fn remaining(&self) -> Duration {
        self.limit.saturating_sub(self.elapsed())
    }

    /// Whether the time is up.
    pub fn has_passed(&self) -> bool {
        self.remaining().is_zero()
    }
}

//! When a suspended rehearsal is tried again.
//!
//! A window says when it opens. A script that suspends the run does not say until when, so only running it again can tell.

use std::time::Duration;

use jiff::Timestamp;
use replank_engine::Outcome;

use crate::{Rehearsal, RehearsalOutcome};

const QUARTER_HOUR: i64 = 15 * 60;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// A run that may not begin within this time may not begin at the time that was asked about.
const LIMIT_TO_BEGIN: Duration = Duration::from_hours(12);
/// Enough for a window that opens once a week.
const LIMIT_TO_GO_ON: Duration = Duration::from_hours(8 * 24);

/// A suspension after which the run went on.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Resumption {
    /// When the run had stopped.
    pub suspended: Timestamp,
    /// When the same command got further.
    pub resumed: Timestamp,
    /// What the run had said, or `--stop-after`.
    pub reason: String,
}

pub(crate) struct Suspension {
    time: Timestamp,
    reason: Option<String>,
    /// After `--stop-after`, a time at whose time of day the command is given again.
    nightly_start: Option<Timestamp>,
    /// Whether a machine has been changed, or the run waits for a time that is sure to come.
    is_to_go_on: bool,
}

impl Suspension {
    pub fn of(
        rehearsal: &Rehearsal,
        result: &RehearsalOutcome,
        nightly_start: Option<Timestamp>,
    ) -> Self {
        let Outcome { failures, resume_at, .. } = &result.outcome;
        Self {
            time: result.ended,
            reason: failures.first().map(|it| it.error.message.clone()),
            nightly_start,
            is_to_go_on: resume_at.or(nightly_start).is_some() || rehearsal.has_changed_a_machine(),
        }
    }

    pub fn usual_limit(&self) -> Duration {
        if self.is_to_go_on { LIMIT_TO_GO_ON } else { LIMIT_TO_BEGIN }
    }

    /// When the `last` try has said. Otherwise on the quarter of an hour, since windows open then, and after a day only on the hour.
    pub fn next_try(&self, last: &Outcome, now: Timestamp, limit: Duration) -> Option<Timestamp> {
        let (origin, period) = match self.nightly_start {
            Some(start) => (start.as_second(), DAY),
            None if now.as_second() - self.time.as_second() < DAY => (0, QUARTER_HOUR),
            None => (0, HOUR),
        };
        let periods = (now.as_second() - origin).div_euclid(period) + 1;
        let usual = Timestamp::from_second(origin + periods * period).ok();
        let next = last.resume_at.map(|time| time.max(now)).or(usual)?;
        (!limit.is_zero() && self.time.duration_until(next).unsigned_abs() <= limit).then_some(next)
    }

    pub fn resumed_at(&self, resumed: Timestamp) -> Resumption {
        let reason = self.reason.clone().unwrap_or_else(|| "--stop-after".to_owned());
        Resumption { suspended: self.time, resumed, reason }
    }
}

//! When a suspended rehearsal is tried again.
//!
//! A script that suspends the run does not say until when, so only running it again can tell.

use std::time::Duration;

use jiff::Timestamp;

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

pub(super) struct Suspension {
    pub time: Timestamp,
    pub reason: Option<String>,
    /// After `--stop-after`, a time at whose time of day the command is given again.
    pub nightly_start: Option<Timestamp>,
    /// Whether a machine has been changed.
    pub is_under_way: bool,
}

impl Suspension {
    pub fn usual_limit(&self) -> Duration {
        if self.is_under_way || self.nightly_start.is_some() {
            LIMIT_TO_GO_ON
        } else {
            LIMIT_TO_BEGIN
        }
    }

    /// On the quarter of an hour, since windows open then, and after a day only on the hour.
    pub fn next_try(&self, now: Timestamp, limit: Duration) -> Option<Timestamp> {
        let (origin, period) = match self.nightly_start {
            Some(start) => (start.as_second(), DAY),
            None if now.as_second() - self.time.as_second() < DAY => (0, QUARTER_HOUR),
            None => (0, HOUR),
        };
        let periods = (now.as_second() - origin).div_euclid(period) + 1;
        let next = Timestamp::from_second(origin + periods * period).ok()?;
        (self.time.duration_until(next).unsigned_abs() <= limit).then_some(next)
    }

    pub fn resumed_at(&self, resumed: Timestamp) -> Resumption {
        let reason = self.reason.clone().unwrap_or_else(|| "--stop-after".to_owned());
        Resumption { suspended: self.time, resumed, reason }
    }
}

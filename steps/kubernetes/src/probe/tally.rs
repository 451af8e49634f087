//! What a probe's answers add up to.

use std::time::Duration;

use jiff::Timestamp;
use replank_engine::TimeSpan;

/// What one look showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProbeResult {
    Up,
    Down,
    /// Nobody looked, or the way there was down.
    Unknown,
}

/// Each sight is taken to last until the next.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tally {
    pub sight: ProbeResult,
    counted_until: Timestamp,
    up: TimeSpan,
    down: TimeSpan,
    unknown: TimeSpan,
    /// Only an answer ends a gap: time out of sight neither ends nor lengthens it.
    open_gap: Option<TimeSpan>,
    longest_gap: TimeSpan,
    gaps: u32,
}

#[derive(Debug, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Availability {
    /// The share of the watched time in which it answered, rounded down to a hundredth of a percent.
    pub percent: f64,
    /// The longest time for which it did not.
    pub longest_gap: TimeSpan,
    /// How often it stopped answering.
    pub gaps: u32,
    /// For how long it was watched.
    pub watched: TimeSpan,
    /// For how long it could not be: replank was not running, or the API server that leads to it was away.
    pub unwatched: TimeSpan,
}

impl Tally {
    pub fn new(now: Timestamp) -> Self {
        let zero = TimeSpan::default();
        Self {
            sight: ProbeResult::Unknown,
            counted_until: now,
            up: zero,
            down: zero,
            unknown: zero,
            open_gap: None,
            longest_gap: zero,
            gaps: 0,
        }
    }

    /// The tally of an earlier process, which saw nothing after it last wrote.
    pub fn resumed(self) -> Self {
        Self { sight: ProbeResult::Unknown, ..self }
    }

    pub fn see(&mut self, sight: ProbeResult, now: Timestamp) {
        // The machine's clock can be set back.
        let passed = Duration::try_from(now.duration_since(self.counted_until)).unwrap_or_default();
        match self.sight {
            ProbeResult::Up => self.up.0 += passed,
            ProbeResult::Unknown => self.unknown.0 += passed,
            ProbeResult::Down => {
                self.down.0 += passed;
                let gap = self.open_gap.get_or_insert_default();
                gap.0 += passed;
                self.longest_gap = self.longest_gap.max(*gap);
            }
        }
        match sight {
            ProbeResult::Up => self.open_gap = None,
            ProbeResult::Down if self.open_gap.is_none() => {
                (self.open_gap, self.gaps) = (Some(TimeSpan::default()), self.gaps + 1);
            }
            ProbeResult::Down | ProbeResult::Unknown => {}
        }
        (self.sight, self.counted_until) = (sight, now);
    }

    /// None if it has never been seen, up or down.
    pub fn availability(mut self, now: Timestamp) -> Option<Availability> {
        self.see(self.sight, now);
        let watched = self.up.0 + self.down.0;
        let hundredths = match (self.up.0.as_nanos() * 10_000).checked_div(watched.as_nanos()) {
            Some(hundredths) => hundredths as f64,
            None if self.sight == ProbeResult::Up => 10_000.0,
            None if self.gaps > 0 => 0.0,
            None => return None,
        };
        let seconds = |time: Duration| TimeSpan::seconds(time.as_secs_f64().ceil() as u64);
        Some(Availability {
            percent: hundredths / 100.0,
            longest_gap: seconds(self.longest_gap.0),
            gaps: self.gaps,
            watched: seconds(watched),
            unwatched: seconds(self.unknown.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ProbeResult::{Down, Unknown, Up};
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn figures(tally: Tally, end: i64) -> Option<(f64, u64, u32, u64)> {
        let it = tally.availability(at(end))?;
        Some((it.percent, it.longest_gap.0.as_secs(), it.gaps, it.unwatched.0.as_secs()))
    }

    #[test]
    fn only_time_in_sight_counts_and_only_an_answer_ends_a_gap() {
        for (sights, end, expected) in [
            (&[(0, Up)][..], 0, Some((100.0, 0, 0, 0))),
            (&[(0, Down)], 0, Some((0.0, 0, 1, 0))),
            (&[(0, Unknown)], 100, None),
            (&[(0, Up), (10, Down), (15, Up), (80, Down)], 100, Some((75.0, 20, 2, 0))),
            (&[(0, Down), (5, Unknown), (55, Down), (60, Up)], 150, Some((90.0, 10, 1, 50))),
            (&[(0, Up), (999_999, Down)], 1_000_000, Some((99.99, 1, 1, 0))),
            (&[(0, Up), (50, Down), (20, Up)], 70, Some((100.0, 0, 1, 0))),
        ] {
            let mut tally = Tally::new(at(0));
            sights.iter().for_each(|(second, sight)| tally.see(*sight, at(*second)));
            assert_eq!(figures(tally, end), expected, "{sights:?}");
        }
    }
}

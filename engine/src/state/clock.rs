//! A run's own clock. It starts at zero, and stands still while no process runs it.

use std::time::Duration;

use jiff::Timestamp;

use crate::event::{Event, EventKind};

#[derive(Debug, Default)]
pub(super) struct RunClock {
    elapsed: Duration,
    /// The time of the last event, unless that ended its process.
    running_at: Option<Timestamp>,
}

impl RunClock {
    /// How far into the run its next event happened.
    pub fn advance(&mut self, Event { kind, time, .. }: &Event) -> Duration {
        let follows_a_gap =
            matches!(kind, EventKind::RunStarted { .. } | EventKind::RunAbandoned { .. });
        if let Some(previous) = self.running_at.filter(|_| !follows_a_gap) {
            // A machine's clock can be set back.
            self.elapsed += Duration::try_from(previous.duration_until(*time)).unwrap_or_default();
        }
        self.running_at = match kind {
            EventKind::RunFinished(_) => None,
            // `replank approve` gives one between two processes.
            EventKind::Approved { .. } => self.running_at.and(Some(*time)),
            _ => Some(*time),
        };
        self.elapsed
    }
}

/// Each event, with how far into the run it happened. The time between two processes does not count.
pub fn timed(events: &[Event]) -> impl Iterator<Item = (Duration, &Event)> {
    let mut clock = RunClock::default();
    events.iter().map(move |event| (clock.advance(event), event))
}

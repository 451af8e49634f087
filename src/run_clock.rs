//! A run's own clock. It starts at zero, and stands still while no process runs it.

use std::time::Duration;

use replank_engine::{Event, EventKind};

/// Each event, with how far into the run it happened.
pub(crate) fn timed(events: &[Event]) -> impl Iterator<Item = (Duration, &Event)> {
    let began = events.first().map(|event| event.time).unwrap_or_default();
    events.iter().scan((Duration::ZERO, began), |(elapsed, previous), event| {
        if !matches!(event.kind, EventKind::RunStarted { .. } | EventKind::RunAbandoned { .. }) {
            // A machine's clock can be set back.
            *elapsed += Duration::try_from(previous.duration_until(event.time)).unwrap_or_default();
        }
        *previous = event.time;
        Some((*elapsed, event))
    })
}

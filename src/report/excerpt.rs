//! The lines of the log that lead up to a failure.

use replank_engine::{Attempt, Event, EventKind};

use crate::progress::describe;

const LINES: usize = 40;

/// The last things that were said up to the end of `step`, by it or by the other steps of its item.
pub(super) fn excerpt(events: &[Event], step: &Attempt) -> Vec<String> {
    let item = step.path.enclosing_item();
    let first = if item.is_some() { 0 } else { step.first_event };
    let scope = item.as_ref().unwrap_or(&step.path);
    let events = events.get(first..=step.last_event).unwrap_or_default().iter().rev();
    let said = events.filter(|it| scope.contains(&it.path) && it.kind != EventKind::StepSkipped);
    let line = |event: &Event| {
        let place = event.path.as_str()[scope.as_str().len()..].trim_start_matches('/');
        let colon = if place.is_empty() { "" } else { ": " };
        Some(format!("{} {place}{colon}{}", event.time.strftime("%H:%M:%S"), describe(event)?))
    };
    let mut lines = Vec::from_iter(said.filter_map(line).take(LINES));
    lines.reverse();
    lines
}

//! Counts the openings of a window in which runs change something.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use replank_engine::{Effect, Event, EventKind, Schedule};

/// The end of each. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Nights(Arc<Mutex<BTreeSet<Timestamp>>>);

impl Nights {
    pub fn counter(&self, schedule: Option<&Schedule>) -> impl FnMut(&Event) + Send + use<> {
        let (nights, window) = (self.clone(), schedule.map(|it| it.window.clone()));
        move |Event { kind, time, .. }| {
            let is_a_change =
                matches!(kind, EventKind::StepStarted { effect: Some(Effect::Changes), .. });
            let opening = window.as_ref().filter(|_| is_a_change).map(|it| it.opening(*time));
            nights.ends().extend(opening.filter(|it| it.opens <= *time).map(|it| it.closes));
        }
    }

    /// `None` without a window, or before any change.
    pub fn count(&self) -> Option<usize> {
        Some(self.ends().len()).filter(|count| *count > 0)
    }

    fn ends(&self) -> MutexGuard<'_, BTreeSet<Timestamp>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

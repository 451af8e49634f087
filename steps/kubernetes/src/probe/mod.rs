//! Watching whether a web server answers while other steps work.

mod availability;
mod tally;
mod watch;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(availability::ReadAvailability).with(watch::Probe)
}

/// The run's note that holds a probe's tally.
fn note_of(probe: &str) -> String {
    format!("http/probe {probe}")
}

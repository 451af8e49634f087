//! Watching a cluster during a run, and verifying it afterwards.

mod inspect_outcome;
mod monitor;
mod record_baseline;
mod verify_versions;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(inspect_outcome::InspectOutcome)
        .with(monitor::Monitor)
        .with(record_baseline::RecordBaseline)
        .with(verify_versions::VerifyVersions)
}

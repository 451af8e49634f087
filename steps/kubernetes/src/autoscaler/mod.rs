//! Pausing and resuming the cluster autoscaler.

pub mod find;
mod pause;
pub(crate) mod resume;
pub(crate) mod state;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(pause::PauseAutoscaler).with(resume::ResumeAutoscaler)
}

//! Rolling a workload, and waiting for it.

pub(crate) mod progress;
mod roll_daemons;
pub(crate) mod step;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(step::Rollout)
}

//! Which nodes an upgrade takes, and in which order.

mod skew;
mod step;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(step::Plan)
}

//! In which order nodes are taken down in place.

pub mod minors;
pub mod node_needs;
pub mod order;
mod plan_nodes;
mod plan_upgrade;
pub mod upgrade_scope;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(plan_nodes::PlanNodes).with(plan_upgrade::PlanUpgrade)
}

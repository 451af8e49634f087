//! Replacing the instances of a scale set.

mod delete_instance;
mod discard_instances;
mod finish;
mod grow;
pub(crate) mod guarded;
pub(crate) mod state;
pub(crate) mod surge;
mod update;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(delete_instance::DeleteInstance)
        .with(discard_instances::DiscardInstances)
        .with(finish::FinishScaleSet)
        .with(grow::GrowScaleSet)
        .with(update::UpdateScaleSet)
}

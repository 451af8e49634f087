//! Replacing a VM that is in no scale set.

pub(crate) mod build;
mod clear_away;
mod create_vm;
mod delete_vm;
pub(crate) mod deployable;
pub(crate) mod discard_successor;
pub(crate) mod drained;
pub(crate) mod first_reboot;
pub(crate) mod guarded;
pub(crate) mod health;
pub(crate) mod own_tags;
mod recreate_vm;
mod roles;
pub(crate) mod validate_vm;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(clear_away::ClearAway)
        .with(create_vm::CreateVm)
        .with(delete_vm::DeleteVm)
        .with(discard_successor::DiscardSuccessor)
        .with(recreate_vm::RecreateVm)
        .with(validate_vm::ValidateVm)
}

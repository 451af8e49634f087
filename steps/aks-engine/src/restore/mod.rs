//! The way back for a machine whose rebuild has failed.

mod check_lone_master;
mod criteria;
mod inspect_way_back;
mod restore_failed;
pub(crate) mod restore_vm;
mod way_back;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(check_lone_master::CheckLoneMaster)
        .with(inspect_way_back::InspectWayBack)
        .with(restore_failed::RestoreFailed)
        .with(restore_vm::RestoreVm)
}

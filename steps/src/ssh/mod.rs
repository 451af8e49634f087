//! The `ssh/*` steps, a file each.

mod inspect_hosts;
mod reboot;
mod run;
mod target;
mod unit;
mod upload;

use replank_engine::Registry;
pub(crate) use unit::Unit;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(inspect_hosts::InspectHosts)
        .with(reboot::Reboot)
        .with(run::Run)
        .with(upload::Upload)
}

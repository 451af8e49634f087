//! The `ssh/*` steps, a file each.

mod client;
mod inspect_hosts;
mod reboot;
mod run;
mod target;
#[cfg(test)]
mod tests;
mod unit;
pub mod unit_status;
mod upload;

pub use client::{NodeAddress, Remote, RemoteCommand, Ssh, SshError, SshTransport};
use replank_engine::Registry;
pub use unit::Unit;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(inspect_hosts::InspectHosts)
        .with(reboot::Reboot)
        .with(run::Run)
        .with(upload::Upload)
}

//! The `aks-engine/*` steps of replank. They know aks-engine's apimodel, names and templates, and Azure.
//!
//! Here a control-plane node is a master and a worker is an agent, as in the apimodel.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod apimodel;
pub mod azure;
mod capacity;
mod connection;
mod control_plane;
mod disks;
mod inventory;
mod json;
mod kind;
mod names;
mod plan;
mod restore;
mod scale_set;
mod templates;
#[cfg(test)]
mod testing;
mod vm;

pub use apimodel::ApiModel;
pub use capacity::room::family as quota_family;
pub use connection::{AuthMethod, Azure, Settings};
pub use kind::{AksEngine, Flags};
pub use templates::generator::Generator;

/// For an input that is on unless it is switched off.
fn yes() -> bool {
    true
}

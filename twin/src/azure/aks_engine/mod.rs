//! What aks-engine makes of Azure's resources: its first deployment, its provisioning script, and its Nodes.

mod bootstrap;
pub mod first_reboot;
mod nodes;
pub mod provisioning;
pub mod samples;

pub(crate) use self::nodes::{platform, pool_of};

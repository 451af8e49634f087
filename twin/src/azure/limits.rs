//! What a subscription, a network and a credential allow, apart from the quota of cores.

use std::collections::BTreeMap;

/// Limits that a deployment or a deletion can run into.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How many VMs there may be.
    pub vms: usize,
    /// How many cores the VMs of one family may have.
    pub family_cores: usize,
    /// The family of further VM sizes, by their names in lower case.
    pub families: BTreeMap<String, String>,
    /// In place of `family_cores`, for some of those families: how many more cores than at the start.
    pub spare_family_cores: BTreeMap<String, usize>,
    /// How many managed disks there may be. Azure reports this, and Hub does not.
    pub disks: usize,
    /// How many NICs there may be.
    pub nics: usize,
    /// The length of each subnet's prefix.
    pub subnet_prefix: u8,
    /// The names of the resources that have a `CanNotDelete` lock. The resource group's covers them all.
    pub locked: Vec<String>,
    /// What the service principal may not do, such as `Microsoft.Compute/virtualMachines/delete`.
    pub denied_actions: Vec<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            vms: 25_000,
            family_cores: 100_000,
            families: BTreeMap::new(),
            spare_family_cores: BTreeMap::new(),
            disks: 50_000,
            nics: 65_536,
            subnet_prefix: 16,
            locked: Vec::new(),
            denied_actions: Vec::new(),
        }
    }
}

//! What a subscription, a network and a credential allow, apart from the quota of cores.

/// Limits that a deployment or a deletion can run into.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How many VMs there may be.
    pub vms: usize,
    /// How many cores the VMs of one family may have.
    pub family_cores: usize,
    /// How many managed disks there may be. Azure reports this, and Hub does not.
    pub disks: usize,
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
            disks: 50_000,
            subnet_prefix: 16,
            locked: Vec::new(),
            denied_actions: Vec::new(),
        }
    }
}

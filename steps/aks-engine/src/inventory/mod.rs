//! Which VMs are this cluster's, and what state each is in.

mod builder;
mod discover;
mod inspect_leftovers;
pub(crate) mod record;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Registry, Version};
use replank_kubernetes::control_plane::quorum::Member;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::builder::take_inventory;
use crate::azure::{Disk, Nic, ScaleSet, Vm};
use crate::names::MASTER;
use crate::scale_set::state::ScaleSetPool;

/// Everything that was read about a cluster.
#[derive(Default)]
pub(crate) struct Observed {
    pub vms: Vec<Vm>,
    pub scale_sets: Vec<ScaleSet>,
    /// Those of them that are a pool's, by the pool's name.
    pub fleets: BTreeMap<String, ScaleSetPool>,
    /// With the unmanaged ones that have tags.
    pub disks: Vec<Disk>,
    pub nics: Vec<Nic>,
    pub nodes: Vec<Node>,
    pub members: Vec<Member>,
}

/// A VM of the cluster, or the place of one that is missing.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Machine {
    /// The name of its Node, which outside scale sets is its VM's in lower case.
    pub name: String,
    /// Its pool, which for control-plane nodes is `master`.
    pub pool: String,
    /// Its number in the pool, which in a scale set is its instance id.
    pub index: u32,
    /// Its availability zone.
    pub zone: Option<String>,
    /// The `vmId`. While it is being rebuilt, that of the VM that it replaces.
    pub vm_id: String,
    /// What its kubelet runs, or, if it has no Node, what its tag says.
    pub version: Option<Version>,
    /// What its `orchestrator` tag says.
    pub tagged: Option<Version>,
    /// What its API server runs, for a control-plane node.
    pub api_server: Option<Version>,
    /// The UID of its Node.
    pub node_uid: Option<String>,
    /// The boot that a replacement must differ from.
    pub boot_id: Option<String>,
    /// Why it is not serving. Empty for a healthy machine.
    pub problems: Vec<String>,
    /// Whether its old VM has been deleted, and it has yet to be finished.
    pub under_way: bool,
    /// Whether a drain has cordoned its Node.
    pub drained: bool,
    /// Whether it is healthy at the target version.
    pub done: bool,
    /// The index of a VM that has been begun to take its place.
    pub successor_index: Option<u32>,
}

impl Machine {
    pub fn is_master(&self) -> bool {
        self.pool == MASTER
    }
}

/// The control-plane nodes, or one pool of workers.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Pool {
    /// Its machines by index, without the successors of machines that are still there.
    pub machines: Vec<Machine>,
    /// Those of them that are not done.
    pub outdated: Vec<Machine>,
    /// Every index that has a VM, a NIC, a disk or a Node.
    pub used_indices: BTreeSet<u32>,
    /// Why replank cannot replace its machines.
    pub unsupported: Option<String>,
    /// What the names of its VMs begin with, as new ones are named first. A scale set has none.
    pub prefixes: Vec<String>,
    /// Whether its VMs have data disks of their own.
    pub data_disks: bool,
    /// Its scale set, if it is one.
    pub scale_set: Option<ScaleSetState>,
}

/// A pool's scale set.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ScaleSetState {
    /// Its name.
    pub name: String,
    /// The version of new instances, as its tag says.
    pub model_version: Option<Version>,
    /// The zones that it spreads its instances over.
    #[serde(default)]
    pub zones: Vec<String>,
}

/// What is left of a VM that was being deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Leftover {
    /// The VM's name.
    pub name: String,
    /// Its `vmId`, or `none` if only its Node is left.
    pub vm_id: String,
    /// The UID of its Node, if that is left too.
    pub node_uid: Option<String>,
}

/// A cluster as it is now.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Inventory {
    /// The digits in the names of its VMs.
    pub name_suffix: String,
    /// The version that `done` refers to.
    pub target: Version,
    /// The newest version that a control-plane node runs.
    pub control_plane: Option<Version>,
    /// The control-plane nodes.
    pub masters: Pool,
    /// The worker pools, by name.
    pub pools: BTreeMap<String, Pool>,
    /// What an interrupted run left behind.
    pub leftovers: Vec<Leftover>,
    /// The name of every machine.
    pub names: Vec<String>,
    /// The `vm_id` of every machine, and the name of every scale set.
    pub vm_ids: Vec<String>,
    /// How many machines each worker pool has.
    pub sizes: BTreeMap<String, usize>,
}

/// Stands for the `vmId` of a VM that is gone without a record.
pub(crate) const NO_VM: &str = "none";

impl Inventory {
    pub fn machines(&self) -> Vec<Machine> {
        self.masters
            .machines
            .iter()
            .chain(self.pools.values().flat_map(|pool| &pool.machines))
            .cloned()
            .collect()
    }
}

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(discover::Discover).with(inspect_leftovers::InspectLeftovers)
}

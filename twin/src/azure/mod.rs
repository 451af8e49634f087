//! Azure, on top of the cluster: Resource Manager, templates and their resources, and what aks-engine
//! makes of them. Each VM is one of the cluster's machines.

mod aks_engine;
mod arm;
mod deployments;
mod description;
mod error;
mod faults;
mod limits;
mod resources;
mod template;

pub use self::aks_engine::samples::{Layout, PoolLayout};
pub(crate) use self::aks_engine::{platform, samples};
pub(crate) use self::arm::{Gateway, absent, injected, is_inquiry, is_login};
pub use self::description::{
    AzureDescription, CloudKind, ForeignVm, GeneratorOutput, IdentitySystem,
};
pub use self::limits::Limits;
pub(crate) use self::resources::Cloud;
use crate::cluster::{Cluster, Event};
use crate::storage_drivers::AZURE_DISK;

/// The cloud's resources, with the cluster that runs on them.
pub(crate) struct Azure<'a> {
    pub description: &'a AzureDescription,
    pub cloud: &'a mut Cloud,
    pub cluster: &'a mut Cluster,
}

impl Azure<'_> {
    /// Lets the deletions, deployments and reboots that are under way go on.
    pub fn carry_on(&mut self) {
        self.finish_removals();
        self.start_instances();
        self.run_deployments();
        self.run_first_reboots();
    }

    /// Call it after a request has changed a resource.
    fn settle(&mut self) {
        self.carry_on();
        self.cluster.settle();
        self.follow_cluster();
    }

    /// Does what the cluster's disk driver and its autoscaler have asked for since the last call.
    pub fn follow_cluster(&mut self) {
        for event in self.cluster.take_events() {
            match event {
                Event::VolumeAttached { volume, driver, node } if driver == AZURE_DISK => {
                    self.attach_volume(&volume, &node);
                }
                Event::VolumeAttached { .. } => {}
                Event::VolumeDetached { volume, node } => self.detach_volume(&volume, &node),
                Event::VolumeDeleted { volume } => drop(self.cloud.disks.remove(&volume)),
                Event::ScaledIn { machine } => self.remove_with_parts(&machine),
            }
        }
    }
}

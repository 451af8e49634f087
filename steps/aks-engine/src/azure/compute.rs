//! VMs and managed disks.

use std::sync::Arc;
use std::time::Duration;

use azure_mgmt_compute::models::{DiskUpdate, UpdateResource, VirtualMachineUpdate};
use serde_json::json;

use super::api_version::{COMPUTE, DISKS};
use super::id::{Group, escape};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation};
use super::{Arm, ArmError, Disk, ResourceId, Tags, Vm};

impl Arm {
    /// The group's VMs, without their power state and without the instances of scale sets.
    pub async fn list_vms(&self) -> Result<Vec<Vm>, ArmError> {
        let doing = format!("list the VMs of resource group {}", self.resource_group());
        self.doing(&doing, self.list_compute("virtualMachines", COMPUTE, Vm::read)).await
    }

    /// A VM with its power state, or `None` if Azure says that it does not exist.
    pub async fn get_vm(&self, name: &str) -> Result<Option<Vm>, ArmError> {
        let Group { subscription, name: group } = &self.shared.group;
        self.doing(&format!("read VM {name}"), async {
            let vms = self.compute(COMPUTE).virtual_machines_client();
            let call = vms.get(group, escape("VM name", name)?, subscription);
            self.fetched(call.expand("instanceView").send().await, Vm::read).await
        })
        .await
    }

    /// Replaces all of a VM's tags with `tags`.
    pub async fn tag_vm(&self, name: &str, tags: &Tags) -> Result<(), ArmError> {
        let Group { subscription, name: group } = &self.shared.group;
        let update_resource = UpdateResource { tags: Some(json!(tags)) };
        let update = VirtualMachineUpdate { update_resource, ..Default::default() };
        Operation::new(self, format!("tag VM {name}"))
            .with_compute(COMPUTE, BRIEF_OPERATION_LIMIT, |compute| async move {
                let vms = compute.virtual_machines_client();
                Ok(vms.update(group, escape("VM name", name)?, update, subscription).send().await?)
            })
            .await
    }

    /// Deletes a VM, if it exists, and waits until it is gone. Its disks and NICs stay.
    pub async fn delete_vm(&self, name: &str, limit: Duration) -> Result<(), ArmError> {
        let Group { subscription, name: group } = &self.shared.group;
        Operation::new(self, format!("delete VM {name}"))
            .with_compute(COMPUTE, limit, |compute| async move {
                let vms = compute.virtual_machines_client();
                Ok(vms.delete(group, escape("VM name", name)?, subscription).send().await?)
            })
            .await
    }

    /// The group's managed disks. Each machine under way asks for them, so callers share listings.
    pub async fn list_disks(&self) -> Result<Arc<[Disk]>, ArmError> {
        let doing = format!("list the disks of resource group {}", self.resource_group());
        let listing = self.list_compute("disks", DISKS, Disk::read);
        self.doing(&doing, self.shared.disks.get(self.transport.clock, listing)).await
    }

    /// A managed disk, or `None` if Azure says that it does not exist.
    pub async fn get_disk(&self, id: &ResourceId) -> Result<Option<Disk>, ArmError> {
        self.doing(&format!("read disk {}", id.name()), async {
            let (group, name) = locate_disk(id)?;
            let call = self.compute(DISKS).disks_client().get(group.subscription, group.name, name);
            self.fetched(call.send().await, Disk::read).await
        })
        .await
    }

    /// Replaces all of a disk's tags with `tags`.
    pub async fn tag_disk(&self, id: &ResourceId, tags: &Tags) -> Result<(), ArmError> {
        let update = DiskUpdate { tags: Some(json!(tags)), ..DiskUpdate::default() };
        Operation::new(self, format!("tag disk {}", id.name()))
            .with_compute(DISKS, BRIEF_OPERATION_LIMIT, |compute| async move {
                let (disks, (group, name)) = (compute.disks_client(), locate_disk(id)?);
                Ok(disks.update(group.subscription, group.name, name, update).send().await?)
            })
            .await
    }

    /// Deletes a disk, if it exists. While a VM still holds it, this waits.
    pub async fn delete_disk(&self, id: &ResourceId, limit: Duration) -> Result<(), ArmError> {
        Operation::new(self, format!("delete disk {}", id.name()))
            // "Disk is attached" has no code of its own, and its text may be in any language.
            .waiting_out(&["OperationNotAllowed"])
            .with_compute(DISKS, limit, |compute| async move {
                let (disks, (group, name)) = (compute.disks_client(), locate_disk(id)?);
                Ok(disks.delete(group.subscription, group.name, name).send().await?)
            })
            .await
    }
}

fn locate_disk(id: &ResourceId) -> Result<(Group, String), ArmError> {
    id.locate("Microsoft.Compute", "disks")
}

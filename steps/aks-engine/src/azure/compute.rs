//! VMs and managed disks.

use std::sync::Arc;
use std::time::Duration;

use azure_mgmt_compute::models::{DiskUpdate, UpdateResource, VirtualMachineUpdate};
use futures::TryStreamExt;
use serde_json::json;

use super::api_version::{COMPUTE, DISKS};
use super::id::{Group, escape};
use super::operation::{BRIEF_OPERATION_LIMIT, Operation};
use super::sdk::drafted;
use super::{Arm, ArmError, Disk, ResourceId, Tags, Vm};

impl Arm {
    /// The group's VMs, without their power state and without the instances of scale sets.
    pub async fn list_vms(&self) -> Result<Vec<Vm>, ArmError> {
        self.doing(&format!("list the VMs of resource group {}", self.resource_group()), async {
            let Group { subscription, name: group } = &self.shared.group;
            let call = self.shared.compute.virtual_machines_client().list(group, subscription);
            let request = drafted(call.into_stream().try_next().await, COMPUTE)?;
            self.list(request, Vm::read).await
        })
        .await
    }

    /// A VM with its power state, or `None` if Azure says that it does not exist.
    pub async fn get_vm(&self, name: &str) -> Result<Option<Vm>, ArmError> {
        self.doing(&format!("read VM {name}"), async {
            let Group { subscription, name: group } = &self.shared.group;
            let vms = self.shared.compute.virtual_machines_client();
            let call = vms.get(group, escape("VM name", name)?, subscription);
            let request = drafted(call.expand("instanceView").send().await, COMPUTE)?;
            self.get(request, Vm::read).await
        })
        .await
    }

    /// Replaces all of a VM's tags with `tags`.
    pub async fn tag_vm(&self, name: &str, tags: &Tags) -> Result<(), ArmError> {
        Operation::new(self, format!("tag VM {name}"))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                let Group { subscription, name: group } = &self.shared.group;
                let update_resource = UpdateResource { tags: Some(json!(tags)) };
                let update = VirtualMachineUpdate { update_resource, ..Default::default() };
                let vms = self.shared.compute.virtual_machines_client();
                let call = vms.update(group, escape("VM name", name)?, update, subscription);
                let request = drafted(call.send().await, COMPUTE)?;
                let first = operation.start(&request).await?;
                operation.finish(&request, first).await.map(drop)
            })
            .await
    }

    /// Deletes a VM, if it exists, and waits until it is gone. Its disks and NICs stay.
    pub async fn delete_vm(&self, name: &str, limit: Duration) -> Result<(), ArmError> {
        Operation::new(self, format!("delete VM {name}"))
            .within(limit, async |operation| {
                let Group { subscription, name: group } = &self.shared.group;
                let vms = self.shared.compute.virtual_machines_client();
                let call = vms.delete(group, escape("VM name", name)?, subscription);
                let request = drafted(call.send().await, COMPUTE)?;
                operation.delete(&request, &[]).await
            })
            .await
    }

    /// The group's managed disks. Each machine under way asks for them, so callers share listings.
    pub async fn list_disks(&self) -> Result<Arc<[Disk]>, ArmError> {
        self.doing(&format!("list the disks of resource group {}", self.resource_group()), async {
            let Group { subscription, name: group } = &self.shared.group;
            let call =
                self.shared.compute.disks_client().list_by_resource_group(subscription, group);
            let request = drafted(call.into_stream().try_next().await, DISKS)?;
            self.shared.disks.get(self.transport.clock, self.list(request, Disk::read)).await
        })
        .await
    }

    /// A managed disk, or `None` if Azure says that it does not exist.
    pub async fn get_disk(&self, id: &ResourceId) -> Result<Option<Disk>, ArmError> {
        self.doing(&format!("read disk {}", id.name()), async {
            let (group, name) = locate_disk(id)?;
            let call = self.shared.compute.disks_client().get(group.subscription, group.name, name);
            self.get(drafted(call.send().await, DISKS)?, Disk::read).await
        })
        .await
    }

    /// Replaces all of a disk's tags with `tags`.
    pub async fn tag_disk(&self, id: &ResourceId, tags: &Tags) -> Result<(), ArmError> {
        Operation::new(self, format!("tag disk {}", id.name()))
            .within(BRIEF_OPERATION_LIMIT, async |operation| {
                let (group, name) = locate_disk(id)?;
                let update = DiskUpdate { tags: Some(json!(tags)), ..DiskUpdate::default() };
                let disks = self.shared.compute.disks_client();
                let call = disks.update(group.subscription, group.name, name, update);
                let request = drafted(call.send().await, DISKS)?;
                let first = operation.start(&request).await?;
                operation.finish(&request, first).await.map(drop)
            })
            .await
    }

    /// Deletes a disk, if it exists. While a VM still holds it, this waits.
    pub async fn delete_disk(&self, id: &ResourceId, limit: Duration) -> Result<(), ArmError> {
        Operation::new(self, format!("delete disk {}", id.name()))
            .within(limit, async |operation| {
                let (group, name) = locate_disk(id)?;
                let disks = self.shared.compute.disks_client();
                let call = disks.delete(group.subscription, group.name, name);
                let request = drafted(call.send().await, DISKS)?;
                // "Disk is attached" has no code of its own, and its text may be in any language.
                operation.delete(&request, &["OperationNotAllowed"]).await
            })
            .await
    }
}

fn locate_disk(id: &ResourceId) -> Result<(Group, String), ArmError> {
    id.locate("Microsoft.Compute", "disks")
}

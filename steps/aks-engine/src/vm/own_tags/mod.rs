//! Reads the operator's tags from an old VM, and gives a new one those that its deployment could not.

pub(crate) mod carried;

use replank_engine::StepError;

use self::carried::{OwnTags, completed, own};
use super::guarded::GuardedVm;
use crate::azure::{Disk, Vm};
use crate::inventory::record::DeletionReason;

/// A worker that keeps running while its successor is made under another name.
pub(crate) struct Replaced {
    pub vm: Vm,
    pub index: u32,
    pub tags: OwnTags,
}

impl GuardedVm<'_> {
    /// What a successor needs of the VM that `vm_id` means, unless that is gone.
    pub async fn as_replaced(&self, vm_id: &str) -> Result<Option<Replaced>, StepError> {
        let Some(vm) = self.vm_known_as(vm_id).cloned() else { return Ok(None) };
        let os_disk = vm.os_disk.id.as_ref().and_then(|id| self.disk(id));
        let tags = OwnTags {
            nic: self.nic().await?.map(|nic| own(&nic.tags)).unwrap_or_default(),
            // An attempt to delete it may have packed some.
            os_disk: os_disk.map(|it| OwnTags::on(&it.tags).os_disk).unwrap_or_default(),
            ..OwnTags::of(&vm.tags)
        };
        Ok(Some(Replaced { vm, index: self.slot.index, tags }))
    }

    /// The operator's tags for a new VM here: those of the worker that it replaces, or of the VM that had its name.
    pub fn own_tags(&self) -> OwnTags {
        match (&self.replaced, self.old_os_disk(), &self.vm) {
            (Some(replaced), ..) => replaced.tags.clone(),
            (_, Some(disk), _) => OwnTags::on(&disk.tags),
            // The old VM is still there, and its successor is only being validated.
            (.., Some(vm)) => OwnTags::of(&vm.tags),
            _ => OwnTags::default(),
        }
    }

    fn old_os_disk(&self) -> Option<&Disk> {
        self.kept_disks()
            .find(|(_, record)| record.reason == DeletionReason::Recreated)
            .map(|(disk, _)| disk)
    }

    /// A template cannot tag an OS disk, and a VM that aks-engine left as its spare has none of its predecessor's tags.
    pub async fn give_own_tags(&self) -> Result<(), StepError> {
        let (Some(vm), tags) = (&self.vm, self.own_tags()) else { return Ok(()) };
        // That is no reason to keep a machine down.
        if let Some(disk) = self.old_os_disk().filter(|it| OwnTags::unpack(&it.tags).is_none()) {
            self.context.warn(format!(
                "tag {} by hand: the copy of its tags on {} was damaged",
                self.name, disk.name
            ));
        }
        if let Some(all) = completed(&vm.tags, &tags.vm) {
            self.arm.tag_vm(&vm.name, &all).await?;
        }
        if !tags.nic.is_empty()
            && let Some(nic) = self.nic().await?
            && let Some(all) = completed(&nic.tags, &tags.nic)
        {
            self.arm.tag_nic(&nic.id, &all).await?;
        }
        if !tags.os_disk.is_empty()
            && let Some(id) = vm.os_disk.id.as_ref().filter(|_| !vm.os_disk.ephemeral)
            && !id.is_blob()
        {
            let disk = self.arm.get_disk(id).await?.ok_or_else(|| {
                StepError::transient(format!("Azure does not show the OS disk of {} yet", vm.name))
            })?;
            let all = tags.for_os_disk(&vm.tags, &disk.tags);
            if all != disk.tags {
                self.arm.tag_disk(id, &all).await?;
            }
        }
        Ok(())
    }
}

//! A VM's disks, managed or not: which are its own, their tags, and the end of an old OS disk.

pub(crate) mod blob_tags;
mod discard_old_disks;
mod list_snapshots;
mod snapshots;

use replank_engine::{Registry, StepError};

use self::blob_tags::{blobs_on, with_blob};
use crate::ApiModel;
use crate::azure::{Disk, ResourceId, Tags, Vm};
use crate::inventory::record;
use crate::inventory::record::{DeletionReason, Record, tag};
use crate::templates::slice::DataDisks;
use crate::vm::guarded::{DELETE_LIMIT, GuardedVm};
use crate::vm::own_tags::carried::with_record;

impl GuardedVm<'_> {
    /// A control-plane node's etcd disk: the one that its VM has, else the one that is tagged as its, else the one of the usual name.
    pub fn etcd_disk(&self) -> Option<ResourceId> {
        let attached = self
            .vm
            .iter()
            .flat_map(|vm| &vm.data_disks)
            .find(|disk| disk.lun == Some(0))
            .and_then(|it| it.id.clone());
        let is_tagged = |disk: &&Disk| {
            tag(&disk.tags, record::VM) == Some(&self.name)
                && tag(&disk.tags, record::OS_DISK).is_some()
        };
        let is_named =
            |disk: &&Disk| disk.name.eq_ignore_ascii_case(&format!("{}-etcddisk", self.name));
        // A copy of a disk has its tags, so two with the tag leave only the name to go by.
        let detached = match self.disks.iter().filter(is_tagged).collect::<Vec<_>>()[..] {
            [only] => Some(only),
            _ => self.disks.iter().find(is_named),
        };
        attached.or(detached.map(|disk| disk.id.clone())).filter(|_| self.slot.is_master())
    }

    /// Whether its pool's VMs have data disks of their own, apart from etcd's.
    pub fn has_own_disks(&self) -> Result<bool, StepError> {
        let api_model = ApiModel::of(self.context)?;
        Ok(api_model.pools.iter().any(|pool| pool.name == self.slot.pool && pool.data_disks))
    }

    /// The data disks that a VM rebuilt under this name gets back. A pod's volume is not among them.
    pub fn own_disks(&self) -> Result<DataDisks, StepError> {
        if self.slot.is_master() {
            return Ok(self.etcd_disk().map(|disk| (0, disk)).into_iter().collect());
        }
        let lun_of = |disk: &Disk| tag(&disk.tags, record::LUN)?.parse::<u32>().ok();
        if let Some((_, old)) =
            self.kept_disks().find(|(_, record)| record.reason == DeletionReason::Recreated)
        {
            let mut own = DataDisks::new();
            for disk in
                self.disks.iter().filter(|disk| tag(&disk.tags, record::VM_ID) == Some(&old.vm_id))
            {
                if let Some(other) = lun_of(disk).and_then(|lun| own.insert(lun, disk.id.clone())) {
                    let message = format!(
                        "{} and {} are both tagged as the same disk of {}",
                        other.name(),
                        disk.name,
                        self.name
                    );
                    return Err(StepError::refused(message)
                        .help(format!("remove the tag {} from the copy", record::LUN)));
                }
            }
            return Ok(own);
        }
        let has_own = self.has_own_disks()?;
        let was_given_back = |id| self.disk(id).and_then(lun_of).is_some();
        let attached = self.vm.iter().flat_map(|vm| &vm.data_disks).filter(|_| has_own);
        Ok(attached
            .filter_map(|disk| {
                Some((
                    disk.lun?,
                    disk.id.as_ref().filter(|id| !disk.attached || was_given_back(id))?.clone(),
                ))
            })
            .collect())
    }

    /// Notes on its own data disks whose they are, before `vm` is deleted.
    pub async fn tag_data_disks(&self, vm: &Vm, record: &Record) -> Result<(), StepError> {
        if !self.slot.is_master() && record.reason != DeletionReason::Recreated {
            return Ok(());
        }
        for (lun, disk) in self.own_disks()? {
            let notes = match self.slot.is_master() {
                true => [
                    (
                        record::OS_DISK,
                        vm.os_disk
                            .id
                            .as_ref()
                            .map_or(&*vm.os_disk.name, ResourceId::name)
                            .to_owned(),
                    ),
                    (
                        record::VERSION,
                        record.version.as_ref().map(ToString::to_string).unwrap_or_default(),
                    ),
                ],
                false => [(record::VM_ID, record.vm_id.clone()), (record::LUN, lun.to_string())],
            };
            let tags = notes.into_iter().chain([(record::VM, self.name.clone())]);
            self.add_tags(&disk, tags.map(|(key, value)| (key.to_owned(), value)).collect())
                .await?;
        }
        Ok(())
    }

    /// Writes the record of `vm`, with the operator's tags if it is to be rebuilt.
    pub async fn tag_os_disk(
        &self,
        id: &ResourceId,
        record: &Record,
        vm: &Vm,
    ) -> Result<(), StepError> {
        let present = self.disk(id).map(|disk| disk.tags.clone()).unwrap_or_default();
        let tags = with_record(&present, record, &vm.tags).ok_or_else(|| {
            StepError::refused(format!("the tags of {} do not fit on its OS disk", self.name))
                .help("remove or shorten some, and run the same command again")
        })?;
        self.retag(id, |all| *all = tags).await
    }

    pub async fn add_tags(&self, id: &ResourceId, tags: Tags) -> Result<(), StepError> {
        self.retag(id, |all| all.extend(tags)).await
    }

    /// An ephemeral OS disk is no resource, so there is nothing to tag.
    async fn retag(
        &self,
        id: &ResourceId,
        change: impl FnOnce(&mut Tags),
    ) -> Result<(), StepError> {
        if id.is_blob() {
            return self.retag_blob(id, change).await;
        }
        let Some(disk) = self.disk(id) else { return Ok(()) };
        let mut all = disk.tags.clone();
        change(&mut all);
        if all != disk.tags {
            self.arm.tag_disk(id, &all).await?;
        }
        Ok(())
    }

    async fn retag_blob(
        &self,
        blob: &ResourceId,
        change: impl FnOnce(&mut Tags),
    ) -> Result<(), StepError> {
        let nic = self.nic().await?.ok_or_else(|| {
            StepError::refused(format!(
                "{} has no NIC {}, to keep the record of its disks on",
                self.name,
                self.slot.nic()
            ))
        })?;
        let mut tags =
            blobs_on(&nic).find(|disk| disk.id == *blob).map(|disk| disk.tags).unwrap_or_default();
        change(&mut tags);
        let all = with_blob(&nic, blob, &tags);
        if all != nic.tags {
            self.arm.tag_nic(&nic.id, &all).await?;
        }
        Ok(())
    }

    /// Deletes what a VM that is gone for good has left. What holds the record goes last: the OS disk, or for a blob the NIC.
    pub async fn clear_away(&self) -> Result<(), StepError> {
        let comes_back = self.slot.is_master()
            || self.kept_disks().any(|(_, record)| record.reason == DeletionReason::Recreated);
        let unmanaged = self.kept_disks().any(|(disk, _)| disk.id.is_blob());
        let delete_disks =
            || self.delete_kept_disks(|record| record.reason != DeletionReason::Recreated);
        if unmanaged {
            delete_disks().await?;
        }
        if self.vm.is_none() && !comes_back {
            self.arm.delete_nic(&self.arm.nic_id(&self.slot.nic()), DELETE_LIMIT).await?;
        }
        if unmanaged { Ok(()) } else { delete_disks().await }
    }

    /// Deletes the kept OS disks that `chosen` picks, after the roles of their VMs. A data disk never carries a record, so is never among them.
    pub async fn delete_kept_disks(
        &self,
        chosen: impl Fn(&Record) -> bool,
    ) -> Result<(), StepError> {
        let kept: Vec<_> = self.kept_disks().filter(|(_, record)| chosen(record)).collect();
        for (disk, record) in kept {
            if let Some(principal) = &record.principal {
                self.revoke_roles(principal).await?;
            }
            if !disk.id.is_blob() {
                self.arm.delete_disk(&disk.id, DELETE_LIMIT).await?;
                continue;
            }
            self.arm.delete_blob(&disk.id, DELETE_LIMIT).await?;
            // The record of a VM that is gone for good goes with its NIC, which would be forgotten without it.
            if record.reason != DeletionReason::Deleted || self.vm.is_some() {
                self.retag_blob(&disk.id, Tags::clear).await?;
            }
        }
        Ok(())
    }

    /// An unmanaged OS disk of this name, or else of the worker that a new VM here replaces.
    pub fn neighbouring_blob(&self) -> Option<&ResourceId> {
        let own = self.vm.as_ref().and_then(|vm| vm.os_disk.id.as_ref());
        own.or_else(|| self.kept_disks().next().map(|(disk, _)| &disk.id))
            .or_else(|| self.replaced.as_ref()?.vm.os_disk.id.as_ref())
            .filter(|id| id.is_blob())
    }
}

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(discard_old_disks::DiscardOldDisks).with(list_snapshots::ListSnapshots)
}

//! One VM's place in Azure, and the only code that deletes a VM. The guards are here, where no workflow can drop them.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Check, Context, ErrorKind, StepError};

use crate::Connection;
use crate::clients::arm::{Arm, Disk, Nic, Power, Provisioning, ResourceId, Tags, Vm};
use crate::decide::eviction;
use crate::decide::names::{MASTER, Slot};
use crate::decide::node::{is_cordoned, is_ready};
use crate::decide::quorum::objection_to_sparing;
use crate::decide::record::{
    self, Fate, Record, identity, rebuild_under_way, records, tag, tagged_version,
};
use crate::kube::{Ports, fence, look_at_masters, pods_on};

pub(super) const DELETE_LIMIT: Duration = Duration::from_secs(60 * 60);
/// Long enough for a leader election, or a lost request, not to fail a guard.
const GUARD_PATIENCE: Duration = Duration::from_secs(30);

/// What Azure has under one VM's name.
pub(super) struct Site<'a> {
    pub context: &'a Context,
    pub arm: Arm,
    pub slot: Slot,
    pub name: String,
    pub vm: Option<Vm>,
    /// Every disk of the group.
    pub disks: Vec<Disk>,
}

impl<'a> Site<'a> {
    pub async fn look(context: &'a Context, slot: Slot) -> Result<Self, StepError> {
        let (arm, name) = (Connection::arm(context).await?, slot.name());
        let (vm, disks) = (arm.get_vm(&name).await?, arm.list_disks().await?);
        Ok(Self { context, arm, slot, name, vm, disks })
    }

    pub async fn look_again(&mut self) -> Result<(), StepError> {
        *self = Self::look(self.context, self.slot.clone()).await?;
        Ok(())
    }

    /// The VM, if it is the one that `vm_id` means.
    pub fn vm_known_as(&self, vm_id: &str) -> Option<&Vm> {
        self.vm.as_ref().filter(|vm| vm.vm_id == vm_id || identity(vm, &self.disks) == vm_id)
    }

    /// The VM, if replank made it to replace `vm_id`.
    pub fn successor_of(&self, vm_id: &str) -> Option<&Vm> {
        self.vm.as_ref().filter(|vm| {
            tag(&vm.tags, record::REPLACES_ID) == Some(vm_id) && self.vm_known_as(vm_id).is_none()
        })
    }

    /// The OS disks that carry a record of this name, and that no VM of it boots from.
    pub fn kept_disks(&self) -> impl Iterator<Item = (&Disk, Record)> {
        let boots_from = |disk: &Disk| {
            self.vm.as_ref().is_some_and(|vm| vm.os_disk.id.as_ref() == Some(&disk.id))
        };
        records(&self.disks, &self.name).filter(move |(disk, _)| !boots_from(disk))
    }

    pub fn disk(&self, id: &ResourceId) -> Option<&Disk> {
        self.disks.iter().find(|disk| disk.id == *id)
    }

    pub async fn nic(&self) -> Result<Option<Nic>, StepError> {
        Ok(self
            .arm
            .list_nics()
            .await?
            .into_iter()
            .find(|nic| nic.name.eq_ignore_ascii_case(&self.slot.nic())))
    }

    /// A master's etcd disk: the one that its VM has, else the one that is tagged as its, else the one of the usual name.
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

    /// Refuses unless the cluster can lose `vm` now.
    pub async fn guard(&self, vm: &Vm) -> Result<(), StepError> {
        if vm.os_disk.vhd.is_some() || vm.system_identity {
            let message = format!(
                "{} has unmanaged disks or a system-assigned identity, which replank cannot replace",
                self.name
            );
            return Err(StepError::refused(message));
        }
        if vm.provisioning == Provisioning::Deleting {
            return Ok(());
        }
        let kube = Connection::kube(self.context).await?;
        let node = kube.get::<Node>(None, &self.name).await?;
        if let Some(node) = node.filter(|_| vm.power != Some(Power::Off)) {
            let pods = pods_on(&kube, &self.name).await?;
            // On a node that is not Ready, an evicted pod stays terminating for ever.
            let mut alive = pods
                .iter()
                .filter(|pod| is_ready(&node) || pod.metadata.deletion_timestamp.is_none());
            let fault = alive
                .find(|pod| eviction::would_be_killed(pod))
                .map(|pod| format!("pod {} runs on it", eviction::name(pod)));
            if let Some(fault) =
                fault.or((!is_cordoned(&node)).then(|| "it is not cordoned".to_owned()))
            {
                return Err(StepError::refused(format!("{} is not drained: {fault}", self.name))
                    .help("run `kube/drain` first"));
            }
        }
        if self.slot.is_master() {
            self.guard_quorum().await?;
        }
        fence(self.context).await
    }

    pub async fn guard_quorum(&self) -> Result<(), StepError> {
        let kube = Connection::kube(self.context).await?.without_retries();
        let count = Connection::api_model(self.context)?.masters;
        let masters: Vec<String> =
            (0..count).map(|index| Slot::new(MASTER, &self.slot.suffix, index).name()).collect();
        let look = || async {
            let vms = self.arm.list_vms().await?;
            let mut members = look_at_masters(&kube, &masters, Ports::default()).await?;
            for other in members.iter_mut().filter(|member| member.name != self.name) {
                let vm = vms.iter().find(|vm| vm.name.eq_ignore_ascii_case(&other.name));
                let is_away = vm.is_none_or(|vm| vm.provisioning == Provisioning::Deleting);
                if is_away
                    || !other.is_healthy()
                        && rebuild_under_way(&other.name, vm, &self.disks).is_some()
                {
                    return Ok(Check::Waiting(format!(
                        "{} to be back, since masters go one at a time",
                        other.name
                    )));
                }
            }
            Ok(objection_to_sparing(&members, &self.name)
                .map_or(Check::Done(()), |why| Check::Waiting(format!("quorum: {why}"))))
        };
        self.context.wait_until(GUARD_PATIENCE, Duration::from_secs(5), look).await.map_err(
            |error| {
                let refusal = error
                    .context(format!("{} cannot be taken down", self.name))
                    .with_kind(ErrorKind::Refused);
                refusal.help("repair the other masters, then run the same command again")
            },
        )
    }

    pub fn record(&self, vm: &Vm, fate: Fate) -> Record {
        Record {
            vm: self.name.clone(),
            vm_id: identity(vm, &self.disks),
            deleted_id: vm.vm_id.clone(),
            version: tagged_version(&vm.tags),
            target: None,
            size: vm.size.clone(),
            run: self.context.run_name(),
            fate,
        }
    }

    /// Writes the records, then deletes the VM and nothing else. The caller has passed [`Site::guard`], or has evidence of its own.
    pub async fn delete(&self, vm: &Vm, record: Record) -> Result<(), StepError> {
        if let Some(etcd_disk) = self.etcd_disk() {
            let version = record.version.as_ref().map(ToString::to_string).unwrap_or_default();
            let tags = [
                (record::VM, self.name.clone()),
                (record::OS_DISK, vm.os_disk.name.clone()),
                (record::VERSION, version),
            ];
            self.add_tags(&etcd_disk, tags.map(|(key, value)| (key.to_owned(), value)).into())
                .await?;
        }
        if let Some(os_disk) = &vm.os_disk.id {
            self.add_tags(os_disk, record.tags()).await?;
        }
        Ok(self.arm.delete_vm(&self.name, DELETE_LIMIT).await?)
    }

    /// An ephemeral OS disk is no resource, so there is nothing to tag.
    pub async fn add_tags(&self, id: &ResourceId, tags: Tags) -> Result<(), StepError> {
        let Some(disk) = self.disk(id) else { return Ok(()) };
        let mut all = disk.tags.clone();
        all.extend(tags);
        if all != disk.tags {
            self.arm.tag_disk(id, &all).await?;
        }
        Ok(())
    }

    /// Deletes the kept OS disks that `chosen` picks. A data disk never carries a record, so is never among them.
    pub async fn delete_kept_disks(
        &self,
        chosen: impl Fn(&Record) -> bool,
    ) -> Result<(), StepError> {
        let ids: Vec<&ResourceId> = self
            .kept_disks()
            .filter(|(_, record)| chosen(record))
            .map(|(disk, _)| &disk.id)
            .collect();
        for id in ids {
            self.arm.delete_disk(id, DELETE_LIMIT).await?;
        }
        Ok(())
    }
}

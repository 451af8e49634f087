//! One VM's place in Azure, and the only code that deletes a VM. The guards are here, where no workflow can drop them.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::control_plane::quorum::Member;
use replank_kubernetes::control_plane::watch::wait_for_quorum_unless;

use super::drained::{guard_drained, guard_still_drained};
use super::own_tags::Replaced;
use crate::azure::{Arm, Disk, Nic, Provisioning, ResourceId, Vm};
use crate::disks::blob_tags::blobs_on;
use crate::inventory::record;
use crate::inventory::record::{
    DeletionReason, Record, identity, rebuild_under_way, records, tag, tagged_version,
};
use crate::names::{Slot, disk_owner, is_suffix_tag, master_names, master_suffixes};
use crate::templates::Templates;
use crate::{ApiModel, Azure};

pub(crate) const DELETE_LIMIT: Duration = Duration::from_secs(60 * 60);

/// What Azure has under one VM's name.
pub(crate) struct GuardedVm<'a> {
    pub context: &'a Context,
    pub arm: Arm,
    pub slot: Slot,
    pub name: String,
    pub vm: Option<Vm>,
    /// The managed disks that are its own by name, tag or attachment; for a control-plane node, the other control-plane nodes' too.
    /// Where the pool has unmanaged ones, those that have tags.
    pub disks: Vec<Disk>,
    /// The worker of another name whose place a new VM here takes.
    pub replaced: Option<Replaced>,
}

impl<'a> GuardedVm<'a> {
    pub async fn look(context: &'a Context, slot: Slot) -> Result<Self, StepError> {
        let (arm, name) = (Azure::arm(context).await?, slot.name());
        let vm = arm.get_vm(&name).await?;
        let unmanaged = match vm.as_ref().filter(|vm| vm.os_disk.id.is_some()) {
            Some(vm) => vm.os_disk.is_blob(),
            None => ApiModel::of(context)?.has_unmanaged_disks(&slot.pool),
        };
        let disks = match unmanaged {
            true => arm.list_nics().await?.iter().flat_map(blobs_on).collect(),
            false => {
                let attached = Vec::from_iter(
                    vm.iter()
                        .flat_map(|vm| vm.data_disks.iter().chain([&vm.os_disk]))
                        .flat_map(|disk| &disk.id),
                );
                let is_its =
                    |owner: Option<&str>| owner.is_some_and(|it| it.eq_ignore_ascii_case(&name));
                let matters = |disk: &&Disk| {
                    let tagged = tag(&disk.tags, record::VM);
                    is_its(tagged)
                        || is_its(disk_owner(&disk.name))
                        || attached.iter().any(|id| id.name().eq_ignore_ascii_case(&disk.name))
                        || slot.is_master()
                            && tagged.and_then(Slot::parse).is_some_and(|it| it.is_master())
                };
                arm.list_disks().await?.iter().filter(matters).cloned().collect()
            }
        };
        Ok(Self { context, arm, slot, name, vm, disks, replaced: None })
    }

    pub async fn look_again(&mut self) -> Result<(), StepError> {
        let now = Self::look(self.context, self.slot.clone()).await?;
        (self.vm, self.disks) = (now.vm, now.disks);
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
        let boots_from = |disk: &Disk| self.vm.as_ref().is_some_and(|vm| vm.boots_from(disk));
        records(&self.disks, &self.name).filter(move |(disk, _)| !boots_from(disk))
    }

    pub fn disk(&self, id: &ResourceId) -> Option<&Disk> {
        self.disks.iter().find(|disk| disk.id == *id)
    }

    pub async fn nic(&self) -> Result<Option<Nic>, StepError> {
        Ok(self.arm.get_nic(&self.arm.nic_id(&self.slot.nic())).await?)
    }

    /// Refuses unless the cluster can lose `vm` now.
    pub async fn guard(&self, vm: &Vm) -> Result<(), StepError> {
        let suffix = tag(&vm.tags, "resourceNameSuffix").filter(|_| self.slot.is_windows());
        if suffix.is_some_and(|it| !is_suffix_tag(it, &self.slot.suffix)) {
            return Err(StepError::refused(format!(
                "{} is tagged as another cluster's",
                self.name
            )));
        }
        if vm.provisioning == Provisioning::Deleting {
            return Ok(());
        }
        guard_drained(self.context, &self.name, vm, self.has_own_disks()?).await?;
        if self.slot.is_master() {
            self.guard_quorum().await?;
        }
        Ok(())
    }

    async fn guard_quorum(&self) -> Result<(), StepError> {
        let kube = Kube::of(self.context).await?.without_retries();
        let masters = master_names(&self.slot.suffix, ApiModel::of(self.context)?.masters);
        let another_is_away = async |members: Vec<Member>| {
            let vms = self.arm.list_vms().await?;
            let is_away = |other: &&Member| {
                let vm = vms.iter().find(|vm| vm.name.eq_ignore_ascii_case(&other.name));
                vm.is_none_or(|vm| vm.provisioning == Provisioning::Deleting)
                    || !other.is_healthy()
                        && rebuild_under_way(&other.name, vm, &self.disks).is_some()
            };
            let away = members.iter().filter(|it| it.name != self.name).find(is_away);
            Ok(away.map(|it| {
                format!("{} to be back, since control-plane nodes go one at a time", it.name)
            }))
        };
        wait_for_quorum_unless(&kube, &self.name, Some(&masters), another_is_away).await
    }

    pub fn record(&self, vm: &Vm, reason: DeletionReason) -> Record {
        Record {
            vm: self.name.clone(),
            vm_id: identity(vm, &self.disks),
            deleted_id: vm.vm_id.clone(),
            version: tagged_version(&vm.tags),
            target: None,
            size: vm.size.clone(),
            run: self.context.run_name(),
            principal: vm.principal.clone(),
            reason,
        }
    }

    /// Writes the records, then deletes the VM and nothing else. The caller has passed [`Site::guard`], or has evidence of its own.
    pub async fn delete(&self, vm: &Vm, record: Record) -> Result<(), StepError> {
        self.tag_data_disks(vm, &record).await?;
        if let Some(os_disk) = &vm.os_disk.id {
            self.tag_os_disk(os_disk, &record, vm).await?;
        }
        if !self.slot.is_master() {
            guard_still_drained(self.context, &self.name, vm).await?;
        }
        self.arm.delete_vm(&self.name, DELETE_LIMIT).await?;
        // An ephemeral OS disk leaves no record to come back to.
        match vm.principal.as_deref().filter(|_| vm.os_disk.ephemeral) {
            Some(principal) => self.revoke_roles(principal).await,
            None => Ok(()),
        }
    }
}

/// The slot that `name` stands for, if it is one of this cluster's.
pub(crate) fn slot_of(
    context: &Context,
    templates: &Templates,
    name: &str,
) -> Result<Slot, StepError> {
    let pools = ApiModel::of(context)?.pools;
    Slot::parse_windows(name, &templates.name_suffix, &pools)
        .map_or_else(|| templates.slot(name), Ok)
}

/// The slot that `name` stands for, if it has the suffix of this cluster's control-plane nodes.
pub(crate) async fn own_slot(context: &Context, name: &str) -> Result<Slot, StepError> {
    let known = &Azure::of(context)?.master_names;
    let mut names = known.get().cloned().unwrap_or_default();
    if names.is_empty() {
        let selector = [("labelSelector", "kubernetes.azure.com/role!=agent")];
        names = Kube::of(context)
            .await?
            .list::<Node>(None, &selector)
            .await?
            .iter()
            .map(Node::name_any)
            .collect();
    }
    let suffixes = master_suffixes(names.iter().map(String::as_str));
    if !suffixes.is_empty() {
        known.set(names.clone()).ok();
    }
    let slot = Slot::parse(name).filter(|slot| suffixes.contains(&slot.suffix));
    let pools = ApiModel::of(context)?.pools;
    let windows = || suffixes.iter().find_map(|suffix| Slot::parse_windows(name, suffix, &pools));
    slot.or_else(windows).ok_or_else(|| {
        StepError::refused(format!(
            "`{name}` is not the name of a control-plane node or a worker of this cluster"
        ))
    })
}

//! What replank writes into Azure tags, so that a run without the journal can finish the job.
//!
//! A VM's OS disk gets a [`Record`] before the VM is deleted, and is deleted last. So for as long
//! as anything is left to do, the record is there to say so.

use replank_engine::Version;

use crate::azure::{Disk, Tags, Vm};

/// On an OS disk, an etcd disk or a snapshot: the name of its VM.
pub(crate) const VM: &str = "replank-vm";
/// On an etcd disk: the name of the OS disk that last went with it.
pub(crate) const OS_DISK: &str = "replank-os-disk";
/// On an OS disk or an etcd disk: the version that its VM was tagged with. On a snapshot: the upgrade's target.
pub(crate) const VERSION: &str = "replank-version";
/// On a snapshot: when it was taken.
pub(crate) const TAKEN: &str = "replank-taken";
/// On a new VM and its NIC: the name of the VM that it replaces.
pub(crate) const REPLACES: &str = "replank-replaces";
/// On a new VM and its NIC: the `vmId` of the VM that it replaces.
pub(crate) const REPLACES_ID: &str = "replank-replaces-id";
/// On a VM that was built to bring an old one back: what that one was known by.
pub(crate) const RESTORES_ID: &str = "replank-restores-id";
/// On a worker's own data disk: its LUN.
pub(crate) const LUN: &str = "replank-lun";
/// On a scale set: the digest of the templates that its model is from.
pub(crate) const TEMPLATES: &str = "replank-templates";
/// On an OS disk or a worker's own data disk: what its VM is known by.
pub(crate) const VM_ID: &str = "replank-vm-id";
/// On an OS disk: the run that deleted its VM. On a VM: the run that brought it back.
pub(crate) const RUN: &str = "replank-run";
// On an OS disk: the other fields of its VM's `Record`.
const DELETED_ID: &str = "replank-deleted-id";
const FATE: &str = "replank-fate";
const PRINCIPAL: &str = "replank-principal";
const SIZE: &str = "replank-vm-size";
const TARGET: &str = "replank-target";

/// Why the VM was deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeletionReason {
    /// For good: its NIC and OS disk go too.
    Deleted,
    /// To be built again under its name. The OS disk holds the record until the new VM is healthy.
    Recreated,
    /// It was a failed attempt at a new VM, or its successor in place is healthy. Only its OS disk goes.
    Discarded,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Record {
    pub vm: String,
    /// What the VM is known by. See [`identity`].
    pub vm_id: String,
    /// The `vmId` that it had, which differs once it has been restored.
    pub deleted_id: String,
    pub version: Option<Version>,
    /// The version that it is to be built again at.
    pub target: Option<Version>,
    pub size: String,
    /// The run that deleted it.
    pub run: String,
    pub reason: DeletionReason,
    /// Of its system-assigned identity, whose roles outlive it.
    pub principal: Option<String>,
}

/// Azure matches tag names in any letter case.
pub(crate) fn tag<'a>(tags: &'a Tags, name: &str) -> Option<&'a str> {
    tags.iter()
        .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
        .map(|(_, value)| value.as_str())
}

/// The version in aks-engine's `orchestrator` tag.
pub(crate) fn tagged_version(tags: &Tags) -> Option<Version> {
    tag(tags, "orchestrator")?.split_once(':')?.1.parse().ok()
}

impl Record {
    pub fn read(tags: &Tags) -> Option<Self> {
        let reason =
            [DeletionReason::Deleted, DeletionReason::Recreated, DeletionReason::Discarded]
                .into_iter()
                .find(|it| tag(tags, FATE) == Some(it.word()))?;
        Some(Self {
            vm: tag(tags, VM)?.to_owned(),
            vm_id: tag(tags, VM_ID)?.to_owned(),
            version: tag(tags, VERSION).and_then(|version| version.parse().ok()),
            deleted_id: tag(tags, DELETED_ID)?.to_owned(),
            target: tag(tags, TARGET).and_then(|version| version.parse().ok()),
            run: tag(tags, RUN).unwrap_or_default().to_owned(),
            size: tag(tags, SIZE).unwrap_or_default().to_owned(),
            principal: tag(tags, PRINCIPAL).map(str::to_owned),
            reason,
        })
    }

    pub fn tags(&self) -> Tags {
        let [version, target] = [&self.version, &self.target]
            .map(|it| it.as_ref().map(Version::to_string).unwrap_or_default());
        let tags = [
            (VM, self.vm.as_str()),
            (VM_ID, &self.vm_id),
            (DELETED_ID, &self.deleted_id),
            (VERSION, &version),
            (TARGET, &target),
            (SIZE, &self.size),
            (RUN, &self.run),
            (FATE, self.reason.word()),
        ];
        let principal = self.principal.as_deref().map(|it| (PRINCIPAL, it));
        tags.into_iter()
            .chain(principal)
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }
}

impl DeletionReason {
    fn word(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Recreated => "recreated",
            Self::Discarded => "discarded",
        }
    }
}

/// The disks that carry a record of the VM called `name`.
pub(crate) fn records<'a>(
    disks: &'a [Disk],
    name: &'a str,
) -> impl Iterator<Item = (&'a Disk, Record)> {
    disks.iter().filter_map(move |disk| {
        Some((disk, Record::read(&disk.tags).filter(|it| it.vm.eq_ignore_ascii_case(name))?))
    })
}

/// The record on the OS disk that a VM boots from.
pub(crate) fn own_record(vm: &Vm, disks: &[Disk]) -> Option<Record> {
    let own = records(disks, &vm.name).find(|(disk, _)| vm.boots_from(disk));
    own.map(|(_, record)| record)
}

/// What a VM is known by: its `vmId`, or, once it has been brought back, the one that it had before.
pub(crate) fn identity(vm: &Vm, disks: &[Disk]) -> String {
    let restores = tag(&vm.tags, RESTORES_ID).map(str::to_owned);
    restores.or_else(|| Some(own_record(vm, disks)?.vm_id)).unwrap_or_else(|| vm.vm_id.clone())
}

/// Whether the VM was made to bring an old one back, and has not been seen to serve. The old record goes once it has.
pub(crate) fn is_unproven_restoration(vm: &Vm, disks: &[Disk]) -> bool {
    let is_earlier =
        |it: &Record| it.reason == DeletionReason::Recreated && it.deleted_id != vm.vm_id;
    identity(vm, disks) != vm.vm_id && records(disks, &vm.name).any(|(_, it)| is_earlier(&it))
}

/// The kept OS disk of a VM that is being built again: the old VM is gone, and the job is not finished.
pub(crate) fn rebuild_under_way<'a>(
    name: &'a str,
    vm: Option<&Vm>,
    disks: &'a [Disk],
) -> Option<(&'a Disk, Record)> {
    let in_use = |disk: &Disk| vm.is_some_and(|vm| vm.boots_from(disk));
    records(disks, name)
        .find(|(disk, record)| record.reason == DeletionReason::Recreated && !in_use(disk))
}

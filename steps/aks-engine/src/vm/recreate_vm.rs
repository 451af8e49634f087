//! `aks-engine/recreate-vm`.

use std::time::Duration;

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};
use replank_kubernetes::drain::step::drain;
use replank_kubernetes::guards::finished::guard_finished;
use replank_kubernetes::guards::sparing::control_plane_turn;

use super::build::{default_deployment_timeout, drain_options, successor_tags};
use super::create_vm::Outputs;
use super::guarded::{GuardedVm, slot_of};
use super::health::HealthCriteria;
use crate::azure::{Provisioning, Vm};
use crate::inventory::NO_VM;
use crate::inventory::record::{DeletionReason, RUN, Record, tag};
use crate::restore::restore_vm;
use crate::restore::restore_vm::RestoreVm;
use crate::templates::Templates;
use crate::{ApiModel, Azure};

/// Deletes a drained VM and builds it again under its name. It gets its own data disks back, such as a control-plane node's etcd disk.
///
/// Before the old VM is deleted, Azure validates the new one, and one from the old version's templates as the way back.
/// Control-plane nodes go one at a time, and a healthy one only while the rest are healthy. If the enclosing block fails before
/// `aks-engine/discard-old-disks`, `aks-engine/restore-vm` runs. A VM that is already gone is only built.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The VM.
    name: String,
    /// The `vmId` of the VM to replace.
    vm_id: String,
    /// Whether to snapshot a control-plane node's etcd disk while it is detached.
    #[serde(default = "crate::yes")]
    etcd_snapshot: bool,
    /// How long the deployment may take.
    #[serde(default = "default_deployment_timeout")]
    timeout: TimeSpan,
    /// How long a new VM that an earlier attempt left may take to be healthy, before it is built again.
    #[serde(default = "default_boot_timeout")]
    boot_timeout: TimeSpan,
    /// Take it as ill health if a lone control-plane node does not answer at all.
    #[serde(default)]
    silent_master_is_broken: bool,
    /// Whether to refuse unless the old VM could be built again.
    #[serde(default = "crate::yes")]
    way_back: bool,
}

fn default_boot_timeout() -> TimeSpan {
    TimeSpan::minutes(20)
}

pub(super) struct RecreateVm;

impl Step for RecreateVm {
    const NAME: &'static str = "aks-engine/recreate-vm";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs {
            templates,
            name,
            vm_id,
            etcd_snapshot,
            timeout,
            boot_timeout,
            silent_master_is_broken,
            way_back,
        } = inputs;
        // The guard before the deletion needs the API. What follows may be what brings it back.
        Azure::allow_changes_without_api(context)?;
        let (generated, slot) = (templates.open(context)?, slot_of(context, &templates, &name)?);
        let _turn = if slot.is_master() { Some(control_plane_turn(context).await?) } else { None };
        let mut guarded = GuardedVm::look(context, slot).await?;
        let failed = guarded.settle_deployment(timeout).await?;
        if guarded.vm_known_as(&vm_id).is_some() {
            guarded.settle_restoration(&templates, failed, silent_master_is_broken).await?;
        }
        let (tags, etcd_disk) = (successor_tags(&guarded.name, &vm_id), guarded.etcd_disk());
        let data_disks = guarded.own_disks()?;
        let restore = restore_vm::Inputs {
            templates: templates.clone(),
            name: guarded.name.clone(),
            vm_id: vm_id.clone(),
            silent_master_is_broken,
        };

        if let Some(old) = guarded.vm_known_as(&vm_id) {
            if old.os_disk.ephemeral {
                let refusal = StepError::refused(format!(
                    "{name} has an ephemeral OS disk, on which no record of the rebuild could be kept"
                ));
                return Err(refusal.help("replace workers like it with a --max-surge above 0"));
            }
            guarded.validate(&generated, &tags).await?;
            if way_back && old.provisioning != Provisioning::Deleting {
                guarded.guard_way_back(&templates, old).await?;
            }
            drain_if_just_restored(&guarded, old).await?;
            if old.provisioning != Provisioning::Deleting {
                guard_finished(context, Some(&guarded.name)).await?;
            }
            guarded.guard(old).await?;
            context.commit()?;
            context.undo::<RestoreVm>(&restore)?;
            guarded
                .delete(
                    old,
                    Record {
                        target: Some(templates.version.clone()),
                        ..guarded.record(old, DeletionReason::Recreated)
                    },
                )
                .await?;
            guarded.look_again().await?;
        } else if let Some(new) = guarded.successor_of(&vm_id).cloned() {
            context.undo::<RestoreVm>(&restore)?;
            let criteria = HealthCriteria {
                target: &templates.version,
                start_up: boot_timeout.0,
                healthy_for: Duration::ZERO,
                silence_counts: silent_master_is_broken,
            };
            // Without evidence against it, it stands, and the steps that wait for it have the word.
            if GuardedVm::is_well_built(&new, &generated, failed)
                && !matches!(guarded.evidence(criteria).await, Ok(Some(_)))
            {
                guarded.finish_build(&generated).await?;
                guarded.inherit_roles_in_place().await?;
                return Ok(Outputs { vm_id: new.vm_id });
            }
            guarded.validate(&generated, &tags).await?;
            guarded.remove_failed(&new, &templates.version).await?;
        } else if guarded.vm.is_some() {
            return Err(guarded.occupied());
        } else {
            adopt_old_os_disk(&mut guarded, &vm_id).await?;
            context.undo::<RestoreVm>(&restore)?;
            guarded.validate(&generated, &tags).await?;
        }

        if let Some(etcd_disk) = etcd_disk.as_ref().filter(|_| etcd_snapshot) {
            guarded.take_snapshot(etcd_disk, &templates.version).await?;
        }
        guarded.deploy(&generated, &tags, &data_disks, timeout).await?;
        guarded.inherit_roles_in_place().await?;
        Ok(Outputs { vm_id: guarded.built()? })
    }
}

/// A restoration that was pending runs after the workflow's drain, and leaves the node in service.
async fn drain_if_just_restored(guarded: &GuardedVm<'_>, vm: &Vm) -> Result<(), StepError> {
    if tag(&vm.tags, RUN) == Some(&guarded.context.run_name()) {
        drain(guarded.context, &guarded.name, &drain_options()).await?;
    }
    Ok(())
}

/// aks-engine, killed just after it deleted a control-plane node, leaves an OS disk without a record. Given one,
/// the rebuild has a way back, and the disk is cleared away like any other.
async fn adopt_old_os_disk(guarded: &mut GuardedVm<'_>, vm_id: &str) -> Result<(), StepError> {
    let etcd_disk = guarded.etcd_disk();
    let mut orphans = guarded.disks.iter().filter(|disk| {
        let is_os_disk =
            guarded.slot.names_disk(&disk.name) && disk.name.to_lowercase().contains("_osdisk_");
        is_os_disk
            && disk.managed_by.is_none()
            && Some(&disk.id) != etcd_disk.as_ref()
            && Record::read(&disk.tags).is_none()
    });
    let (Some(disk), None, NO_VM) = (orphans.next(), orphans.next(), vm_id) else { return Ok(()) };
    let record = Record {
        vm: guarded.name.clone(),
        vm_id: vm_id.to_owned(),
        deleted_id: vm_id.to_owned(),
        version: Some(ApiModel::of(guarded.context)?.version().clone()),
        target: None,
        size: String::new(),
        run: guarded.context.run_name(),
        reason: DeletionReason::Recreated,
        principal: None,
    };
    guarded.add_tags(&disk.id, record.tags()).await?;
    guarded.look_again().await
}

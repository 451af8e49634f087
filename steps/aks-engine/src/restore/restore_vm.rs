//! `aks-engine/restore-vm`.

use std::time::Duration;

use replank_engine::{Context, Effect, ErrorKind, Step, StepError, TimeSpan};
use replank_kubernetes::guards::sparing::control_plane_turn;

use super::way_back::{cannot_tell, old_templates};
use crate::Azure;
use crate::azure::{Provisioning, Tags};
use crate::inventory::record;
use crate::inventory::record::{DeletionReason, Record, tag};
use crate::templates::{Generated, Templates};
use crate::vm::build::default_deployment_timeout;
use crate::vm::guarded::{DELETE_LIMIT, GuardedVm, slot_of};
use crate::vm::health::HealthCriteria;

const START_UP: Duration = Duration::from_secs(60);
const HEALTHY_FOR: Duration = Duration::from_secs(60);

/// Builds the VM that `aks-engine/recreate-vm` deleted again from its old version's templates, if the new one is not healthy.
///
/// It needs evidence: a new VM that cannot be asked is left as it is, since our own link may be what failed.
/// A control-plane node gets its live etcd disk, never the snapshot, and is not brought back once etcd's version has moved on.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    pub templates: Templates,
    /// The VM.
    pub name: String,
    /// The `vmId` of the VM that was deleted.
    pub vm_id: String,
    /// Take it as ill health if a lone control-plane node does not answer at all.
    #[serde(default)]
    pub silent_master_is_broken: bool,
}

pub(crate) struct RestoreVm;

impl Step for RestoreVm {
    const NAME: &'static str = "aks-engine/restore-vm";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(240));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        Azure::allow_changes_without_api(context)?;
        let slot = slot_of(context, &inputs.templates, &inputs.name)?;
        let _turn = if slot.is_master() { Some(control_plane_turn(context).await?) } else { None };
        let mut guarded = GuardedVm::look(context, slot).await?;
        // What cannot succeed must not stay pending, where it would keep the next run from building the new VM.
        restore(&mut guarded, inputs).await.map_err(|error| match error.kind {
            ErrorKind::Final | ErrorKind::Refused => context.give_up(error),
            _ => error,
        })
    }
}

async fn restore(guarded: &mut GuardedVm<'_>, inputs: Inputs) -> Result<(), StepError> {
    let Inputs { templates, name, vm_id, silent_master_is_broken } = inputs;
    let context = guarded.context;
    let failed = guarded.settle_deployment(default_deployment_timeout()).await?;
    if let Some(old) =
        guarded.vm_known_as(&vm_id).filter(|vm| vm.provisioning == Provisioning::Deleting)
    {
        guarded.arm.delete_vm(&old.name, DELETE_LIMIT).await?;
        guarded.look_again().await?;
    }
    guarded.settle_restoration(&templates, failed, silent_master_is_broken).await?;
    let Some(record) = guarded.rebuild_record().filter(|record| record.vm_id == vm_id) else {
        return guarded
            .delete_kept_disks(|record| record.reason == DeletionReason::Discarded)
            .await;
    };
    // The folder may have changed since it was checked, and that must not keep the machine down.
    let new = Generated::read(context, &templates.dir, &templates.version)?;
    let attempt = guarded.vm.clone();
    let mut why = "it has no VM".to_owned();
    if let Some(vm) = &attempt {
        guarded.successor_of(&vm_id).ok_or_else(|| guarded.occupied())?;
        let criteria = HealthCriteria {
            target: &templates.version,
            start_up: START_UP,
            healthy_for: HEALTHY_FOR,
            silence_counts: silent_master_is_broken,
        };
        let evidence = match GuardedVm::is_well_built(vm, &new, failed) {
            true => guarded
                .evidence(criteria)
                .await
                .map_err(|error| context.give_up(cannot_tell(&name, error)))?,
            false => Some("its deployment failed".to_owned()),
        };
        let Some(evidence) = evidence else {
            context.log(format!("the new {name} is healthy, so it stays"));
            return Ok(());
        };
        why = evidence;
    }
    let not_back = |error: StepError| error.context(format!("the old {name} is not restored"));
    let old = old_templates(context, &templates, record.version.as_ref()).map_err(not_back)?;
    refuse_if_etcd_has_moved_on(guarded, &old, &new, &record).await.map_err(not_back)?;
    context.warn(format!("bringing back {name} at {}: {why}", old.model.version()));
    if let Some(vm) = &attempt {
        let deployment = guarded.deployment(&old, &Tags::new(), &guarded.own_disks()?).await?;
        guarded.arm.validate(&guarded.slot.deployment(), &deployment).await?;
        guarded.discard_attempt(vm).await?;
    }
    guarded.bring_back(&old, &record).await.map_err(|error| match error.help {
        Some(_) => not_back(error),
        None => not_back(error).help("run the same command again, which builds the new VM"),
    })
}

async fn refuse_if_etcd_has_moved_on(
    guarded: &GuardedVm<'_>,
    old: &Generated,
    new: &Generated,
    record: &Record,
) -> Result<(), StepError> {
    let last_os_disk =
        guarded.etcd_disk().and_then(|id| tag(&guarded.disk(&id)?.tags, record::OS_DISK));
    let is_of_the_old_vm = |name: &str| {
        guarded
            .kept_disks()
            .any(|(disk, it)| it == *record && disk.id.name().eq_ignore_ascii_case(name))
    };
    let untouched = guarded.vm.is_none() && last_os_disk.is_some_and(is_of_the_old_vm);
    if untouched || !guarded.etcd_has_moved_on(old, new).await? {
        return Ok(());
    }
    let snapshot = guarded.snapshot_name(record, new.model.version());
    let version = old.model.etcd_version().map(|it| it.to_string()).unwrap_or_default();
    Err(StepError::failed(format!("etcd may have moved on from {version}")).help(format!(
        "correct the templates and run the same command again; unless snapshots were off, etcd's earlier data is in {snapshot}"
    )))
}

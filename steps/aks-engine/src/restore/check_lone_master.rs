//! `aks-engine/check-lone-master`.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use replank_engine::host::Deadline;
use replank_engine::{Check, Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::versions::minors_between;
use tokio::sync::Mutex;

use crate::ApiModel;
use crate::azure::{DeploymentState, Provisioning};
use crate::inventory::NO_VM;
use crate::inventory::record::{
    DeletionReason, REPLACES_ID, Record, is_unproven_restoration, records, tag, tagged_version,
};
use crate::names::{MASTER, Slot};
use crate::templates::Templates;
use crate::vm::guarded::GuardedVm;

/// A live run never leaves a missing or failed control-plane node alone for this long.
const QUIET: Duration = Duration::from_secs(180);
const WATCH_LIMIT: Duration = Duration::from_secs(3 * 3600);
const LOOK_EVERY: Duration = Duration::from_secs(15);

/// Finds out whether an interrupted run left a one-master cluster without its control-plane node, and so without an API.
///
/// No lock can be read without an API. So if another run began the rebuild, this waits until the API
/// is back or nothing has happened in Azure for three minutes.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// Take a control-plane node that the unfinished upgrade has rebuilt for broken, if it does not answer.
    #[serde(default)]
    silent_master_is_broken: bool,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Whether there is one control-plane node, and it has to be rebuilt before anything else.
    down: bool,
    /// Its name.
    name: String,
    /// The `vmId` of the VM that was deleted.
    vm_id: String,
}

pub(super) struct CheckLoneMaster;

impl Step for CheckLoneMaster {
    const NAME: &'static str = "aks-engine/check-lone-master";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { templates, silent_master_is_broken }: Inputs,
    ) -> Result<Outputs, StepError> {
        let slot = Slot::new(MASTER, &templates.name_suffix, 0);
        let deleted = match ApiModel::of(context)?.masters {
            1 => {
                let last_change = Mutex::new(None);
                context
                    .wait_until(WATCH_LIMIT, LOOK_EVERY, || {
                        look(
                            context,
                            &slot,
                            &templates.version,
                            silent_master_is_broken,
                            &last_change,
                        )
                    })
                    .await?
            }
            _ => None,
        };
        context.note_half_done(deleted.as_ref().map(|_| slot.name()));
        Ok(Outputs {
            down: deleted.is_some(),
            vm_id: deleted.unwrap_or_else(|| NO_VM.to_owned()),
            name: slot.name(),
        })
    }
}

type LastChange = Mutex<Option<(Option<(String, Provisioning)>, Deadline)>>;

/// Done with the `vmId` of the deleted VM, if the control-plane node has to be rebuilt.
async fn look(
    context: &Context,
    slot: &Slot,
    target: &Version,
    silence_counts: bool,
    last_change: &LastChange,
) -> Result<Check<Option<String>>, StepError> {
    let guarded = GuardedVm::look(context, slot.clone()).await?;
    let is_going = guarded.vm.as_ref().is_some_and(|vm| vm.provisioning == Provisioning::Deleting);
    let record = records(&guarded.disks, &guarded.name)
        .map(|(_, record)| record)
        .find(|record| record.reason == DeletionReason::Recreated);
    let is_old = record.as_ref().is_none_or(|record| guarded.vm_known_as(&record.vm_id).is_some())
        && !guarded.vm.as_ref().is_some_and(|vm| is_unproven_restoration(vm, &guarded.disks));
    // The apimodel is saved last, so this one has been finished by an upgrade that has not.
    let is_unfinished = ApiModel::of(context)?.version() != target;
    let finished = guarded.vm.as_ref().filter(|vm| {
        is_unfinished && record.is_none() && tagged_version(&vm.tags).as_ref() == Some(target)
    });
    let replaced = finished.and_then(|vm| tag(&vm.tags, REPLACES_ID)).map(str::to_owned);
    // Without its etcd disk, a missing control-plane node is more likely the wrong resource group.
    if guarded.vm.is_some() && is_old && !is_going && replaced.is_none()
        || guarded.etcd_disk().is_none()
    {
        return Ok(Check::Done(None));
    }
    let kube = Kube::of(context).await?.without_retries();
    if guarded.vm.is_some()
        && !is_going
        && kube.api::<Node>(None).list(&ListParams::default().limit(1)).await.is_ok()
    {
        return Ok(Check::Done(None));
    }
    if replaced.is_some() && !is_going && !silence_counts {
        context.warn(format!(
            "the rebuilt {} does not answer; if the link is sound, --set silent_master_is_broken=true builds it again",
            guarded.name
        ));
        return Ok(Check::Done(None));
    }
    refuse_another_version(&guarded, record.as_ref(), target)?;

    if record.as_ref().is_none_or(|record| record.run != context.run_name()) {
        let is_busy = is_going
            || guarded.arm.deployment_state(&slot.deployment()).await?
                == Some(DeploymentState::Running);
        let (seen, mut last_change) = (
            guarded.vm.as_ref().map(|vm| (vm.vm_id.clone(), vm.provisioning)),
            last_change.lock().await,
        );
        last_change.take_if(|(before, _)| is_busy || *before != seen);
        if !last_change.get_or_insert((seen, context.clock().deadline(QUIET))).1.has_passed() {
            return Ok(Check::Waiting(format!(
                "{} to come back, in case the run that deleted it is alive",
                guarded.name
            )));
        }
    }
    let deleted = record.map(|record| record.vm_id).or(replaced);
    Ok(Check::Done(Some(deleted.unwrap_or_else(|| NO_VM.to_owned()))))
}

/// With no API, no hop can be checked. So only the rebuild that was begun may go on, or be taken back before a new VM exists.
fn refuse_another_version(
    guarded: &GuardedVm<'_>,
    record: Option<&Record>,
    target: &Version,
) -> Result<(), StepError> {
    let current = ApiModel::of(guarded.context)?.version().clone();
    let new = guarded
        .vm
        .as_ref()
        .filter(|vm| vm.provisioning != Provisioning::Deleting)
        .filter(|vm| !is_unproven_restoration(vm, &guarded.disks))
        .and_then(|vm| tagged_version(&vm.tags));
    let allowed = match (&new, record) {
        (Some(new), _) => new == target,
        (None, Some(record)) if record.target.is_some() => {
            [&record.target, &record.version].contains(&&Some(target.clone()))
        }
        (None, _) => *target >= current && minors_between(&current, target) <= 1,
    };
    if allowed {
        return Ok(());
    }
    let begun = new.or(record.and_then(|record| record.target.clone())).unwrap_or(current);
    Err(StepError::refused(format!(
        "the only control-plane node, {}, is down, and cannot be brought up at {target}",
        guarded.name
    ))
    .help(format!("run the upgrade to {begun} first")))
}

//! `aks-engine/discard-successor`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, ErrorKind, Step, StepError, TimeSpan};
use replank_kubernetes::Kube;
use replank_kubernetes::drain::step::drain;
use replank_kubernetes::nodes::api::delete_node;

use super::build::{default_deployment_timeout, drain_options};
use super::create_vm::Predecessor;
use super::guarded::{GuardedVm, own_slot};
use crate::azure::Provisioning;
use crate::inventory::record::DeletionReason;

/// Drains and removes a worker that `aks-engine/create-vm` made. If the VM that it replaces is gone, it stays.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The new VM.
    pub name: String,
    /// The VM that it was made to replace.
    pub replaces: Predecessor,
    /// If its drain does not succeed, keep it and warn.
    #[serde(default)]
    pub or_keep: bool,
}

pub(crate) struct DiscardSuccessor;

impl Step for DiscardSuccessor {
    const NAME: &'static str = "aks-engine/discard-successor";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(180));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { name, replaces, or_keep }: Inputs,
    ) -> Result<(), StepError> {
        let old = GuardedVm::look(context, own_slot(context, &replaces.name).await?).await?;
        if old
            .vm_known_as(&replaces.vm_id)
            .is_none_or(|vm| vm.provisioning == Provisioning::Deleting)
        {
            context.log(format!("{} is gone, so {name} stays", replaces.name));
            return Ok(());
        }
        let mut guarded = GuardedVm::look(context, own_slot(context, &name).await?).await?;
        guarded.settle_deployment(default_deployment_timeout()).await?;
        if let Some(vm) = guarded.successor_of(&replaces.vm_id) {
            if let Err(error) = drain(context, &name, &drain_options()).await {
                return keep_or_fail(context, or_keep, &name, error);
            }
            guarded.guard(vm).await?;
            guarded.delete(vm, guarded.record(vm, DeletionReason::Deleted)).await?;
            guarded.look_again().await?;
        }
        let kube = Kube::of(context).await?;
        if let Some(uid) = kube
            .get::<Node>(None, &name)
            .await?
            .and_then(|node| node.uid())
            .filter(|_| guarded.vm.is_none())
        {
            delete_node(&kube, &name, &uid).await?;
        }
        guarded.clear_away().await
    }
}

/// One VM too many does no harm, so it need not stop a run that is to carry on.
pub(crate) fn keep_or_fail(
    context: &Context,
    may_keep: bool,
    successor: &str,
    error: StepError,
) -> Result<(), StepError> {
    if !may_keep || matches!(error.kind, ErrorKind::Locked | ErrorKind::Suspended) {
        return Err(error);
    }
    context.warn(format!("{successor} stays, for the run that replaces the old VM: {error}"));
    Ok(())
}

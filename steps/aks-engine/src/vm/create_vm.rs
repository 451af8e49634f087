//! `aks-engine/create-vm`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};
use replank_kubernetes::Kube;
use replank_kubernetes::guards::finished::guard_finished;
use replank_kubernetes::nodes::api::update_node;
use replank_kubernetes::nodes::marks::Mark;

use super::build::{default_deployment_timeout, successor_tags};
use super::discard_successor;
use super::discard_successor::DiscardSuccessor;
use super::guarded::{GuardedVm, slot_of};
use crate::inventory::record::{REPLACES_ID, tag};
use crate::templates::Templates;
use crate::templates::slice::DataDisks;

/// Makes a new worker, and waits for its deployment. A deployment that is running is joined, and a failed VM is made again.
///
/// With `replaces`, it gets that VM's own tags, and `aks-engine/discard-successor` runs if the enclosing block fails.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The new VM, such as `k8s-web-12345678-3`.
    name: String,
    /// The VM whose place it is going to take.
    replaces: Option<Predecessor>,
    /// How long the deployment may take.
    #[serde(default = "default_deployment_timeout")]
    timeout: TimeSpan,
}

#[derive(Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Predecessor {
    /// Its name.
    pub name: String,
    /// Its `vmId`.
    pub vm_id: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Outputs {
    /// The new VM's `vmId`.
    pub vm_id: String,
}

pub(super) struct CreateVm;

impl Step for CreateVm {
    const NAME: &'static str = "aks-engine/create-vm";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { templates, name, replaces, timeout } = inputs;
        let (generated, slot) = (templates.open(context)?, slot_of(context, &templates, &name)?);
        if slot.is_master() {
            return Err(StepError::refused(format!(
                "{name} is a control-plane node, which needs its etcd disk"
            ))
            .help("use `aks-engine/recreate-vm`"));
        }
        let tags =
            replaces.as_ref().map(|old| successor_tags(&old.name, &old.vm_id)).unwrap_or_default();
        if let Some(replaces) = replaces.clone() {
            let undo = discard_successor::Inputs { name, replaces, or_keep: false };
            context.undo::<DiscardSuccessor>(&undo)?;
        }
        let replaced = async {
            let Some(old) = &replaces else { return Ok(None) };
            let guarded =
                GuardedVm::look(context, slot_of(context, &templates, &old.name)?).await?;
            guarded.as_replaced(&old.vm_id).await
        };
        let (guarded, replaced) = futures::try_join!(GuardedVm::look(context, slot), replaced)?;
        let mut guarded = GuardedVm { replaced, ..guarded };
        let failed = guarded.settle_deployment(timeout).await?;
        if let Some(vm) = guarded.vm.clone() {
            let (made_for, wanted_for) = (tag(&vm.tags, REPLACES_ID), tag(&tags, REPLACES_ID));
            // One that is made for nothing in particular is aks-engine's spare, or this step's own without `replaces`.
            let will_do = GuardedVm::is_well_built(&vm, &generated, failed)
                && (made_for.is_none() || made_for == wanted_for);
            if !will_do && (made_for != wanted_for || made_for.is_none() && !failed) {
                return Err(guarded.occupied());
            } else if !will_do {
                guarded.discard_attempt(&vm).await?;
            }
        }
        if let Some(old) = replaces.as_ref().filter(|_| guarded.vm.is_none()) {
            guard_finished(context, Some(&old.name)).await?;
        }
        match guarded.vm {
            None => guarded.deploy(&generated, &tags, &DataDisks::new(), timeout).await?,
            Some(_) => guarded.finish_build(&generated).await?,
        }
        if let Some(predecessor) =
            guarded.replaced.as_ref().and_then(|old| old.vm.principal.as_ref())
        {
            guarded.inherit_roles(predecessor).await?;
        }
        // The cordon is from the wait for its reboot, or from a failed attempt, whose Node the new kubelet adopts.
        update_node(&Kube::of(context).await?, &guarded.name, |node| Mark::Cordoned.remove(node))
            .await?;
        Ok(Outputs { vm_id: guarded.built()? })
    }
}

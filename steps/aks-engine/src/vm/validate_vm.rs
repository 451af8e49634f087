//! `aks-engine/validate-vm`.

use replank_engine::{Context, Effect, Step, StepError};

use super::deployable::{Answer, insist};
use super::guarded::{GuardedVm, slot_of};
use crate::azure::Tags;
use crate::scale_set::guarded::GuardedScaleSet;
use crate::templates::{Generated, Templates};

/// Refuses unless one VM can be made. It changes nothing.
///
/// Azure validates the VM's slice of the template; the region must have its image, its size and the
/// cores; the nodes' service principal must be able to sign in; and etcd may move one minor version up at most.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The VM to make or to rebuild, such as `k8s-web-12345678-3`, or the scale set to add instances to.
    name: String,
    /// How many VMs like it the quota of cores must have room for. Without it, this one unless it exists.
    extra_vms: Option<u32>,
}

pub(super) struct ValidateVm;

impl Step for ValidateVm {
    const NAME: &'static str = "aks-engine/validate-vm";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { templates, name, extra_vms }: Inputs,
    ) -> Result<(), StepError> {
        let answers =
            inspect_vm(context, &templates, &*templates.open(context)?, &name, extra_vms).await?;
        insist(context, &name, answers)
    }
}

/// Every check of whether this VM, or an instance of this scale set, can be made.
pub(crate) async fn inspect_vm(
    context: &Context,
    templates: &Templates,
    generated: &Generated,
    name: &str,
    extra_vms: Option<u32>,
) -> Result<Vec<Answer>, StepError> {
    Ok(match slot_of(context, templates, name) {
        Ok(slot) => {
            GuardedVm::look(context, slot).await?.inspect(generated, &Tags::new(), extra_vms).await
        }
        Err(error) => {
            let guarded = GuardedScaleSet::named(context, templates, name).await?.ok_or(error)?;
            guarded.inspect(generated, extra_vms.unwrap_or_default()).await
        }
    })
}

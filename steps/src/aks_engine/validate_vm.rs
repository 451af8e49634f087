//! `aks-engine/validate-vm`.

use replank_engine::{Context, Effect, Step, StepError};

use super::fleet::FleetSite;
use super::preflight::{Waiver, preflight};
use super::site::{Site, slot_of};
use super::templates::Templates;
use crate::clients::arm::Tags;

/// Refuses unless one VM can be made. It changes nothing.
///
/// Azure validates the VM's slice of the template; the region must have its image, its size and the
/// cores; the nodes' service principal must be able to sign in; and etcd may move one minor version up at most.
/// The templates must have no flag that their version has dropped, and every flag of the running API servers.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The VM to make or to rebuild, such as `k8s-web-12345678-3`, or the scale set to add instances to.
    name: String,
    /// How many VMs like it the quota of cores must have room for. Without it, this one unless it exists.
    extra_vms: Option<u32>,
    /// Checks to pass over: `removed_flags` or `unconfigured_flags`.
    #[serde(default)]
    waive: Vec<Waiver>,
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
        Inputs { templates, name, extra_vms, waive }: Inputs,
    ) -> Result<(), StepError> {
        let generated = templates.open(context)?;
        match slot_of(context, &templates, &name) {
            Ok(slot) => {
                preflight(context, &generated, &slot.pool, &waive).await?;
                Site::look(context, slot).await?.validate(&generated, &Tags::new(), extra_vms).await
            }
            Err(error) => {
                let site = FleetSite::named(context, &templates, &name).await?.ok_or(error)?;
                preflight(context, &generated, &site.pool, &waive).await?;
                site.validate(&generated, extra_vms.unwrap_or_default()).await
            }
        }
    }
}

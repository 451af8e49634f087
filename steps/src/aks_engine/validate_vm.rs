//! `aks-engine/validate-vm`.

use replank_engine::{Context, Effect, Step, StepError};

use super::site::Site;
use super::templates::Templates;
use crate::clients::arm::Tags;

/// Has Azure check one VM's slice of the template, and refuses if it is rejected. It changes nothing.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The VM to make or to rebuild, such as `k8s-web-12345678-3`.
    name: String,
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
        Inputs { templates, name }: Inputs,
    ) -> Result<(), StepError> {
        let generated = templates.open(context)?;
        Site::look(context, templates.slot(&name)?).await?.validate(&generated, &Tags::new()).await
    }
}

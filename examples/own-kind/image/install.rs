//! `image/install`.

use k8s_openapi::api::core::v1::Node;
use replank::engine::{Context, Effect, Step, StepError, Version};
use replank::steps::kubernetes::Kube;
use replank::steps::kubernetes::drain::guards::guard_drained;
use replank::steps::kubernetes::guards::sparing::guard_sparing;
use replank::steps::kubernetes::ssh::Remote;

/// The host's client for this step: the program on the nodes.
pub struct Installer(pub String);

/// Overwrites a drained node's system with the image of a version, which it runs from its next boot.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Inputs {
    /// The node.
    node: String,
    /// The Kubernetes version.
    version: Version,
}

pub struct Install;

impl Step for Install {
    const NAME: &'static str = "image/install";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Installer(program) = (context.host().client())
            .ok_or_else(|| StepError::refused("this cluster does not boot from images"))?;
        let node = Kube::of(context).await?.get::<Node>(None, &inputs.node).await?;
        let node = node.ok_or_else(|| StepError::refused(format!("{} is gone", inputs.node)))?;
        // The guards are here, where no edit of a workflow can drop them.
        guard_drained(context, &node).await?;
        let _turn = guard_sparing(context, &node).await?;
        let command = [program.as_str(), &inputs.version.to_string()];
        Remote::of_node(context, &node)?.insist(true, &command).await.map(drop)
    }
}

//! `kubeadm/read-config`.

use replank_engine::{Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;

use super::progress::configured_version;

/// Reads the configuration that kubeadm keeps in the cluster.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The Kubernetes version that it names.
    version: Version,
}

pub(super) struct ReadConfig;

impl Step for ReadConfig {
    const NAME: &'static str = "kubeadm/read-config";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, _: Inputs) -> Result<Outputs, StepError> {
        Ok(Outputs { version: configured_version(&Kube::of(context).await?).await? })
    }
}

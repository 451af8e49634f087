//! `aks-engine/read-apimodel`.

use replank_engine::{Context, Effect, Step, StepError, Version};

use crate::ApiModel;

/// Reads the apimodel, and asks neither Azure nor the cluster.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The Kubernetes version that it names.
    version: Version,
    /// The cluster's DNS prefix.
    dns_prefix: String,
    /// The names of its worker pools.
    pools: Vec<String>,
}

pub(super) struct ReadApiModel;

impl Step for ReadApiModel {
    const NAME: &'static str = "aks-engine/read-apimodel";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, _: Inputs) -> Result<Outputs, StepError> {
        let model = ApiModel::of(context)?;
        Ok(Outputs {
            version: model.version().clone(),
            dns_prefix: model.dns_prefix().to_owned(),
            pools: model.pools.iter().map(|pool| pool.name.clone()).collect(),
        })
    }
}

//! `kube/recall`.

use replank_engine::{Context, Effect, Step, StepError, Value};

use super::store;
use crate::Connection;

/// Reads what `kube/remember` keeps in the cluster.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Its key.
    key: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// What is kept, or nothing.
    value: Value,
}

pub(super) struct Recall;

impl Step for Recall {
    const NAME: &'static str = "kube/recall";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, Inputs { key }: Inputs) -> Result<Outputs, StepError> {
        let kept = store::read(&Connection::kube(context).await?, &key).await?;
        Ok(Outputs { value: kept.unwrap_or_default() })
    }
}

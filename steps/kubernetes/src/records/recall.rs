//! `kube/recall`.

use replank_engine::{Context, Effect, Step, StepError, Value};

use super::operation::owner;
use super::owner::Owner;
use super::store;
use crate::Kube;

/// Reads what `kube/remember` keeps in the cluster.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Its key.
    key: String,
    /// As for `kube/remember`.
    #[serde(default)]
    per_operation: bool,
    /// With `per_operation`, also take a value that was kept without it. Give this only where no other operation can have kept one.
    #[serde(default)]
    adopt: bool,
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

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { key, per_operation, adopt } = inputs;
        let kube = Kube::of(context).await?;
        if !per_operation {
            return Ok(Outputs { value: store::read(&kube, &key).await?.unwrap_or_default() });
        }
        let value = match store::read(&kube, &key).await?.map(Progress::parse) {
            None => Value::default(),
            Some(Ok(kept)) if owner(context)?.continues(&kept.owner) => kept.value,
            Some(Err(_)) if adopt => store::read(&kube, &key).await?.unwrap_or_default(),
            Some(_) => {
                context.warn(format!(
                    "an unfinished run left `{key}` in the cluster; it is not known to be this operation's, so this one starts from the beginning"
                ));
                Value::default()
            }
        };
        Ok(Outputs { value })
    }
}

/// A value that is kept for one operation.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Progress {
    pub owner: Owner,
    pub value: Value,
}

impl Progress {
    /// It fails for a value that names no operation.
    pub fn parse(kept: serde_json::Value) -> serde_json::Result<Self> {
        serde_json::from_value(kept)
    }
}

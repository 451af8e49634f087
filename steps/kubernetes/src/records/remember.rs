//! `kube/remember`.

use replank_engine::{Context, Effect, Step, StepError, Value};

use super::operation::owner;
use super::recall::Progress;
use super::store;
use crate::Kube;

/// Keeps a value in the cluster, where a run from any machine finds it. The first value stands until `kube/forget`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Its key in the ConfigMap `kube-system/replank`: letters, digits, `-`, `_` and `.`.
    key: String,
    /// What to keep, unless something is kept already.
    value: Value,
    /// Keep it for the operation that `kube/operation` has named. What another has left under the key does not count.
    #[serde(default)]
    per_operation: bool,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// What is kept.
    value: Value,
}

pub(super) struct Remember;

impl Step for Remember {
    const NAME: &'static str = "kube/remember";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { key, value, per_operation }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        if per_operation {
            // It is written in any case, since its age tells whether the operation was abandoned.
            let owner = owner(context)?;
            let earlier = store::read(&kube, &key).await?.and_then(|it| Progress::parse(it).ok());
            let value =
                earlier.filter(|it| owner.continues(&it.owner)).map_or(value, |it| it.value);
            let kept = Progress { owner, value };
            store::write(&kube, &key, &kept).await?;
            return Ok(Outputs { value: kept.value });
        }
        if let Some(value) = store::read(&kube, &key).await? {
            return Ok(Outputs { value });
        }
        store::write(&kube, &key, &value).await?;
        Ok(Outputs { value })
    }
}

//! `kube/forget`.

use replank_engine::{Context, Effect, Step, StepError};

use super::store;
use crate::Kube;

/// Removes what `kube/remember` kept, if anything.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The key that it was kept under.
    key: String,
}

pub(super) struct Forget;

impl Step for Forget {
    const NAME: &'static str = "kube/forget";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { key }: Inputs) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        match store::read::<serde_json::Value>(&kube, &key).await {
            Ok(None) => Ok(()),
            _ => store::remove(&kube, &key).await,
        }
    }
}

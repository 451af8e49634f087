//! `aks-engine/update-scale-set`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};

use super::guarded::GuardedScaleSet;
use crate::templates::Templates;
use crate::vm::build::default_deployment_timeout;

/// Gives a pool's scale set the templates' model, for instances that are made from now on.
///
/// The set keeps its size, its load balancer pools, its identities and its own tags. Running instances are not touched.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The pool.
    pool: String,
    /// How long each wait for Azure may take.
    #[serde(default = "default_deployment_timeout")]
    timeout: TimeSpan,
}

pub(super) struct UpdateScaleSet;

impl Step for UpdateScaleSet {
    const NAME: &'static str = "aks-engine/update-scale-set";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { templates, pool, timeout } = inputs;
        GuardedScaleSet::at_rest(context, &templates, &pool, timeout)
            .await?
            .update_model(timeout)
            .await
    }
}

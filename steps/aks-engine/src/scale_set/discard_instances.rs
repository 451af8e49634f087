//! `aks-engine/discard-instances`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};

use super::guarded::GuardedScaleSet;
use crate::json::at;
use crate::templates::Templates;
use crate::vm::build::default_deployment_timeout;
use crate::vm::discard_successor::keep_or_fail;

/// Drains and removes the instances that `aks-engine/grow-scale-set` added. One whose old instance is gone stays.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    pub templates: Templates,
    /// The pool.
    pub pool: String,
    /// The `vmId`s of the old instances that they were added for.
    pub replaces: Vec<String>,
    /// If that does not succeed, keep them and warn.
    #[serde(default)]
    pub or_keep: bool,
}

pub(crate) struct DiscardInstances;

impl Step for DiscardInstances {
    const NAME: &'static str = "aks-engine/discard-instances";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(180));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { templates, pool, replaces, or_keep } = inputs;
        let limit = default_deployment_timeout();
        let mut guarded = GuardedScaleSet::at_rest(context, &templates, &pool, limit).await?;
        if let Err(error) = guarded.discard_successors(&replaces, |_| true, limit).await {
            return keep_or_fail(context, or_keep, "the new instance", error);
        }
        // Instances that Azure could not allocate are missing, and still count in the capacity.
        let (set, size) = (&guarded.fleet.set, guarded.fleet.instances.len());
        if at(&set.document, &["sku", "capacity"])
            .as_u64()
            .is_some_and(|capacity| capacity > size as u64)
        {
            guarded.arm.set_capacity(set, size, limit.0).await?;
        }
        Ok(())
    }
}

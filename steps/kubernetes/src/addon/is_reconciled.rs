//! `addon/is-reconciled`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::Value;

use crate::objects::manifest::AddonMode;

/// Tells whether the addon manager keeps an object as the control-plane nodes' file has it, and so reverts a change.
///
/// An `EnsureExists` object is not: it is made again if it is deleted, but never updated.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// From the cluster or from a manifest.
    object: Value,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Whether its mode is `Reconcile`, or it has none and is a cluster service.
    reconciled: bool,
}

pub(super) struct IsReconciled;

impl Step for IsReconciled {
    const NAME: &'static str = "addon/is-reconciled";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["object"], Some("reconciled")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, _: &Context, Inputs { object }: Inputs) -> Result<Outputs, StepError> {
        Ok(Outputs { reconciled: AddonMode::of(&object) == Some(AddonMode::Reconcile) })
    }
}

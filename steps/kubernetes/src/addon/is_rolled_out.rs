//! `addon/is-rolled-out`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};

use super::workload::Workload;
use crate::Kube;
use crate::rollout::progress::{Rollout, rollout_of};

/// Tells whether every pod of a workload is up to date and ready. Unlike `kube/rollout` it only looks, so `verify` can call it.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    workload: Workload,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// It is false for a workload that does not exist.
    rolled_out: bool,
}

pub(super) struct IsRolledOut;

impl Step for IsRolledOut {
    const NAME: &'static str = "addon/is-rolled-out";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name"], Some("rolled_out")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { workload }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let target = workload.find(&kube).await?;
        let rollout = target.read(&kube).await?.map(|live| rollout_of(target.kind.name(), &live));
        Ok(Outputs { rolled_out: matches!(rollout, Some(Rollout::Done(_))) })
    }
}

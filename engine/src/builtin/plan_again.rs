//! `core/plan-again`.

use crate::{Context, Effect, Step, StepError};

/// The `undo` that `on_failure: plan_again` stands for. It changes nothing, but once an undo has run, the next run starts its block anew.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {}

pub(crate) struct PlanAgain;

impl Step for PlanAgain {
    const NAME: &'static str = "core/plan-again";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, _: &Context, _: Inputs) -> Result<(), StepError> {
        Ok(())
    }
}

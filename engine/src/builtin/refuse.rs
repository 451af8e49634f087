//! `core/refuse`.

use crate::{Context, Effect, Step, StepError};

/// Refuses to go on, as a blocker does. Give it an `if`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// Why.
    message: String,
    /// What to do instead.
    help: String,
}

pub(crate) struct Refuse;

impl Step for Refuse {
    const NAME: &'static str = "core/refuse";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, _: &Context, inputs: Inputs) -> Result<(), StepError> {
        Err(StepError::refused(inputs.message).help(inputs.help))
    }
}

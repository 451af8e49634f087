//! `core/assert`.

use crate::{Context, Effect, Step, StepError};

/// Fails unless a condition holds.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The condition.
    that: bool,
    /// What to say if it does not hold.
    message: Option<String>,
}

pub(crate) struct Assert;

impl Step for Assert {
    const NAME: &'static str = "core/assert";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, _: &Context, inputs: Inputs) -> Result<(), StepError> {
        match inputs.that {
            true => Ok(()),
            false => Err(StepError::failed(
                inputs.message.unwrap_or_else(|| "the condition is false".to_owned()),
            )),
        }
    }
}

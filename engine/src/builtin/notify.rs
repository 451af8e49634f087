//! `core/notify`.

use crate::{Context, Effect, Step, StepError};

/// Logs a message, and has it posted to the profile's webhook. It waits for no receiver, and none can fail it.
///
/// A step sends the same message only once in a run, however often it is retried or resumed.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The text.
    message: String,
    /// What makes it the same message, if its text can differ from one attempt to the next.
    key: Option<String>,
}

pub(crate) struct Notify;

impl Step for Notify {
    const NAME: &'static str = "core/notify";
    // It changes nothing, and a dry run passes over it.
    const EFFECT: Effect = Effect::Waits;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        context.notify(&inputs.message, inputs.key.as_ref().unwrap_or(&inputs.message));
        Ok(())
    }
}

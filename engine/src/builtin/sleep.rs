//! `core/sleep`.

use crate::{Context, Effect, Step, StepError, TimeSpan};

/// Pauses.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// For how long.
    duration: TimeSpan,
}

pub(crate) struct Sleep;

impl Step for Sleep {
    const NAME: &'static str = "core/sleep";
    const EFFECT: Effect = Effect::Waits;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { duration }: Inputs) -> Result<(), StepError> {
        if !duration.0.is_zero() {
            context.waiting(format!("a pause of {duration}"));
            context.clock().sleep(duration.0).await;
        }
        Ok(())
    }
}

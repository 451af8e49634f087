//! `http/availability`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};

use super::note_of;
use super::tally::{Availability, Tally};

/// Says what an `http/probe` of this run has seen so far.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The probe's `name`.
    probe: String,
    /// Fail if a gap was longer than this.
    max_gap: Option<TimeSpan>,
}

pub(super) struct ReadAvailability;

impl Step for ReadAvailability {
    const NAME: &'static str = "http/availability";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Availability;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Availability, StepError> {
        let Inputs { probe, max_gap } = inputs;
        let tally = context.recall_for_run::<Tally>(&note_of(&probe))?.ok_or_else(|| {
            StepError::failed(format!("no probe called `{probe}` has started"))
                .help("give an `http/probe` that `name`, and put it in this step's `needs`")
        })?;
        let seen = tally.availability(context.clock().now()).ok_or_else(|| {
            StepError::failed(format!("the probe `{probe}` never got as far as its Service"))
                .help("check that the API server answers")
        })?;
        let Availability { percent, longest_gap, watched, .. } = seen;
        let summary = format!(
            "{probe} answered for {percent}% of {watched}, and its longest gap was {longest_gap}"
        );
        if let Some(limit) = max_gap.filter(|limit| longest_gap > *limit) {
            return Err(StepError::failed(format!("{summary}, which is more than {limit}"))
                .help("the probe's warnings say when each gap began, and what came back"));
        }
        context.log(summary);
        Ok(seen)
    }
}

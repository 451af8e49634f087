//! `fleet/finish-stage`.

use std::collections::BTreeMap;

use replank_engine::{Context, Effect, ErrorKind, Step, StepError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Stage, State, run};

/// Fails if more of a stage's clusters have failed than it tolerates, and suspends the run if one is not finished.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Inputs {
    /// The stage.
    stage: Stage,
    /// By cluster, the outputs of `fleet/run`.
    clusters: BTreeMap<String, run::Outputs>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Outputs {
    /// The clusters whose runs have succeeded.
    succeeded: Vec<String>,
    /// Those whose failure is tolerated.
    failed: Vec<String>,
}

pub(crate) struct FinishStage;

impl Step for FinishStage {
    const NAME: &'static str = "fleet/finish-stage";
    const EFFECT: Effect = Effect::Reads;
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { stage: Stage { name, tolerate, .. }, clusters } = inputs;
        let among = |states: &[State]| {
            Vec::from_iter(clusters.iter().filter(|(_, it)| states.contains(&it.state)))
        };
        let names = |state| among(&[state]).into_iter().map(|(name, _)| name.clone()).collect();
        let (failed, succeeded): (Vec<_>, _) = (names(State::Failed), names(State::Succeeded));
        if failed.len() > tolerate {
            let failed = failed.join(", ");
            return Err(StepError::failed(format!(
                "{failed} failed, and the stage `{name}` tolerates {tolerate} failure(s)"
            ))
            .help("fix what each cluster's error says, then run the same command again"));
        }
        let open = among(&[State::Waiting, State::Stopped, State::NotStarted]);
        if open.is_empty() {
            return Ok(Outputs { succeeded, failed });
        }
        let waiting = Vec::from_iter(open.iter().map(|(name, _)| name.as_str())).join(", ");
        let message = format!("the stage `{name}` waits for {waiting}");
        Err(match open.iter().filter_map(|(_, it)| it.resume_at).min() {
            Some(time) => context.suspend_until(time, message),
            None => StepError::new(ErrorKind::Suspended, message),
        })
    }
}

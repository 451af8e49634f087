//! `fleet/check`.

use replank_engine::{Context, Effect, Event, EventKind, Level, Run, Status, Step, StepError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Fleet;

/// Does a dry run of the fleet's pipeline on one cluster. One that cannot be reached is blocked.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Inputs {
    /// Its name in the fleet's file.
    cluster: String,
}

/// What a dry run has found.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// What would stop its run.
    pub blocker: Option<String>,
    /// Its plan and its warnings, a line each.
    pub plan: Vec<String>,
}

impl Checked {
    /// Of a cluster on which no dry run can be done.
    pub fn blocked(error: &StepError) -> Self {
        let help = error.help.as_ref().map(|help| format!("\n  {help}")).unwrap_or_default();
        Self { blocker: Some(format!("{error}{help}")), plan: Vec::new() }
    }

    /// Previews `run`.
    pub async fn of(run: Run) -> Self {
        let (say, said) = std::sync::mpsc::channel();
        let run = run.on_event(move |event: &Event| {
            if let EventKind::Log { level, message } = &event.kind {
                let prefix = if *level == Level::Warning { "warning: " } else { "" };
                say.send(format!("{prefix}{message}")).ok();
            }
        });
        let error = match run.preview().await {
            Ok((outcome, _)) if outcome.status == Status::Succeeded => None,
            Ok((outcome, _)) => Some(outcome.failures.into_iter().next().map_or_else(
                || StepError::failed(format!("its check was {}", outcome.status)),
                |failure| failure.error,
            )),
            Err(error) => Some(StepError::failed(error.to_string())),
        };
        Self {
            plan: said.try_iter().collect(),
            ..error.as_ref().map(Self::blocked).unwrap_or_default()
        }
    }
}

pub(crate) struct CheckCluster;

impl Step for CheckCluster {
    const NAME: &'static str = "fleet/check";
    const EFFECT: Effect = Effect::Reads;
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = Checked;

    async fn run(
        &self,
        context: &Context,
        Inputs { cluster }: Inputs,
    ) -> Result<Checked, StepError> {
        context.waiting(format!("the dry run on {cluster}"));
        let Fleet { members, runner, .. } = Fleet::of(context)?;
        Ok(match runner.prepare(context, &cluster).await {
            Ok(true) => Checked::default(),
            Ok(false) => members.check(&cluster).await,
            Err(error) => Checked::blocked(&error),
        })
    }
}

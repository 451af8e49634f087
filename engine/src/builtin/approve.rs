//! `core/approve`.

use std::time::Duration;

use crate::event::EventKind;
use crate::host::Decision;
use crate::{Context, Effect, ErrorKind, Step, StepError};

/// The run holds its lock while it asks, so it does not ask all night.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Waits for a person. At a terminal it asks; otherwise, or after an hour, it suspends the run until `replank approve`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// What is to be approved.
    message: String,
    /// Without an approval, refuse instead of suspending the run.
    #[serde(default)]
    or_refuse: bool,
}

pub(crate) struct Approve;

impl Step for Approve {
    const NAME: &'static str = "core/approve";
    const EFFECT: Effect = Effect::Waits;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { message, or_refuse }: Inputs,
    ) -> Result<(), StepError> {
        let (recorder, path) = (&context.session.recorder, context.path());
        if recorder.read(|state| state.approver(path).is_some()) {
            return Ok(());
        }
        let message = context.host().redactor.redact(&message);
        recorder.record(path, EventKind::ApprovalRequested { message: message.clone() });
        recorder.commit()?;
        let clock = context.clock();
        let asking = async {
            tokio::select! {
                biased;
                by = approval_from_elsewhere(context, &message) => Decision::Approved { by },
                decision = context.host().approver.ask(&message) => decision,
            }
        };
        match context.unless_stopping(clock.timeout(PATIENCE, asking)).await {
            Ok(Decision::Approved { by }) => {
                recorder.record(path, EventKind::Approved { by });
                Ok(())
            }
            Ok(Decision::NotNow) | Err(_) if or_refuse => {
                Err(StepError::refused("it was not approved"))
            }
            Ok(Decision::NotNow) | Err(_) => Err(StepError::new(
                ErrorKind::Suspended,
                format!("this needs an approval: {message}"),
            )
            .help(format!("give it with `replank approve {}`", recorder.run()))),
        }
    }
}

async fn approval_from_elsewhere(context: &Context, message: &str) -> String {
    let session = &context.session;
    loop {
        let next = session.approved.notified();
        let given = session.seen().steering.approvals.get(context.path()).cloned();
        match given.filter(|(_, only)| only.as_ref().is_none_or(|it| it == message)) {
            Some((by, _)) => return by,
            None => next.await,
        }
    }
}

//! How a run ends.

use std::sync::Arc;

use super::flow::Stop;
use super::{Session, call};
use crate::event::{EventKind, Failure, Outcome, Status};
use crate::value::{Map, Value};
use crate::{ErrorKind, StepPath};

impl Session {
    /// Does `work`, and ends the run with its result. With none, the run is given up for a new one.
    pub(super) async fn conclude(
        self: &Arc<Self>,
        work: impl Future<Output = Option<Result<Value, Stop>>>,
    ) -> Option<Outcome> {
        let outcome = self.posting(async {
            let outcome = self.outcome(work.await?);
            if matches!(outcome.status, Status::Failed | Status::Refused) {
                call::on_failure(self, &outcome).await;
            }
            self.notify_of_end(&outcome);
            Some(outcome)
        });
        let outcome = outcome.await;
        let abandoned = EventKind::RunAbandoned { run: self.recorder.run() };
        let event = outcome.clone().map_or(abandoned, EventKind::RunFinished);
        self.recorder.record(&StepPath::default(), event);
        outcome
    }

    pub(crate) fn outcome(&self, result: Result<Value, Stop>) -> Outcome {
        let (owed, skipped) = self
            .recorder
            .read(|state| (state.pending_cleanups().cloned().collect(), state.skipped.clone()));
        let seen = self.seen();
        let status = match result.as_ref().map_err(Stop::kind) {
            Ok(_) => Status::Succeeded,
            Err(_) if self.locked_out.is_cancelled() => Status::Locked,
            Err(_) if !seen.failed_cleanups.is_empty() => Status::Failed,
            Err(Some(ErrorKind::Refused)) if seen.changed.is_empty() => Status::Refused,
            Err(Some(ErrorKind::Transient | ErrorKind::Final | ErrorKind::Refused)) => {
                Status::Failed
            }
            Err(_) if self.stopper.was_interrupted() => Status::Interrupted,
            Err(_) => Status::Suspended,
        };
        let (outputs, mut failures): (_, Vec<Failure>) = match result {
            Ok(outputs) => (outputs, Vec::new()),
            Err(Stop::Halted) => (Value::Map(Map::new()), Vec::new()),
            Err(Stop::Failed(failure)) => (Value::Map(Map::new()), vec![*failure]),
        };
        failures.extend(seen.failed_cleanups.iter().map(|(_, failure)| failure.clone()));
        failures.dedup();
        let mut resume_at = None;
        if let Some(it) = seen.turns.suspension.as_ref().filter(|_| status == Status::Suspended) {
            if failures.iter().all(|failure| failure.error != it.error) {
                failures.push(Failure { path: StepPath::default(), error: it.error.clone() });
            }
            // Otherwise it waits for a person or a script too.
            resume_at = it.resume_at.filter(|_| failures.len() == 1);
        }
        let restored = seen.restored.clone();
        Outcome { status, outputs, failures, owed, restored, skipped, resume_at }
    }
}

//! How a run ends.

use std::sync::Arc;

use super::flow::Stop;
use super::{Run, Session, call};
use crate::event::{EventKind, Failure, Outcome, Status};
use crate::value::{Map, Value};
use crate::{ErrorKind, StepPath};

impl Run {
    pub(super) async fn finish(
        &self,
        session: &Arc<Session>,
        result: Result<Value, Stop>,
    ) -> Outcome {
        let outcome = self.outcome(session, result);
        if matches!(outcome.status, Status::Failed | Status::Refused) {
            call::on_failure(session, &outcome).await;
        }
        session.recorder.record(&StepPath::default(), EventKind::RunFinished(outcome.clone()));
        outcome
    }

    pub(super) fn outcome(&self, session: &Session, result: Result<Value, Stop>) -> Outcome {
        let seen = session.seen();
        let status = match result.as_ref().map_err(Stop::kind) {
            Ok(_) => Status::Succeeded,
            Err(_) if session.locked_out.is_cancelled() => Status::Locked,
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
        let owed = session.recorder.read(|state| state.pending_cleanups().cloned().collect());
        Outcome { status, outputs, failures, owed, restored: seen.restored.clone() }
    }
}

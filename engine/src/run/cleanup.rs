//! Runs a block's pending cleanups.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::flow::{Flow, Stop};
use super::frame::Frame;
use super::node::{run_callee, with_timeout};
use super::session::Session;
use crate::check::Callee;
use crate::event::{Cleanup, CleanupKind, EventKind};
use crate::value::Value;
use crate::{ErrorKind, StepError, StepPath};

/// Which cleanups to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    /// The block was suspended, and will go on from here.
    Defers,
    /// The block is over. If it succeeded, its own undos have been dropped.
    Everything,
    /// The block is about to run again, and first finishes the unwinding that it began.
    Overdue,
}

/// Runs the newest first, and goes on past a failure, which stays pending.
///
/// It also cleans up after blocks inside this one that an earlier process left unfinished and this one
/// never entered, so that nothing stays switched off.
pub(super) fn clean_up<'a>(
    session: &'a Arc<Session>,
    block: &'a StepPath,
    due: Due,
) -> BoxFuture<'a, Result<(), Stop>> {
    Box::pin(async move {
        let restored = session.seen().restored.len();
        let result = run_each(session, block, due, due == Due::Overdue).await;
        if result.is_err() && session.seen().restored.len() > restored {
            // The block has failed either way, and what fails again stays on record.
            run_each(session, block, due, true).await.ok();
        }
        result
    })
}

/// Without `again`, one that has failed in this process is not tried a second time.
async fn run_each(
    session: &Arc<Session>,
    block: &StepPath,
    due: Due,
    again: bool,
) -> Result<(), Stop> {
    let is_due = |it: &&Cleanup| due != Due::Defers || it.kind == CleanupKind::Defer;
    let cleanups: Vec<Cleanup> = session.recorder.read(|state| {
        state.pending_within(block).into_iter().rev().filter(is_due).cloned().collect()
    });
    let mut stopped = None;
    for cleanup in cleanups {
        let failed_before = session
            .seen()
            .failed_cleanups
            .iter()
            .find(|it| it.0 == cleanup.id)
            .map(|it| it.1.clone());
        let result = match failed_before {
            _ if session.locked_out.is_cancelled() => Err(Stop::Halted),
            Some(failure) if !again => Err(Stop::Failed(Box::new(failure))),
            _ => run_one(session, &cleanup).await,
        };
        result.unwrap_or_else(|stop| Stop::merge(&mut stopped, stop));
    }
    stopped.map_or(Ok(()), Err)
}

async fn run_one(session: &Arc<Session>, cleanup: &Cleanup) -> Result<(), Stop> {
    let (id, path) = (cleanup.id, cleanup.step.cleanup(cleanup.kind));
    // A cleanup that is a sub-workflow may have run this one already, as a leftover of its own.
    if !session.recorder.read(|state| state.is_pending(id)) {
        return Ok(());
    }
    session.recorder.record(&cleanup.step, EventKind::CleanupStarted { id });
    let result = run(session, cleanup, session.callee(cleanup), &path).await;
    let mut seen = session.seen();
    seen.failed_cleanups.retain(|(failed, _)| *failed != id);
    match result {
        Ok(outputs) => {
            session.recorder.record(&path, EventKind::StepSucceeded { outputs });
            session.recorder.record(&cleanup.step, EventKind::CleanupPaid { id });
            seen.changed.retain(|changed| !path.contains(changed));
            if cleanup.kind == CleanupKind::Defer {
                seen.changed.remove(&cleanup.step);
            }
            Ok(())
        }
        Err(stop) => {
            session.record_stop(&path, &stop, None);
            if stop.kind() == Some(ErrorKind::Locked) {
                session.locked_out.cancel();
            } else if let Stop::Failed(failure) = &stop {
                seen.failed_cleanups.push((id, (**failure).clone()));
            }
            Err(stop)
        }
    }
}

/// A cleanup is a block of one step, which no signal or failure elsewhere reaches.
pub(super) async fn run(
    session: &Arc<Session>,
    cleanup: &Cleanup,
    callee: Option<Callee>,
    path: &StepPath,
) -> Result<Value, Stop> {
    let failure = |message: String| session.failure(path, StepError::failed(message));
    let callee = callee.ok_or_else(|| failure(format!("`{}` is not known", cleanup.uses)))?;
    let with = callee.inputs().coerce(cleanup.with.clone()).map_err(failure)?;
    let effect =
        if let Callee::Step(step) = &callee { Some(step.declaration().effect) } else { None };
    session
        .recorder
        .record(path, EventKind::StepStarted { uses: Some(cleanup.uses.clone()), effect });
    let (frame, flow) = (Frame::of_inputs(session, path, Value::Null), Flow::default());
    let result = with_timeout(
        session,
        path,
        &flow,
        Some(cleanup.timeout),
        run_callee(&frame, &callee, with, path, &flow),
    )
    .await;
    if result.is_ok() {
        session.drop_undos(path);
    }
    let cleaned_up = clean_up(session, path, Due::Everything).await;
    result.and_then(|outputs| cleaned_up.map(|()| outputs))
}

//! Runs one item of a loop, or skips it for an operator.

use super::cleanup::{self, Due, clean_up};
use super::flow::{Flow, Stop};
use super::frame::Frame;
use super::node::{evaluate_cleanup, run_once};
use crate::StepPath;
use crate::check::Node;
use crate::event::EventKind;
use crate::state::Progress;

/// It has a `key` if it may be skipped.
pub(super) async fn run_item(
    frame: &Frame<'_>,
    node: &Node,
    key: Option<&str>,
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    let session = frame.session;
    let Some(key) = key else { return run_once(frame, node, path, flow).await };
    if !session.is_to_skip(key, path) {
        // A flow of its own, so that a skip is not taken for the end of the run.
        let own = flow.inner(false, false);
        session.note_skippable(key, path, Some(&own));
        let result = run_once(frame, node, path, &own).await;
        session.note_skippable(key, path, None);
        if !matches!(result, Err(Stop::Halted)) || !session.is_to_skip(key, path) {
            return result;
        }
    }
    if flow.is_unwinding() {
        return Err(Stop::Halted);
    }
    Box::pin(skip(frame, node, key, path))
        .await
        .inspect_err(|it| session.record_stop(path, it, None))
}

async fn skip(frame: &Frame<'_>, node: &Node, key: &str, path: &StepPath) -> Result<(), Stop> {
    let session = frame.session;
    if session.recorder.read(|state| state.progress(path)) == Progress::Skipped {
        return Ok(());
    }
    session.seen().turns.half_done.remove(key);
    clean_up(session, path, Due::Everything).await?;
    if let Some(call) = &node.on_skip {
        let (cleanup, own) = (evaluate_cleanup(frame, call, path)?, path.cleanup("skip"));
        let result = cleanup::run(session, &cleanup, Some(call.call.callee.clone()), &own).await;
        let outputs = result.inspect_err(|stop| session.record_stop(&own, stop, None))?;
        session.recorder.record(&own, EventKind::StepSucceeded { outputs });
    }
    session.recorder.record(path, EventKind::StepSkipped);
    Ok(())
}

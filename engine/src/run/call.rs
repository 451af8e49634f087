//! Runs a step that no workflow lists: one that a script calls, or the hook after a failure.

use std::sync::Arc;

use super::flow::{Flow, Stop};
use super::frame::Frame;
use super::node::{run_callee, with_timeout};
use super::session::{CLEANUP_TIMEOUT, Session};
use crate::builtin::Hook;
use crate::check::Callee;
use crate::event::{EventKind, Outcome};
use crate::script::{ON_FAILURE, Role};
use crate::value::{Map, TimeSpan, Value};
use crate::{Context, Step, StepError, StepPath};

/// Its cleanups belong to the caller's block. Only a call with a `path` of its own is journaled.
pub(crate) async fn call(
    caller: &Context,
    name: &str,
    inputs: Value,
    path: Option<StepPath>,
    role: Role,
) -> Result<Value, StepError> {
    let polling = role == Role::Gate && path.is_none();
    let frame = Frame { polling, ..Frame::of_inputs(&caller.session, &caller.block, Value::Null) };
    let flow = caller.flow.inner(false, true);
    let place = path.as_ref().unwrap_or(&caller.path);
    match run(&frame, name, inputs, (place, path.is_some()), &flow, None).await {
        Ok(outputs) => Ok(outputs),
        Err(Stop::Failed(failure)) => Err(failure.error),
        Err(Stop::Halted) => caller.stop_here().await,
    }
}

/// The run has failed already, so a failure here is only recorded.
pub(super) async fn on_failure(session: &Arc<Session>, outcome: &Outcome) {
    if session.hooks().is_none_or(|hooks| !hooks.functions.contains_key(ON_FAILURE)) {
        return;
    }
    let map = |entries: Vec<(&str, Value)>| {
        Value::Map(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    };
    let first = outcome.failures.first();
    let context = map(vec![
        ("status", Value::String(outcome.status.to_string())),
        ("step", first.map_or("", |it| it.path.as_str()).into()),
        ("error", first.map_or("", |it| &it.error.message).into()),
        ("owed", Value::List(outcome.owed.iter().map(|it| it.uses.as_str().into()).collect())),
    ]);
    let inputs = map(vec![("name", ON_FAILURE.into()), ("context", context)]);
    let root = StepPath::default();
    let (frame, path) = (Frame::of_inputs(session, &root, Value::Null), root.cleanup(ON_FAILURE));
    run(&frame, Hook::NAME, inputs, (&path, true), &Flow::default(), Some(CLEANUP_TIMEOUT))
        .await
        .ok();
}

async fn run(
    frame: &Frame<'_>,
    name: &str,
    inputs: Value,
    (path, journaled): (&StepPath, bool),
    flow: &Flow,
    timeout: Option<TimeSpan>,
) -> Result<Value, Stop> {
    let session = frame.session;
    let failure = |problem| {
        session.failure(path, StepError::failed(format!("cannot call `{name}`: {problem}")))
    };
    let step =
        session.registry.get(name).ok_or_else(|| failure("there is no such step".to_owned()))?;
    let (declaration, callee) = (step.declaration(), Callee::Step(step.clone()));
    let inputs = declaration.inputs.coerce(inputs).map_err(failure)?;
    if journaled {
        let (uses, effect) = (Some(name.to_owned()), Some(declaration.effect));
        session.recorder.record(path, EventKind::StepStarted { uses, effect });
    }
    let work = run_callee(frame, &callee, inputs, path, flow);
    let result = with_timeout(session, path, flow, timeout.or(declaration.timeout), work).await;
    match &result {
        _ if !journaled => {}
        // Only the caller gets the outputs, so the journal has no use for them.
        Ok(_) => session
            .recorder
            .record(path, EventKind::StepSucceeded { outputs: Value::Map(Map::new()) }),
        Err(stop) => session.record_stop(path, stop, None),
    }
    result
}

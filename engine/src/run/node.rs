//! Runs one step of a block: its `if`, its cleanups, its attempts and its timeout.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;

use super::block::run_block;
use super::flow::{Flow, Stop};
use super::for_each::run_loop;
use super::frame::Frame;
use super::session::{CLEANUP_TIMEOUT, Session};
use super::turns::{admit_change, admit_turn};
use crate::check::{Action, Callee, CleanupCall, Node, Workflow};
use crate::event::{Cleanup, EventKind};
use crate::state::PAST_RETURN;
use crate::step::RegisteredStep;
use crate::value::{Map, TimeSpan, Type, Value};
use crate::{Context, Effect, ErrorKind, StepError, StepPath};

const RETRY_DELAY: TimeSpan = TimeSpan::seconds(1);

pub(super) async fn run_node(frame: &Frame<'_>, node: &Node, flow: &Flow) -> Result<(), Stop> {
    let (session, path) = (frame.session, frame.block.child(&node.id));
    if !session.may_start(flow) {
        return Err(Stop::Halted);
    }
    let condition = node
        .condition
        .as_ref()
        .map(|condition| frame.evaluate(condition, &Type::Bool, "if", &path));
    let result = match (condition, &node.for_each) {
        (Some(Err(stop)), _) => {
            session.record_stop(&path, &stop, None);
            Err(stop)
        }
        (Some(Ok(Value::Bool(false))), _) => {
            session.recorder.record(&path, EventKind::StepSkipped);
            Ok(())
        }
        (_, Some(looping)) => run_loop(frame, node, looping, &path, flow).await,
        (_, None) => run_once(frame, node, &path, flow).await,
    };
    result.inspect_err(|stop| session.spread(stop, flow))
}

/// Runs the step or one item of it, as a turn if it is one.
pub(super) async fn run_once(
    frame: &Frame<'_>,
    node: &Node,
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    let session = frame.session;
    let record = |stop: &Stop| session.record_stop(path, stop, None);
    let turn = frame.duration(node.turn.as_ref(), "turn", path).inspect_err(record)?;
    turn.inspect(|takes| session.open_turn(path, takes.0));
    let changes = match node.step() {
        Some(step) => step.declaration().effect == Effect::Changes && !step.declaration().in_gates,
        None => node.uninterruptible && node.reach() == Effect::Changes,
    };
    let result = async {
        let record_failure = |stop: &Stop| stop.kind().iter().for_each(|_| record(stop));
        if turn.is_some() && flow.is_steered {
            Box::pin(admit_turn(session, path, flow)).await.inspect_err(record_failure)?;
        }
        if changes && flow.is_steered {
            Box::pin(admit_change(frame, path, flow)).await.inspect_err(record_failure)?;
        }
        run_attempts(frame, node, path, flow).await
    };
    let result = result.await;
    turn.inspect(|_| session.close_turn(path, result.is_ok()));
    result
}

/// Runs it until it succeeds or may not be tried again.
async fn run_attempts(
    frame: &Frame<'_>,
    node: &Node,
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    let session = frame.session;
    let limits = || -> Result<_, Stop> {
        Ok((
            frame.count(node.attempts.as_ref(), 1, "retry", path)?,
            frame.duration(node.delay.as_ref(), "retry", path)?.unwrap_or(RETRY_DELAY),
            frame
                .duration(node.timeout.as_ref(), "timeout", path)?
                .or_else(|| node.step()?.declaration().timeout),
        ))
    };
    let (mut attempts_left, delay, timeout) =
        limits().inspect_err(|stop| session.record_stop(path, stop, None))?;
    loop {
        attempts_left -= 1;
        let inner = flow.inner(node.uninterruptible, attempts_left > 0);
        let stop =
            match with_timeout(session, path, &inner, timeout, attempt(frame, node, path, &inner))
                .await
            {
                Ok(outputs) => {
                    session.recorder.record(path, EventKind::StepSucceeded { outputs });
                    return Ok(());
                }
                Err(stop) => stop,
            };
        let retry = attempts_left > 0
            && stop.kind() == Some(ErrorKind::Transient)
            && session.may_start(flow);
        session.record_stop(path, &stop, retry.then_some(delay));
        if !retry {
            return Err(stop);
        }
        tokio::select! {
            biased;
            () = flow.halted() => return Err(Stop::Halted),
            () = session.locked_out.cancelled() => return Err(Stop::Halted),
            () = session.host.clock.sleep(delay.0) => {}
        }
    }
}

/// At the limit `work` is cancelled, not dropped, so that a block still cleans up.
pub(super) async fn with_timeout(
    session: &Session,
    path: &StepPath,
    flow: &Flow,
    limit: Option<TimeSpan>,
    work: impl Future<Output = Result<Value, Stop>>,
) -> Result<Value, Stop> {
    let mut work = std::pin::pin!(work);
    let Some(limit) = limit else { return work.await };
    if let Ok(result) = session.host.clock.timeout(limit.0, &mut work).await {
        return result;
    }
    let waits = session.recorder.read(|state| state.waiting_within(path));
    let waits = if waits.is_empty() {
        String::new()
    } else {
        format!(" of waiting for {}", waits.join(", and for "))
    };
    flow.cancel();
    work.await.map_err(|stop| match stop {
        Stop::Halted => {
            session.failure(path, StepError::transient(format!("timed out after {limit}{waits}")))
        }
        failed => failed,
    })
}

async fn attempt(
    frame: &Frame<'_>,
    node: &Node,
    path: &StepPath,
    flow: &Flow,
) -> Result<Value, Stop> {
    let session = frame.session;
    let announce = |uses: Option<&String>| -> Result<(), Stop> {
        // All are evaluated first, so that a mistake in one leaves nothing pending for a step that never ran.
        let cleanups: Vec<_> = node
            .cleanups
            .iter()
            .map(|it| evaluate_cleanup(frame, it, path))
            .collect::<Result<_, _>>()?;
        session
            .recorder
            .record(path, EventKind::StepStarted { uses: uses.cloned(), effect: node.effect() });
        if node.uninterruptible || node.commit && path.enclosing_item().is_some() {
            let (key, value) = (PAST_RETURN.to_owned(), Value::Bool(true));
            session.recorder.record(path, EventKind::Remembered { key, value });
        }
        if node.commit {
            session.drop_undos(frame.block);
        }
        for cleanup in cleanups {
            session.add_cleanup(cleanup);
        }
        Ok(())
    };
    match &node.action {
        Action::Block(block) => {
            announce(None)?;
            run_block(frame, block, path, flow).await
        }
        Action::Nothing => announce(None).map(|()| Value::Map(Map::new())),
        Action::Call(call) => {
            let with = frame.evaluate(&call.with, call.callee.inputs(), "with", path)?;
            announce(Some(&call.uses))?;
            run_callee(frame, &call.callee, with, path, flow).await
        }
    }
}

pub(super) fn evaluate_cleanup(
    frame: &Frame<'_>,
    cleanup: &CleanupCall,
    path: &StepPath,
) -> Result<Cleanup, Stop> {
    let (kind, call, key) = (cleanup.kind, &cleanup.call, cleanup.kind.to_string());
    let with = frame.evaluate(&call.with, call.callee.inputs(), &key, path)?;
    let of_the_step =
        if let Callee::Step(step) = &call.callee { step.declaration().timeout } else { None };
    let timeout = frame
        .duration(cleanup.timeout.as_ref(), &key, path)?
        .or(of_the_step)
        .unwrap_or(CLEANUP_TIMEOUT);
    let (step, block, uses) = (path.clone(), frame.block.clone(), call.uses.clone());
    Ok(Cleanup { id: 0, kind, step, declared: true, block, uses, with, timeout })
}

pub(super) async fn run_callee(
    frame: &Frame<'_>,
    callee: &Callee,
    with: Value,
    path: &StepPath,
    flow: &Flow,
) -> Result<Value, Stop> {
    match callee {
        Callee::Step(step) => run_step(frame, step, with, path, flow).await,
        Callee::Workflow(workflow) => run_workflow(frame, workflow, with, path, flow).await,
    }
}

async fn run_workflow(
    outer: &Frame<'_>,
    workflow: &Arc<Workflow>,
    with: Value,
    path: &StepPath,
    flow: &Flow,
) -> Result<Value, Stop> {
    let own = match &with {
        Value::Map(own) if workflow.is_named => {
            let further_out = outer.hook_inputs.into_iter().flat_map(|it| Map::clone(it));
            Some(Arc::new(further_out.chain(own.clone()).collect()))
        }
        _ => None,
    };
    let frame = Frame {
        hook_inputs: own.as_ref().or(outer.hook_inputs),
        ..Frame::of_workflow(outer.session, path, workflow, with)
    };
    run_block(&frame, &workflow.body, path, flow).await
}

async fn run_step(
    frame: &Frame<'_>,
    step: &Arc<dyn RegisteredStep>,
    with: Value,
    path: &StepPath,
    flow: &Flow,
) -> Result<Value, Stop> {
    let (session, declaration) = (frame.session, step.declaration());
    let holds = frame.holds.filter(|_| declaration.held).cloned();
    let context = Context { holds, ..frame.context(path, flow, declaration.effect) };
    let work = async {
        let inputs =
            with.to_step_json(&declaration.inputs, &session.secrets).map_err(StepError::failed)?;
        if let Some(guard) =
            session.registry.guard.as_ref().filter(|_| declaration.may_change_cluster())
        {
            guard.before_change(&context).await?;
        }
        let first_change =
            declaration.effect == Effect::Changes && session.seen().changed.insert(path.clone());
        session.recorder.commit()?;
        // A step's bug must not take the cleanups down with it.
        let outputs = AssertUnwindSafe(step.run(&context, inputs)).catch_unwind().await;
        let outputs = outputs
            .unwrap_or_else(|_| Err(StepError::failed(format!("`{}` panicked", declaration.name))));
        if first_change && outputs.as_ref().is_err_and(|error| error.kind == ErrorKind::Refused) {
            session.seen().changed.remove(path);
        }
        session.note_checks(&declaration.checks);
        let outputs = declaration.outputs.coerce(Value::from_json(outputs?, &declaration.outputs));
        outputs.and_then(Value::storable).map_err(|problem| {
            StepError::failed(format!("bad outputs from `{}`: {problem}", declaration.name))
        })
    };
    tokio::select! {
        biased;
        () = session.locked_out.cancelled() => {}
        () = flow.cancelled() => {}
        result = work => return result.map(|outputs| session.conceal(outputs)).map_err(|error| session.failure(path, error)),
    }
    // A cleanup or another attempt must not start while a program of this one is still at work.
    let mut stopped = session.host.processes.stopped();
    if (&mut stopped).now_or_never().is_none() {
        context.waiting("the programs that were told to stop");
        stopped.await;
    }
    Err(Stop::Halted)
}

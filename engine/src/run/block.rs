//! Runs a block: each step as soon as what it needs is done, then the cleanups, then the release of holds.

use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::cleanup::{Due, clean_up};
use super::flow::{Flow, Stop};
use super::frame::{Binding, Frame};
use super::node::run_node;
use super::resume::standing;
use super::session::Session;
use crate::check::Block;
use crate::event::EventKind;
use crate::state::Progress;
use crate::step::{Hold, Holds, Release};
use crate::value::{Type, Value};
use crate::{ErrorKind, StepError, StepPath};

const RELEASE_LIMIT: Duration = Duration::from_secs(30);

pub(super) fn run_block<'a>(
    outer: &'a Frame<'a>,
    block: &'a Block,
    path: &'a StepPath,
    flow: &'a Flow,
) -> BoxFuture<'a, Result<Value, Stop>> {
    Box::pin(async move {
        let session = outer.session;
        let (sender, receiver) = unbounded_channel();
        let holds = Holds { sender, release: Release::default() };
        let frame = Frame {
            session,
            block: path,
            holds: Some(&holds),
            polling: false,
            hook_inputs: outer.hook_inputs,
            workflow: outer.workflow,
            binding: Binding::Steps(block),
            outer: Some(outer),
        };
        let work = async {
            let result = run_and_clean_up(&frame, block, flow).await;
            holds.release.request(result.as_ref().err());
            result
        };
        let (result, hold_failure) =
            tokio::join!(biased; work, keep(receiver, &holds.release, session, flow));
        match hold_failure {
            None => result,
            Some(stop) => Err(Stop::gravest(stop, result.err())),
        }
    })
}

async fn run_and_clean_up(frame: &Frame<'_>, block: &Block, flow: &Flow) -> Result<Value, Stop> {
    let (session, path) = (frame.session, frame.block);
    if session.recorder.read(|state| state.is_unwinding(path)) {
        clean_up(session, path, Due::Overdue)
            .await
            .inspect_err(|stop| session.spread(stop, flow))?;
    }
    session.seen().failed_blocks.remove(path);
    reset_repeating(frame, block);
    let result = run_steps(frame, block, flow).await;
    let result = result.and_then(|()| frame.evaluate(&block.outputs, &Type::Any, "outputs", path));
    let due = match &result {
        Ok(_) => {
            session.drop_undos(path);
            Due::Everything
        }
        Err(stop) => {
            if let Some(ErrorKind::Transient | ErrorKind::Final | ErrorKind::Refused) = stop.kind()
            {
                session.seen().failed_blocks.insert(path.clone());
            }
            session.spread(stop, flow);
            if flow.is_unwinding() { Due::Everything } else { Due::Defers }
        }
    };
    let cleaned_up =
        clean_up(session, path, due).await.inspect_err(|stop| session.spread(stop, flow));
    let result = match result {
        Ok(outputs) => cleaned_up.map(|()| outputs),
        Err(stop) => Err(Stop::gravest(stop, cleaned_up.err())),
    };
    result.inspect_err(|_| reset_repeating(frame, block))
}

/// Forgets what the steps with `on_resume: repeat` have done.
///
/// That is done as the block stops, so that their changes do not tie a loop's item to its old value. After a crash it is done as the block starts.
fn reset_repeating(frame: &Frame<'_>, block: &Block) {
    let recorder = &frame.session.recorder;
    for node in block.nodes.iter().filter(|node| node.repeats_on_resume) {
        let path = frame.block.child(&node.id);
        if matches!(
            recorder.read(|state| state.progress(&path)),
            Progress::Unfinished | Progress::Succeeded
        ) {
            recorder.record(&path, EventKind::BlockReset);
        }
    }
}

async fn run_steps(frame: &Frame<'_>, block: &Block, flow: &Flow) -> Result<(), Stop> {
    let stands = frame.session.recorder.read(|state| standing(block, frame.block, state));
    // A step that stands still waits its turn, so that the steps after it wait for those before it.
    let start = |position: usize| {
        let stands = stands[position];
        async move {
            (
                position,
                if stands { Ok(()) } else { run_node(frame, &block.nodes[position], flow).await },
            )
        }
    };
    let mut unmet: Vec<usize> = block.nodes.iter().map(|node| node.needs).collect();
    let mut running: FuturesUnordered<_> =
        (0..unmet.len()).filter(|position| unmet[*position] == 0).map(start).collect();
    let mut stopped = None;
    while let Some((position, result)) = running.next().await {
        if let Err(stop) = result {
            Stop::merge(&mut stopped, stop);
            continue;
        }
        for &next in &block.nodes[position].needed_by {
            unmet[next] -= 1;
            running.extend((unmet[next] == 0).then(|| start(next)));
        }
    }
    stopped.map_or(Ok(()), Err)
}

/// Polls the work of held steps until the block has ended. One that fails stops the run.
async fn keep(
    mut arriving: UnboundedReceiver<Hold>,
    release: &Release,
    session: &Session,
    flow: &Flow,
) -> Option<Stop> {
    let start = |Hold { path, work }| async move { (path, work.await) };
    let mut held = FuturesUnordered::new();
    let mut stopped = None;
    loop {
        tokio::select! {
            biased;
            Some(hold) = arriving.recv() => held.push(start(hold)),
            () = release.requested() => break,
            Some((path, result)) = held.next() => if let Err(error) = result {
                let stop = session.failure(&path, error);
                session.record_stop(&path, &stop, None);
                session.spread(&stop, flow);
                if stop.kind() != Some(ErrorKind::Suspended) {
                    session.flow.cancel();
                }
                Stop::merge(&mut stopped, stop);
            },
        }
    }
    let deadline = session.host.clock.deadline(RELEASE_LIMIT);
    while let Ok(Some((path, result))) =
        session.host.clock.timeout(deadline.remaining(), held.next()).await
    {
        if let Err(error) = result.map_err(|error: StepError| session.failure(&path, error)) {
            session.record_stop(&path, &error, None);
            Stop::merge(&mut stopped, error);
        }
    }
    stopped
}

//! Runs a step once for each item, through a sliding window.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::flow::{Flow, Stop};
use super::frame::Frame;
use super::item::run_item;
use super::resume::{lasts, merge_items};
use crate::check::{Loop, Node};
use crate::event::{EventKind, LoopItem};
use crate::state::Progress;
use crate::value::{Type, Value};
use crate::{ErrorKind, StepPath, limits};

pub(super) async fn run_loop(
    frame: &Frame<'_>,
    node: &Node,
    looping: &Loop,
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    let recorder = &frame.session.recorder;
    recorder.record(path, EventKind::StepStarted { uses: None, effect: None });
    let result = async {
        let new = items(frame, looping, path)?;
        let items = recorder.read(|state| merge_items(new, path, state));
        recorder.record(path, EventKind::LoopPlanned { items: items.clone() });
        run_items(frame, node, looping, &items, path, flow).await?;
        let outputs = |item: &LoopItem| {
            let path = path.item(&item.key);
            recorder.read(|state| {
                let outputs = state.result(&path).and_then(|it| it.get("outputs").cloned());
                let has_run = state.progress(&path) != Progress::Skipped;
                has_run.then(|| (item.key.clone(), outputs.unwrap_or_default()))
            })
        };
        Ok(Value::Map(items.iter().filter_map(outputs).collect()))
    };
    let outputs = result.await.inspect_err(|stop| frame.session.record_stop(path, stop, None))?;
    recorder.record(path, EventKind::StepSucceeded { outputs });
    Ok(())
}

pub(super) fn items(
    frame: &Frame<'_>,
    looping: &Loop,
    path: &StepPath,
) -> Result<Vec<LoopItem>, Stop> {
    let list = frame.evaluate(&looping.items, &Type::List(Box::new(Type::Any)), "items", path)?;
    let Value::List(values) = list else { return Ok(Vec::new()) };
    if values.len() > limits::ITEMS {
        let problem =
            format!("there are {} items, and a loop takes up to {}", values.len(), limits::ITEMS);
        return Err(frame.bad("for_each", problem, path));
    }
    let mut keys = BTreeSet::new();
    let item = |value: Value| {
        let key = match &looping.key {
            Some(key) => frame.with_variable(&looping.variable, value.clone()).evaluate(
                key,
                &Type::Any,
                "key",
                path,
            )?,
            None => value.clone(),
        };
        if !key.is_scalar() {
            let problem = format!("{} cannot identify an item; set `key` to its name", key.kind());
            return Err(frame.bad("for_each", problem, path));
        }
        if !keys.insert(key.to_string()) {
            return Err(frame.bad("for_each", format!("two items have the key `{key}`"), path));
        }
        Ok(LoopItem { key: key.to_string(), value })
    };
    values.into_iter().map(item).collect()
}

async fn run_items(
    frame: &Frame<'_>,
    node: &Node,
    looping: &Loop,
    items: &[LoopItem],
    path: &StepPath,
    flow: &Flow,
) -> Result<(), Stop> {
    let session = frame.session;
    let window = frame.count(looping.concurrency.as_ref(), 1, "concurrency", path)?;
    let canaries = frame.count(looping.canary.as_ref(), 0, "canary", path)?;
    let tolerated = frame.count(looping.tolerate.as_ref(), 0, "tolerate", path)?;
    let progress = |item: &LoopItem| session.recorder.read(|it| it.progress(&path.item(&item.key)));
    let is_done = |item: &LoopItem| lasts(node) && progress(item) == Progress::Succeeded;
    let (mut failures, mut stopped) = (0, None);
    let (mut running, mut lingering) = (FuturesUnordered::new(), FuturesUnordered::new());
    let start = |item: &LoopItem, tolerated: usize| {
        let (path, flow) = (path.item(&item.key), flow.inner(false, tolerated > 0));
        let (item, place) = (item.clone(), CancellationToken::new());
        let (own_flow, own_place) = (flow.clone(), place.clone());
        let mut work = Box::pin(async move {
            if !session.may_start(&own_flow) {
                return Err(Stop::Halted);
            }
            // An item that may be tried again has to keep its place.
            session
                .seen()
                .window_places
                .extend(node.attempts.is_none().then(|| (path.clone(), own_place)));
            let frame = frame.with_variable(&looping.variable, item.value);
            let key = Some(&*item.key).filter(|_| looping.skippable);
            let result = run_item(&frame, node, key, &path, &own_flow).await;
            session.seen().window_places.remove(&path);
            result
        });
        async move {
            tokio::select! {
                biased;
                result = &mut work => Place::Ended(result),
                () = place.cancelled() => if flow.is_halted() { Place::Ended(work.await) } else { Place::Lingers(work) },
            }
        }
    };
    let (mut rest, mut canaries) = (items, canaries);
    loop {
        let is_last = canaries == 0 || rest.is_empty();
        let group;
        (group, rest) = rest.split_at(if is_last { rest.len() } else { canaries.min(rest.len()) });
        // A canary that fails has done its job, so its failure is never tolerated.
        let tolerated = if is_last { tolerated } else { 0 };
        let mut waiting = Vec::from_iter(group.iter().filter(|item| !is_done(item))).into_iter();
        loop {
            let free = window - running.len();
            running.extend(waiting.by_ref().take(free).map(|item| start(item, tolerated)));
            if running.is_empty() && (!is_last || lingering.is_empty()) {
                break;
            }
            let result = tokio::select! {
                biased;
                Some(result) = lingering.next() => result,
                Some(turn) = running.next() => match turn {
                    Place::Ended(result) => result,
                    Place::Lingers(work) => { lingering.push(work); continue; }
                },
            };
            if let Err(stop) = result {
                let tolerable = matches!(
                    stop.kind(),
                    Some(ErrorKind::Transient | ErrorKind::Final | ErrorKind::Refused)
                );
                failures += usize::from(tolerable);
                if !tolerable || failures > tolerated {
                    session.spread(&stop, flow);
                }
                Stop::merge(&mut stopped, stop);
            }
        }
        if is_last {
            return stopped.map_or(Ok(()), Err);
        }
        // One that was skipped has shown nothing, so the next takes its place.
        canaries = group.iter().filter(|item| progress(item) == Progress::Skipped).count();
    }
}

/// How an item gives up its place in the window.
enum Place<W> {
    Ended(Result<(), Stop>),
    /// It has made way for the next, and goes on beside it.
    Lingers(W),
}

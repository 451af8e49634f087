//! Runs a step once for each item, through a sliding window.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::flow::{Flow, Stop};
use super::frame::Frame;
use super::node::run_attempts;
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
            recorder.read(|state| state.result(&path.item(&item.key)))?.get("outputs").cloned()
        };
        Ok(Value::Map(
            items
                .iter()
                .map(|item| (item.key.clone(), outputs(item).unwrap_or_default()))
                .collect(),
        ))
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
    let is_done = |item: &LoopItem| {
        lasts(node)
            && session.recorder.read(|it| it.progress(&path.item(&item.key))) == Progress::Succeeded
    };
    let (canaries, rest) = items.split_at(canaries.min(items.len()));
    let (mut failures, mut stopped) = (0, None);
    let (mut running, mut lingering) = (FuturesUnordered::new(), FuturesUnordered::new());
    let start = |item: &LoopItem, tolerated: usize| {
        let (path, flow) = (path.item(&item.key), flow.inner(false, tolerated > 0));
        let (value, place) = (item.value.clone(), CancellationToken::new());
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
            let frame = frame.with_variable(&looping.variable, value);
            let result = run_attempts(&frame, node, &path, &own_flow).await;
            session.seen().window_places.remove(&path);
            result
        });
        async move {
            tokio::select! {
                biased;
                result = &mut work => Turn::Ended(result),
                () = place.cancelled() => if flow.is_halted() { Turn::Ended(work.await) } else { Turn::Lingers(work) },
            }
        }
    };
    // A canary that fails has done its job, so its failure is never tolerated.
    for (group, tolerated, is_last) in [(canaries, 0, false), (rest, tolerated, true)] {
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
                    Turn::Ended(result) => result,
                    Turn::Lingers(work) => { lingering.push(work); continue; }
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
    }
    stopped.map_or(Ok(()), Err)
}

/// How an item's turn in the window ends.
enum Turn<W> {
    Ended(Result<(), Stop>),
    /// It has made way for the next, and goes on beside it.
    Lingers(W),
}

//! The workloads that a drain has taken replicas from, until they are whole again.
//!
//! They are noted in the cluster. Otherwise a rerun would find the node empty and wait for nothing, and would
//! take a workload's remaining replicas for all that it ever had.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Check, Context, StepError, TimeSpan};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::notes;
use super::order::{Displacement, Displacements};
use super::replacements::awaited;
use super::scales::Scales;
use crate::nodes::state::is_drained;
use crate::records::operation::owner;
use crate::records::owner::Owner;
use crate::records::store;
use crate::records::store::Owned;
use crate::workloads::cache::{Scope, WorkloadCache};
use crate::workloads::{WorkloadId, outage};
use crate::{Cluster, Kube};

const KEY_PREFIX: &str = "displaced.";
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The notes of all nodes share one ConfigMap, so they are short.
#[derive(Serialize, Deserialize)]
struct Note {
    node_uid: Option<String>,
    /// Whether the node is to take pods again.
    #[serde(default)]
    returns: bool,
    /// By `NAMESPACE/KIND/NAME`: the fields of a [`Displacement`].
    #[serde(default)]
    replicas: BTreeMap<String, (u32, u32, Option<String>)>,
}

/// What a drain has noted of its node.
pub(crate) struct Noted {
    pub returns: bool,
    pub displaced: Displacements,
}

impl Note {
    fn read(self) -> Noted {
        let read = |(key, (ready, here, api_version)): (String, _)| {
            let (namespace, rest) = key.split_once('/')?;
            let (kind, name) = rest.split_once('/')?;
            Some((
                WorkloadId::new(namespace, kind, name),
                Displacement { ready, here, api_version },
            ))
        };
        Noted {
            returns: self.returns,
            displaced: self.replicas.into_iter().filter_map(read).collect(),
        }
    }
}

fn key(node: &str) -> String {
    format!("{KEY_PREFIX}{node}")
}

/// A note that names no run can only add a wait, so it counts.
fn applies(noted: &Owned<Note>, reader: &Owner) -> bool {
    noted.owner.as_ref().is_none_or(|earlier| reader.shares_goal_with(earlier))
}

async fn read_all(
    context: &Context,
    kube: &Kube,
) -> Result<BTreeMap<String, Owned<Note>>, StepError> {
    let (mut noted, reader) = (store::read_all(kube, KEY_PREFIX).await?, owner(context)?);
    noted.retain(|_, it| applies(it, &reader));
    Ok(noted)
}

/// Those of `nodes` that this operation has drained, and whose evicted pods have yet to be seen ready.
pub async fn unverified_nodes(
    context: &Context,
    kube: &Kube,
    nodes: &[Node],
) -> Result<BTreeSet<String>, StepError> {
    let noted = read_all(context, kube).await?;
    let is_noted = |node: &&Node| {
        noted.get(&node.name_any()).is_some_and(|it| it.record.node_uid == node.uid())
    };
    Ok(nodes.iter().filter(is_noted).map(Node::name_any).collect())
}

pub(crate) async fn noted_nodes(context: &Context, kube: &Kube) -> Result<Vec<String>, StepError> {
    Ok(read_all(context, kube).await?.into_keys().collect())
}

/// The most ready replicas that each workload had before a drain of this operation that is still noted.
pub(crate) async fn noted_ready(
    context: &Context,
    kube: &Kube,
) -> Result<BTreeMap<WorkloadId, u32>, StepError> {
    let (notes, mut most) = (read_all(context, kube).await?, BTreeMap::<_, u32>::new());
    for (workload, it) in notes.into_values().flat_map(|it| it.record.read().displaced) {
        let ready = most.entry(workload).or_default();
        *ready = it.ready.max(*ready);
    }
    Ok(most)
}

pub(crate) async fn noted(
    context: &Context,
    kube: &Kube,
    node: &str,
) -> Result<Option<Noted>, StepError> {
    if !Cluster::of(context)?.drains().has_read_notes {
        return Ok(inherit(context, kube).await?.remove(node));
    }
    let (noted, reader) = (store::read(kube, &key(node)).await?, owner(context)?);
    Ok(noted.filter(|it| applies(it, &reader)).map(|it| it.record.read()))
}

/// Tells this process's drains what those of an earlier one had under way.
async fn inherit(context: &Context, kube: &Kube) -> Result<BTreeMap<String, Noted>, StepError> {
    let (notes, run) = (read_all(context, kube).await?, context.run_name());
    // Only this run's own steps will be seen to end the work on a node.
    let is_own =
        |it: &Owned<Note>| it.record.returns && it.owner.as_ref().is_some_and(|it| it.run == run);
    let nodes =
        if notes.values().any(is_own) { kube.list::<Node>(None, &[]).await? } else { Vec::new() };
    let mut out_of_service =
        BTreeSet::from_iter(nodes.iter().filter(|node| is_drained(node)).map(Node::name_any));
    out_of_service.retain(|node| notes.get(node).is_some_and(is_own));
    let all = BTreeMap::from_iter(notes.into_iter().map(|(node, it)| (node, it.record.read())));
    let mut drains = Cluster::of(context)?.drains();
    if !std::mem::replace(&mut drains.has_read_notes, true) {
        for (node, noted) in &all {
            drains.inherit(node, noted.displaced.clone(), out_of_service.contains(node));
        }
    }
    Ok(all)
}

pub(super) async fn write(
    context: &Context,
    kube: &Kube,
    node: &Node,
    returns: bool,
    displaced: &Displacements,
) -> Result<(), StepError> {
    let replicas = displaced.iter().map(|(WorkloadId { namespace, kind, name }, it)| {
        (format!("{namespace}/{kind}/{name}"), (it.ready, it.here, it.api_version.clone()))
    });
    let note = Note { node_uid: node.uid(), returns, replicas: replicas.collect() };
    store::write_owned(context, kube, &key(&node.name_any()), &note).await
}

pub(crate) async fn forget(kube: &Kube, node: &str) -> Result<(), StepError> {
    store::remove(kube, &key(node)).await
}

/// Waits until each workload has as many ready replicas as it had, or as it now wants.
pub(crate) async fn wait(
    context: &Context,
    kube: &Kube,
    node: &str,
    mut displaced: Displacements,
    limit: TimeSpan,
) -> Result<(), StepError> {
    let waivers = notes::waivers(context, None)?;
    displaced.retain(|workload, _| !waivers.covers(outage::CHECK, &workload.object()));
    let waiting = Waiting { displaced, scales: Scales::default(), taken: BTreeMap::new() };
    let (polling, state) = (kube.without_retries(), Mutex::new(waiting));
    let look = || async {
        let Waiting { displaced, scales, taken } = &mut *state.lock().await;
        let (workload, what) = {
            let cache = WorkloadCache::look(context, Scope::Replicas).await?;
            let (objects, mut drains) = (&cache.objects, Cluster::of(context)?.drains());
            drains.drop_ended(objects);
            let first = awaited(node, displaced, &drains, objects, context.clock().now()).next();
            let Some((workload, what)) = first else { return Ok(Check::Done(Wait::Over)) };
            for (other, count) in drains.taken_by_others(workload, node, objects) {
                let most = taken.entry((workload.clone(), other)).or_default();
                if count > *most {
                    *most = count;
                    return Ok(Check::Done(Wait::BeginsAnew));
                }
            }
            (workload.clone(), what)
        };
        // One that is back stays back, whatever later drains take from it.
        *displaced = displaced.split_off(&workload);
        if let Some(displacement) = displaced.get_mut(&workload)
            && let Some(replicas) = scales.ask(context, &polling, &workload, displacement).await
        {
            displacement.ready = displacement.ready.min(replicas);
        }
        Ok(Check::Waiting(what))
    };
    loop {
        let wait = context.wait_briskly(limit.0, LOOK_EVERY, look).await.map_err(|error| {
            error.help("find out why with `kubectl describe`; a `workload_timeout` of 0s does not wait for such pods")
        })?;
        if matches!(wait, Wait::Over) {
            return Ok(());
        }
    }
}

struct Waiting {
    displaced: Displacements,
    scales: Scales,
    /// By workload and node: the most replicas that another drain has been seen to take.
    taken: BTreeMap<(WorkloadId, String), u32>,
}

enum Wait {
    Over,
    /// Another drain has evicted one more of the workload's pods, which gets the full time too.
    BeginsAnew,
}

//! What a step makes sure of about the workloads, before it takes a node down.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use replank_engine::{Context, ErrorKind, StepError};

use super::losses::Losses;
use super::notes;
use super::notes::{Left, record_accepted};
use super::step::{DrainOptions, evict_once_more};
use crate::Kube;
use crate::nodes::api::pods_on;
use crate::nodes::state::{is_cordoned, is_ready};
use crate::workloads::cache::{Scope, WorkloadCache};
use crate::workloads::local_data::Place;
use crate::workloads::{WorkloadId, controller, eviction, local_data, successor};

/// Refuses unless the node, as it was just read, is cordoned and empty. Pods that came back are evicted once more.
pub async fn guard_drained(context: &Context, node: &Node) -> Result<(), StepError> {
    let (name, kube) = (node.name_any(), Kube::of(context).await?);
    let refuse = |fault: String| {
        Err(StepError::refused(format!("{name} is not drained: {fault}"))
            .help("run `kube/drain` first"))
    };
    let mut alive = pods_on(&kube, &name).await?;
    // On a node that is not Ready, an evicted pod stays terminating for ever.
    alive.retain(|pod| {
        eviction::would_be_killed(pod)
            && (is_ready(node) || pod.metadata.deletion_timestamp.is_none())
    });
    if !alive.is_empty() {
        let (left, cache) = (
            Left::on(context, &name)?,
            WorkloadCache::look_patiently(context, Scope::Replicas).await?,
        );
        let has_come_back = |pod: &Pod| {
            let has_owner = controller(pod).is_some() || successor::released_from(pod).is_some();
            has_owner
                && (cache.objects.comes_back(pod) || left.came_back.contains(&WorkloadId::of(pod)))
        };
        if let Some(pod) = alive.iter().find(|pod| !is_cordoned(node) || !has_come_back(pod)) {
            return refuse(format!("pod {} runs on it", eviction::name(pod)));
        }
    }
    if !is_cordoned(node) {
        return refuse("it is not cordoned".to_owned());
    }
    if !alive.is_empty() {
        // Whatever they hold, they have had only since the drain.
        let options = DrainOptions {
            delete_emptydir_data: Some(true),
            is_unavoidable: true,
            ..DrainOptions::default()
        };
        evict_once_more(context, &kube, node, &options).await?;
    }
    Ok(())
}

/// [`guard_drained`] once more, if a pod has landed since whose workload has not come back before.
pub async fn guard_late_pods(context: &Context, node: &Node) -> Result<(), StepError> {
    let (name, kube) = (node.name_any(), Kube::of(context).await?);
    let (left, pods) = (Left::on(context, &name)?, pods_on(&kube, &name).await?);
    let is_late = |pod: &Pod| {
        eviction::would_be_killed(pod) && !left.came_back.contains(&WorkloadId::of(pod))
    };
    if pods.iter().any(is_late) { guard_drained(context, node).await } else { Ok(()) }
}

/// Refuses if data that exists only on this node's disk would be lost with it, unless that is waived.
pub async fn guard_local_data(context: &Context, node: &Node) -> Result<(), StepError> {
    let (name, waivers) = (node.name_any(), notes::waivers(context, None)?);
    let (left, cache) = (
        Left::on(context, &name)?,
        WorkloadCache::look_patiently(context, Scope::Everything).await?,
    );
    let folders = left.data.iter().filter(|it| !matches!(it.place, Place::Volume { .. })).cloned();
    let volumes = local_data::on_node(node, &cache.objects);
    // A machine that is off needs no drain, so no drain may have seen its pods.
    let pods = cache.objects.pods.on(&name);
    let undrained = pods.flat_map(|pod| local_data::of_pod(pod, &cache.objects, Some(true)));
    let data = folders.chain(undrained).chain(volumes.iter().map(|it| left.as_first_seen(it)));
    let mut losses = Losses::default();
    losses.add_data(data, true, &waivers);
    if let Some(refusal) = losses.refusal(&format!("deleting {name}")) {
        return Err(refusal.with_kind(ErrorKind::Refused));
    }
    losses
        .accepted
        .iter()
        .try_for_each(|it| record_accepted(context, local_data::CHECK, &it.workload))
}

//! Whether a workload wants pods. One that does not has no outage.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Objects, WorkloadId, is_replica};

#[derive(PartialEq, Eq)]
pub(crate) enum Wants {
    Pods,
    /// It is scaled to zero, or deleted.
    None,
    /// Only its controller's object can tell. See [`by_owner`].
    AskOwner,
}

/// Whether [`Objects`] holds controllers of its kind.
pub(crate) fn is_cached(workload: &WorkloadId) -> bool {
    matches!(workload.kind.as_str(), "Deployment" | "StatefulSet")
}

pub(crate) fn of(objects: &Objects, workload: &WorkloadId) -> Wants {
    let WorkloadId { namespace, kind, name } = workload;
    let metadata = match kind.as_str() {
        "Deployment" => objects.deployments.get(namespace, name).map(|it| &it.metadata),
        "StatefulSet" => objects.stateful_sets.get(namespace, name).map(|it| &it.metadata),
        _ => None,
    };
    let mut replicas = objects.pods.of(workload).filter(|pod| is_replica(pod));
    match metadata {
        Some(it) if it.deletion_timestamp.is_some() => Wants::None,
        Some(_) if objects.desired(workload) == Some(0) => Wants::None,
        Some(_) => Wants::Pods,
        None if is_cached(workload) && objects.pods.ready(workload) == 0 => Wants::None,
        None if replicas.any(|pod| pod.metadata.deletion_timestamp.is_none()) => Wants::Pods,
        None => Wants::AskOwner,
    }
}

/// By the object of any other controller, such as a ReplicaSet or an operator's custom resource.
pub(crate) fn by_owner(owner: &Value) -> bool {
    owner["metadata"]["deletionTimestamp"].is_null() && owner["spec"]["replicas"] != 0
}

/// Every workload that has a ready replica, or is known to want one.
pub(crate) fn all(objects: &Objects) -> BTreeSet<WorkloadId> {
    let named = |kind| move |(namespace, name)| WorkloadId::new(namespace, kind, name);
    (objects.deployments.names().map(named("Deployment")))
        .chain(objects.stateful_sets.names().map(named("StatefulSet")))
        .chain(objects.pods.workloads().cloned())
        .filter(|it| objects.pods.ready(it) > 0 || of(objects, it) == Wants::Pods)
        .collect()
}

//! A StatefulSet that starts its pods in order makes none while an earlier one is not ready.

use k8s_openapi::api::apps::v1::StatefulSetSpec;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{Objects, WorkloadId, serves};

fn ordered_spec<'a>(workload: &WorkloadId, objects: &'a Objects) -> Option<&'a StatefulSetSpec> {
    let WorkloadId { namespace, kind, name } = workload;
    let set = objects.stateful_sets.get(namespace, name).filter(|_| kind == "StatefulSet")?;
    set.spec.as_ref().filter(|it| it.pod_management_policy.as_deref() != Some("Parallel"))
}

pub(crate) fn is_ordered(workload: &WorkloadId, objects: &Objects) -> bool {
    ordered_spec(workload, objects).is_some()
}

/// The names of the pods that would have to become ready before this one could be made again.
pub(crate) fn unready_before(pod: &Pod, objects: &Objects) -> Vec<String> {
    let workload @ WorkloadId { namespace, name, .. } = &WorkloadId::of(pod);
    let Some(spec) = ordered_spec(workload, objects) else { return Vec::new() };
    let first = spec.ordinals.as_ref().and_then(|it| it.start).unwrap_or(0);
    let own = pod.name_any().rsplit('-').next().and_then(|it| it.parse().ok()).unwrap_or(first);
    (first..own)
        .map(|ordinal| format!("{name}-{ordinal}"))
        .filter(|earlier| !objects.pods.get(namespace, earlier).is_some_and(serves))
        .collect()
}

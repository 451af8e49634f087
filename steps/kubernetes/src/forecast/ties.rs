//! The nodes that must keep their names, since a workload could run on no successor of another name.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Node, PodTemplateSpec};
use kube::{Resource, ResourceExt};

use super::cluster::is_live;
use super::constraints::{Constraints, successor_of};
use crate::workloads::{Objects, WorkloadId, namespace_of};

/// Each with a workload that is tied to it. Templates count too, since a workload may have no pod just now.
pub(crate) fn tied_nodes(objects: &Objects, nodes: &[Node]) -> BTreeMap<String, WorkloadId> {
    // Each pod of a DaemonSet names its node, and no controller makes a lone pod again.
    let workloads = objects
        .pods
        .workloads()
        .filter(|it| !it.kind.starts_with("DaemonSet") && !matches!(&*it.kind, "Pod" | "Node"));
    let of_pods = workloads.flat_map(|id| {
        objects
            .pods
            .of(id)
            .filter(|pod| is_live(pod))
            .map(|pod| (id.clone(), Constraints::of_pod(pod, id, objects)))
    });
    let of_templates = (objects
        .deployments
        .iter()
        .filter_map(|it| Some(of_template(it, &it.spec.as_ref()?.template))))
    .chain(
        objects
            .stateful_sets
            .iter()
            .filter_map(|it| Some(of_template(it, &it.spec.as_ref()?.template))),
    )
    .chain(
        objects
            .daemon_sets
            .iter()
            .filter_map(|it| Some(of_template(it, &it.spec.as_ref()?.template))),
    );

    let successors = Vec::from_iter(nodes.iter().map(|node| successor_of(node, None)));
    let (mut seen, mut tied) = (BTreeSet::new(), BTreeMap::new());
    for (workload, constraints) in of_pods.chain(of_templates) {
        if seen.insert(constraints.key()) && !successors.iter().any(|it| constraints.matches(it)) {
            for node in nodes.iter().filter(|node| constraints.matches(node)) {
                tied.entry(node.name_any()).or_insert_with(|| workload.clone());
            }
        }
    }
    tied
}

fn of_template<'a, K: Resource<DynamicType = ()>>(
    owner: &K,
    template: &'a PodTemplateSpec,
) -> (WorkloadId, Constraints<'a>) {
    (
        WorkloadId::new(namespace_of(owner), &K::kind(&()), &owner.name_any()),
        Constraints::of_template(template),
    )
}

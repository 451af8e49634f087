//! The check `do_not_evict`: the pods that a drain waits for.

use std::collections::BTreeSet;

use jiff::Timestamp;
use replank_engine::Finding;
use replank_engine::Severity::Warning;

use super::cluster::Cluster;
use crate::workloads::holds::CHECK;
use crate::workloads::{Objects, eviction, holds, is_replica, node_of};

pub(super) fn findings(cluster: &Cluster, now: Timestamp) -> Vec<Finding> {
    let finding = |workload: usize| {
        let leaving = Vec::from_iter(cluster.pods_of(workload).iter().filter(|it| it.leaves));
        let held = |evicted| {
            leaving.iter().find_map(|it| {
                Some((it.object, holds::hold(it.object, cluster.objects, evicted, now)?))
            })
        };
        let others = u32::try_from(leaving.len().checked_sub(1)?).unwrap_or(u32::MAX);
        let (problem, never_ends) = match held(0) {
            Some((pod, hold)) => {
                (format!("the drain waits for its pod to end, since {hold}"), is_replica(pod))
            }
            None => held(others).map(|_| {
                (
                    "a drain may wait for its pods to end, once evictions have used up its retries"
                        .to_owned(),
                    false,
                )
            })?,
        };
        let id = cluster.workloads[workload].id;
        let fix = match never_ends {
            true => format!(
                "such a pod does not end, so the run stops at its node: take the mark off, or give --skip-check {CHECK}:{}",
                id.object()
            ),
            false => format!(
                "the run stops if it outlasts the drain's timeout: raise that, or let it be evicted with --skip-check {CHECK}:{}",
                id.object()
            ),
        };
        Some(Warning.finding(CHECK, id.to_string(), problem, fix))
    };
    (0..cluster.workloads.len()).filter_map(finding).collect()
}

/// The nodes that are best drained last, so that the pods that are waited for have the most time to end.
pub(crate) fn nodes_with_holds(objects: &Objects, now: Timestamp) -> BTreeSet<String> {
    let held = objects.pods.iter().filter(|pod| {
        !eviction::belongs_to_node(pod) && holds::hold(pod, objects, 0, now).is_some()
    });
    held.filter_map(node_of).map(str::to_owned).collect()
}

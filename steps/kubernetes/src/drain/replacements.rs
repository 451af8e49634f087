//! Whether the pods that take the evicted ones' places have come up.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;

use super::order::{Displacements, Drains};
use crate::workloads::{
    Objects, WorkloadId, eviction, is_unschedulable, node_of, ordinals, serves,
};

/// Where a workload's missing replicas are.
pub(crate) enum Missing<'a> {
    Starting(&'a Pod),
    /// With the scheduler's reason.
    Unschedulable(&'a Pod, &'a str),
    /// Its controller cannot make the pod, and says why.
    Refused(&'a str),
    NotMade,
}

impl<'a> Missing<'a> {
    /// The newest pod speaks for them, since one that was down before is nobody's replacement.
    pub fn of(workload: &WorkloadId, objects: &'a Objects) -> Self {
        let is_down = |pod: &&Pod| {
            !serves(pod) && pod.metadata.deletion_timestamp.is_none() && !eviction::is_finished(pod)
        };
        let down = objects.pods.of(workload).filter(is_down);
        let newest = down
            .max_by_key(|pod| (&pod.metadata.creation_timestamp, why_unscheduled(pod).is_none()));
        match (why_refused(workload, objects), newest) {
            (Some(reason), _) => Self::Refused(reason),
            (_, Some(pod)) => why_unscheduled(pod)
                .map_or(Self::Starting(pod), |why| Self::Unschedulable(pod, why)),
            (_, None) => Self::NotMade,
        }
    }

    /// Words that follow "waiting for".
    pub fn describe(&self, workload: &WorkloadId, role: &str) -> String {
        match self {
            Self::Starting(pod) => format!("pod {}, {role}, to be ready", eviction::name(pod)),
            Self::Unschedulable(pod, why) => {
                format!("pod {}, {role}, to be ready ({why})", eviction::name(pod))
            }
            Self::Refused(why) => format!("a pod of {workload}, {role}, to be made ({why})"),
            Self::NotMade => format!("a pod of {workload}, {role}, to be ready"),
        }
    }
}

pub(crate) const REPLACES: &str = "which replaces an evicted one";

fn why_unscheduled(pod: &Pod) -> Option<&str> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let condition = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False")?;
    node_of(pod)
        .is_none()
        .then(|| condition.message.as_deref().unwrap_or("no node has room for it"))
}

fn why_refused<'a>(workload: &WorkloadId, objects: &'a Objects) -> Option<&'a str> {
    let mut conditions = objects.deployment(workload)?.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|it| it.type_ == "ReplicaFailure" && it.status == "True")?.message.as_deref()
}

/// The replicas that have been ready for as long as their controller asks, and for `at_least`.
pub(crate) fn available<'a>(
    workload: &'a WorkloadId,
    objects: &'a Objects,
    at_least: SignedDuration,
    now: Timestamp,
) -> impl Iterator<Item = &'a Pod> {
    let of_set = || {
        objects
            .stateful_sets
            .get(&workload.namespace, &workload.name)
            .filter(|_| workload.kind == "StatefulSet")
    };
    let seconds = match objects.deployment(workload) {
        Some(deployment) => deployment.spec.as_ref().and_then(|spec| spec.min_ready_seconds),
        None => of_set().and_then(|set| set.spec.as_ref()?.min_ready_seconds),
    };
    let needed = at_least.max(SignedDuration::from_secs(seconds.unwrap_or(0).into()));
    (objects.pods.serving(workload))
        .filter(move |(_, since)| since.is_none_or(|since| now.duration_since(since) >= needed))
        .filter_map(|(name, _)| objects.pods.get(&workload.namespace, name))
}

/// The workloads that a node's drain has left short, each with the words that follow "waiting for".
pub(crate) fn awaited<'a>(
    node: &'a str,
    displaced: &'a Displacements,
    drains: &'a Drains,
    objects: &'a Objects,
    now: Timestamp,
) -> impl Iterator<Item = (&'a WorkloadId, String)> {
    displaced.iter().filter_map(move |(workload, displacement)| {
        let elsewhere = drains.awaiting_their_nodes(workload, node, objects);
        // Its later pods are not made until that node is back, and the work on that node waits for them all.
        if elsewhere > 0
            && ordinals::is_ordered(workload, objects)
            && objects.pods.of(workload).any(is_unschedulable)
        {
            return None;
        }
        let target = displacement.target(workload, objects).saturating_sub(elsewhere);
        let is_back = objects.pods.ready(workload) >= target
            && available(workload, objects, SignedDuration::ZERO, now)
                .take(target as usize)
                .count()
                == target as usize;
        (!is_back).then(|| (workload, Missing::of(workload, objects).describe(workload, REPLACES)))
    })
}

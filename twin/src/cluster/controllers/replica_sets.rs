//! ReplicaSets and ReplicationControllers: which pods are theirs, and how many they keep.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::workloads::{Member, Orders, pod_from, reference_to, replicas_of, status_with};
use crate::cluster::kubelets::pods::{controller_of, is_finished, is_terminating, node_of};
use crate::cluster::store::workload_index::pod_selector;
use crate::cluster::store::{condition_of, is_ready};
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

impl Cluster {
    pub fn keep_replicas(&mut self) {
        for kind in [Kind::ReplicationController, Kind::ReplicaSet] {
            self.affected(kind).iter().for_each(|key| self.keep_set(kind, key));
        }
    }

    fn keep_set(&mut self, kind: Kind, key: &Key) {
        // A Deployment keeps the pods of its ReplicaSets itself.
        if self.store.get(kind, key).is_none_or(|set| controller_of(set)["kind"] == "Deployment") {
            return;
        }
        self.claim_pods(kind, key);
        let Some(set) = self.store.get(kind, key) else { return };
        let mut pods = self.members_of(set);
        pods.retain(|pod| !pod.terminating);
        let (wanted, status) = (replicas_of(set), status_of(set, &pods));
        let stop = surplus(pods.iter().collect(), pods.len().saturating_sub(wanted));
        let start = (pods.len()..wanted).map(|_| pod_from(kind, set, &[])).collect();
        self.carry_out(kind, key, Orders { status, stop, start });
    }

    /// Releases the set's pods that its selector no longer picks, and adopts those without a controller that it does.
    pub(super) fn claim_pods(&mut self, kind: Kind, key: &Key) {
        let Some(set) = self.store.get(kind, key) else { return };
        let Some(selector) = pod_selector(kind, set) else { return };
        let is_active = |(_, pod): &(&Key, &Value)| !is_finished(pod) && !is_terminating(pod);
        let others = |pod: &Value| {
            let owners = pod["metadata"]["ownerReferences"].items().iter();
            Vec::from_iter(owners.filter(|it| it["uid"] != set["metadata"]["uid"]).cloned())
        };
        let strays = self.pods_of(set).filter(is_active).filter(|(_, pod)| !selector.matches(pod));
        let mut changes = Vec::from_iter(strays.map(|(key, pod)| (key.clone(), others(pod))));
        for (key, pod) in self.store.pods_matching(&key.namespace, selector).filter(is_active) {
            if controller_of(pod).is_null() {
                changes.push((key.clone(), [others(pod), vec![reference_to(kind, set)]].concat()));
            }
        }
        for (pod, owners) in changes {
            let is_released = owners.iter().all(|owner| owner["controller"] != true);
            let timers = self.memory.pods.entry(pod.clone()).or_default();
            timers.released = is_released.then(|| self.store.revision());
            let owners = if owners.is_empty() { Value::Null } else { json!(owners) };
            self.store.set(Kind::Pod, &pod, &["metadata", "ownerReferences"], owners);
        }
    }
}

pub(super) fn status_of(set: &Value, pods: &[Member<'_>]) -> Value {
    let ready = pods.iter().filter(|it| it.ready).count();
    let mut status = status_with(set, &[("readyReplicas", ready), ("availableReplicas", ready)]);
    status["replicas"] = json!(pods.len());
    status
}

/// The `count` pods that a ReplicaSet deletes first.
pub(super) fn surplus(mut pods: Vec<&Member<'_>>, count: usize) -> Vec<Key> {
    if count == 0 {
        return Vec::new();
    }
    let nodes = Vec::from_iter(pods.iter().map(|member| node_of(member.pod)));
    pods.sort_by_cached_key(|Member { pod, .. }| {
        let metadata = &pod["metadata"];
        (
            !node_of(pod).is_empty(),
            pod["status"]["phase"] != "Pending",
            is_ready(pod),
            metadata["annotations"][DELETION_COST].text().parse::<i32>().unwrap_or(0),
            Reverse(nodes.iter().filter(|node| **node == node_of(pod)).count()),
            Reverse(condition_of(pod, "Ready")["lastTransitionTime"].text()),
            Reverse(metadata["creationTimestamp"].text()),
        )
    });
    pods.iter().take(count).map(|pod| pod.key.clone()).collect()
}

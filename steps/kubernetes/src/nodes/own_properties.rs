//! Which of a Node's labels, annotations and taints are the operator's own.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::marks::Mark;
use super::state::{is_cordoned, taints};

/// Keys that the kubelet, the cloud, a network plugin or replank sets. A trailing `/` stands for a whole prefix.
const SYSTEM_KEYS: &[&str] = &[
    "alpha.kubernetes.io/provided-node-ip",
    "beta.kubernetes.io/",
    "csi.volume.kubernetes.io/",
    "DeletionCandidateOfClusterAutoscaler",
    "failure-domain.beta.kubernetes.io/",
    "flannel.alpha.coreos.com/",
    "kubelet.kubernetes.io/",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/role",
    "network.cilium.io/",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node.alpha.kubernetes.io/",
    "node.cilium.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.kubernetes.io/",
    "projectcalico.org/",
    "replank/",
    "ToBeDeletedByClusterAutoscaler",
    "topology.disk.csi.azure.com/",
    "topology.kubernetes.io/",
    "volumes.kubernetes.io/",
];

fn is_own(key: &str, of_kinds: &[&str]) -> bool {
    let is_system = |system: &&str| {
        if system.ends_with('/') { key.starts_with(system) } else { key == *system }
    };
    key == super::marks::EXCLUDED_LABEL
        || !(SYSTEM_KEYS.iter().chain(of_kinds).any(is_system) || key.starts_with("io.cilium."))
}

/// What an operator gave a node, and so its successor should have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OwnProperties {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    taints: Vec<Taint>,
    cordoned: bool,
}

impl OwnProperties {
    /// `of_kinds` are the keys that a kind of cluster sets, as in [`ClusterKind::node_keys`](crate::ClusterKind::node_keys).
    pub fn of(node: &Node, of_kinds: &[&str]) -> Self {
        let mut node = node.clone();
        Mark::ALL.iter().for_each(|mark| mark.remove(&mut node));
        let own = |map: &BTreeMap<String, String>| {
            map.clone().into_iter().filter(|(key, _)| is_own(key, of_kinds)).collect()
        };
        Self {
            labels: own(node.labels()),
            annotations: own(node.annotations()),
            taints: taints(&node)
                .iter()
                .filter(|taint| is_own(&taint.key, of_kinds))
                .cloned()
                .collect(),
            cordoned: is_cordoned(&node),
        }
    }

    /// Takes out the labels and annotations whose value is the old node's name, and gives their keys.
    ///
    /// A storage driver sets those, and pins volumes to them. On another node they would draw pods to an empty disk.
    pub fn remove_name(&mut self, name: &str) -> Vec<String> {
        let mut keys = Vec::new();
        for map in [&mut self.labels, &mut self.annotations] {
            let named = map.extract_if(.., |_, value| value.eq_ignore_ascii_case(name));
            keys.extend(named.map(|(key, _)| key));
        }
        keys
    }

    /// Adds what the node lacks. What its own template gave it wins.
    pub fn give_to(&self, node: &mut Node) {
        for (key, value) in &self.labels {
            node.labels_mut().entry(key.clone()).or_insert_with(|| value.clone());
        }
        for (key, value) in &self.annotations {
            node.annotations_mut().entry(key.clone()).or_insert_with(|| value.clone());
        }
        let spec = node.spec.get_or_insert_default();
        let taints = spec.taints.get_or_insert_default();
        for taint in &self.taints {
            if !taints.iter().any(|has| has.key == taint.key && has.effect == taint.effect) {
                taints.push(taint.clone());
            }
        }
        if self.cordoned {
            spec.unschedulable = Some(true);
        }
    }
}

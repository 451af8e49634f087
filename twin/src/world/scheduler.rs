//! Choosing a node for each pod that has none.

use serde_json::{Value, json};

use super::pods::{controller_of, is_terminating, node_of};
use super::store::is_ready;
use super::{Key, Kind, Selector, World};
use crate::json::Lookup;

impl World {
    pub(super) fn schedule_pods(&mut self) {
        let waiting = self.store.all(Kind::Pod).filter(|(_, pod)| node_of(pod).is_empty());
        for key in waiting.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            let node = self.store.get(Kind::Pod, &key).and_then(|pod| self.best_node(pod));
            let condition = match node {
                Some(node) => {
                    self.store.set(Kind::Pod, &key, &["spec", "nodeName"], json!(node.name));
                    json!({ "type": "PodScheduled", "status": "True" })
                }
                None => {
                    json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" })
                }
            };
            self.store.set(Kind::Pod, &key, &["status", "conditions"], json!([condition]));
        }
    }

    /// Avoids PreferNoSchedule first, then the pod's siblings, then busy nodes.
    fn best_node(&self, pod: &Value) -> Option<Key> {
        let owner = &controller_of(pod)["uid"];
        let open = |node: &Value| is_ready(node) && node["spec"]["unschedulable"] != true;
        let nodes = self.store.all(Kind::Node).filter(|(_, node)| open(node) && fits(pod, node));
        let best = nodes.min_by_key(|(key, node)| {
            let pods = self.store.all(Kind::Pod).map(|(_, pod)| pod);
            let pods: Vec<_> =
                pods.filter(|it| node_of(it) == key.name && !is_terminating(it)).collect();
            let siblings =
                pods.iter().filter(|other| controller_of(other)["uid"] == *owner).count();
            (untolerated(pod, node).count(), siblings, pods.len())
        });
        best.map(|(key, _)| key.clone())
    }
}

/// Whether a pod, or a pod template, may be put on the node.
pub(super) fn fits(pod: &Value, node: &Value) -> bool {
    Selector::from_labels(&pod["spec"]["nodeSelector"]).matches(node)
        && untolerated(pod, node).all(|taint| taint["effect"] == "PreferNoSchedule")
}

fn untolerated<'a>(pod: &'a Value, node: &'a Value) -> impl Iterator<Item = &'a Value> {
    let tolerations = pod["spec"]["tolerations"].items();
    let taints = node["spec"]["taints"].items().iter();
    taints.filter(|taint| !tolerations.iter().any(|toleration| tolerates(toleration, taint)))
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field: &str| toleration[field].filled().is_none_or(|it| taint[field] == it);
    covers("key")
        && covers("effect")
        && (toleration["operator"] == "Exists"
            || toleration["value"].text() == taint["value"].text())
}

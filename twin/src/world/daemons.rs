//! The DaemonSet controller.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pods::controller_of;
use super::scheduler::fits;
use super::workloads::{
    Orders, REVISION_HASH, pod_from, reference_to, share, status_with, template_hash,
};
use super::{Key, Kind, Selector, World};
use crate::json::Lookup;

/// The annotation in which the API server counts a DaemonSet's templates.
pub(crate) const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

impl World {
    pub(super) fn keep_daemons(&mut self) {
        let mut keys = self.stirred(Kind::DaemonSet);
        if self.news("nodes of daemons", &[Kind::Node]).is_some() {
            keys = self.store.keys(Kind::DaemonSet);
        }
        keys.iter().for_each(|key| self.keep_daemon(key));
    }

    fn keep_daemon(&mut self, key: &Key) {
        let Some(hash) = self.record_revision(key) else { return };
        let Some(set) = self.store.get(Kind::DaemonSet, key) else { return };
        let model = model_pod(set, &hash);
        let selector = Selector::from_labels(&model["spec"]["nodeSelector"]);
        let pods = BTreeMap::from_iter(self.members_of(set).into_iter().map(|it| (it.node, it)));
        let (mut orders, mut placed, mut misplaced) = (Orders::default(), Vec::new(), 0);
        for (Key { name, .. }, node) in self.store.all(Kind::Node) {
            match (fits(&model, node), pods.get(name.as_str())) {
                (true, Some(pod)) => placed.push(pod),
                (true, None) => {
                    let mut pod = model.clone();
                    pod.put(&["spec", "nodeName"], json!(name));
                    orders.start.push(pod);
                }
                // A taint that keeps new pods off a node lets this one stay.
                (false, Some(pod)) => {
                    misplaced += 1;
                    orders.stop.extend((!selector.matches(node)).then(|| pod.key.clone()));
                }
                (false, None) => {}
            }
        }

        let desired = placed.len() + orders.start.len();
        let ready = placed.iter().filter(|pod| pod.ready).count();
        let old = Vec::from_iter(placed.iter().filter(|pod| !pod.has(REVISION_HASH, &hash)));
        let strategy = &set["spec"]["updateStrategy"];
        if strategy["type"] != "OnDelete" {
            let most =
                share(&strategy["rollingUpdate"]["maxUnavailable"], desired, usize::div_ceil);
            let room = most.unwrap_or(1).max(1).saturating_sub(desired - ready);
            let broken = old.iter().filter(|pod| !pod.ready);
            let next = old.iter().filter(|pod| pod.ready).take(room);
            orders.stop.extend(broken.chain(next).map(|pod| pod.key.clone()));
        }
        orders.status = status_with(
            set,
            &[
                ("updatedNumberScheduled", placed.len() - old.len()),
                ("numberAvailable", ready),
                ("numberUnavailable", desired - ready),
            ],
        );
        for (field, count) in [
            ("desiredNumberScheduled", desired),
            ("currentNumberScheduled", placed.len()),
            ("numberMisscheduled", misplaced),
            ("numberReady", ready),
        ] {
            orders.status[field] = json!(count);
        }
        self.carry_out(Kind::DaemonSet, key, orders);
    }

    pub(super) fn revisions_of<'a>(
        &'a self,
        owner: &'a Value,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        let metadata = &owner["metadata"];
        let revisions = self.store.within(Kind::Revision, metadata["namespace"].text());
        revisions.filter(|(_, revision)| controller_of(revision)["uid"] == metadata["uid"])
    }

    /// Makes the ControllerRevision of its present template the highest, and gives its hash.
    fn record_revision(&mut self, key: &Key) -> Option<String> {
        let set = self.store.get(Kind::DaemonSet, key)?;
        let hash = template_hash(set);
        let name = format!("{}-{hash}", key.name);
        let numbers =
            self.revisions_of(set).filter_map(|(key, it)| Some((it["revision"].as_u64()?, key)));
        let highest = numbers.max();
        if highest.is_none_or(|(_, key)| key.name != name) {
            let template = &set["spec"]["template"];
            let mut labels = template["metadata"]["labels"].clone();
            labels.put(&[REVISION_HASH], json!(hash));
            let revision = json!({
                "metadata": {
                    "name": name, "namespace": key.namespace, "labels": labels,
                    "ownerReferences": [reference_to(Kind::DaemonSet, set)],
                },
                "data": { "spec": { "template": template } },
                "revision": highest.map_or(1, |(number, _)| number.saturating_add(1)),
            });
            self.create(Kind::Revision, revision);
        }
        Some(hash)
    }
}

/// A daemon's pod runs on a cordoned node too.
fn model_pod(set: &Value, hash: &str) -> Value {
    let generation = set["metadata"]["annotations"][TEMPLATE_GENERATION].text();
    let labels = [(REVISION_HASH, hash), ("pod-template-generation", generation)];
    let mut pod = pod_from(Kind::DaemonSet, set, &labels);
    let mut tolerations = pod["spec"]["tolerations"].items().to_vec();
    tolerations.push(json!({
        "key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule",
    }));
    pod.put(&["spec", "tolerations"], json!(tolerations));
    pod
}

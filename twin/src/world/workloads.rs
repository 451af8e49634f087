//! The Deployment, StatefulSet and DaemonSet controllers.
//!
//! ReplicaSets are not stored. A Deployment's pods refer to one that shares its UID.

use serde_json::{Value, json};

use super::pods::{controller_of, is_terminating, node_of};
use super::scheduler::fits;
use super::store::is_ready;
use super::{Key, Kind, World};
use crate::json::Lookup;

pub(super) fn replicas_of(deployment: &Value) -> usize {
    deployment["spec"]["replicas"].as_u64().map_or(1, |replicas| replicas as usize)
}

impl World {
    /// The pods of a Deployment or DaemonSet, terminating ones included.
    pub(super) fn pods_of<'a>(
        &'a self,
        owner: &'a Value,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        let (namespace, uid) = (owner["metadata"]["namespace"].text(), &owner["metadata"]["uid"]);
        let pods = self.store.all(Kind::Pod);
        pods.filter(move |(key, pod)| {
            key.namespace == namespace && controller_of(pod)["uid"] == *uid
        })
    }

    /// Deletes a Deployment or DaemonSet with its pods.
    pub fn delete_with_pods(&mut self, kind: Kind, key: &Key) {
        let Some(owner) = self.store.get(kind, key) else { return };
        for pod in self.pods_of(owner).map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.terminate_pod(&pod, None);
        }
        self.remove(kind, key);
    }

    pub(super) fn keep_replicas(&mut self) {
        for key in self.store.keys(Kind::Deployment) {
            let Some(deployment) = self.store.get(Kind::Deployment, &key) else { continue };
            let wanted = replicas_of(deployment);
            let pods = self.pods_of(deployment).filter(|(_, pod)| !is_terminating(pod));
            let mut pods: Vec<_> = pods.map(|(key, pod)| (!is_ready(pod), key.clone())).collect();
            // Ready pods first: scaling down takes from the end.
            pods.sort();
            let ready = pods.iter().filter(|(unready, _)| !unready).count();
            let mut status = json!({ "observedGeneration": deployment["metadata"]["generation"] });
            for (field, count) in [
                ("replicas", pods.len()),
                ("updatedReplicas", pods.len()),
                ("readyReplicas", ready),
                ("availableReplicas", ready),
                ("unavailableReplicas", pods.len() - ready),
            ] {
                // The API server leaves out zeros here.
                if count > 0 {
                    status[field] = json!(count);
                }
            }
            self.store.set(Kind::Deployment, &key, &["status"], status);
            for (_, surplus) in pods.iter().skip(wanted) {
                self.terminate_pod(surplus, None);
            }
            for _ in pods.len()..wanted {
                self.create_pod_for(Kind::Deployment, &key, None, None);
            }
        }
        self.store.keys(Kind::StatefulSet).iter().for_each(|key| self.keep_ordinals(key));
    }

    /// As under the policy `Parallel`. A pod is made again only once the old one of its name is gone.
    fn keep_ordinals(&mut self, key: &Key) {
        let Some(set) = self.store.get(Kind::StatefulSet, key) else { return };
        let wanted =
            Vec::from_iter((0..replicas_of(set)).map(|ordinal| format!("{}-{ordinal}", key.name)));
        let pods = Vec::from_iter(
            self.pods_of(set).map(|(key, pod)| (key.clone(), is_ready(pod), is_terminating(pod))),
        );
        let mut status =
            json!({ "observedGeneration": set["metadata"]["generation"], "replicas": pods.len() });
        match pods.iter().filter(|(_, ready, terminating)| *ready && !terminating).count() {
            0 => {}
            ready => status["readyReplicas"] = json!(ready),
        }
        self.store.set(Kind::StatefulSet, key, &["status"], status);
        for (surplus, ..) in
            pods.iter().filter(|(pod, _, terminating)| !terminating && !wanted.contains(&pod.name))
        {
            self.terminate_pod(surplus, None);
        }
        for name in wanted.into_iter().filter(|name| pods.iter().all(|(pod, ..)| pod.name != *name))
        {
            self.create_pod_for(Kind::StatefulSet, key, Some(name), None);
        }
    }

    pub(super) fn keep_daemons(&mut self) {
        for key in self.store.keys(Kind::DaemonSet) {
            let Some(daemons) = self.store.get(Kind::DaemonSet, &key) else { continue };
            let pods: Vec<_> = self.pods_of(daemons).map(|(_, pod)| pod).collect();
            let (mut scheduled, mut ready, mut bare_nodes) = (0, 0, Vec::new());
            for (node_key, node) in self.store.all(Kind::Node) {
                if let Some(pod) = pods.iter().find(|pod| node_of(pod) == node_key.name) {
                    scheduled += 1;
                    ready += usize::from(is_ready(pod));
                } else if fits(&daemons["spec"]["template"], node) {
                    bare_nodes.push(node_key.name.clone());
                }
            }
            let status = json!({
                "observedGeneration": daemons["metadata"]["generation"],
                "desiredNumberScheduled": scheduled + bare_nodes.len(),
                "currentNumberScheduled": scheduled,
                "updatedNumberScheduled": scheduled,
                "numberMisscheduled": 0,
                "numberReady": ready,
                "numberAvailable": ready,
            });
            self.store.set(Kind::DaemonSet, &key, &["status"], status);
            for node in bare_nodes {
                self.create_pod_for(Kind::DaemonSet, &key, None, Some(&node));
            }
        }
    }

    fn create_pod_for(&mut self, kind: Kind, key: &Key, name: Option<String>, node: Option<&str>) {
        let Some(owner) = self.store.get(kind, key) else { return };
        let uid = owner["metadata"]["uid"].text();
        let (owner_kind, owner_name) = match kind {
            Kind::Deployment => ("ReplicaSet", format!("{}-{uid:.8}", key.name)),
            _ => (kind.name(), key.name.clone()),
        };
        let mut pod = owner["spec"]["template"].clone();
        pod.put(
            &["metadata", "name"],
            json!(name.unwrap_or_else(|| format!("{owner_name}-{}", self.ids.hex(6)))),
        );
        pod.put(&["metadata", "namespace"], json!(key.namespace));
        let reference = json!({
            "apiVersion": "apps/v1", "kind": owner_kind, "name": owner_name, "uid": uid,
            "controller": true, "blockOwnerDeletion": true,
        });
        pod.put(&["metadata", "ownerReferences"], json!([reference]));
        if let Some(node) = node {
            pod.put(&["spec", "nodeName"], json!(node));
        }
        self.create(Kind::Pod, pod);
    }
}

//! What deleting an object sets off, and the emptying of deleted namespaces.

use serde_json::json;

use crate::cluster::kubelets::pods::is_terminating;
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

impl Cluster {
    /// Deletes an object with what depends on it. Some kinds linger until a controller is done.
    pub fn delete(&mut self, kind: Kind, key: &Key) {
        let Some(object) = self.store.get(kind, key) else { return };
        match kind {
            Kind::Pod => self.terminate_pod(key, None),
            Kind::Definition => self.delete_definition(key),
            Kind::Namespace | Kind::Claim if is_terminating(object) => {}
            Kind::Namespace | Kind::Claim => {
                let now = self.clock.stamp_now();
                self.store.update(kind, key, |object| {
                    object.put(&["metadata", "deletionTimestamp"], json!(now));
                    if kind == Kind::Namespace {
                        object.put(&["status", "phase"], json!("Terminating"));
                    }
                });
            }
            Kind::Service => {
                self.remove(Kind::Endpoints, key);
                self.remove(kind, key);
            }
            _ if kind.is_workload() => {
                let pods = Vec::from_iter(self.pods_of(object).map(|(key, _)| key.clone()));
                let history = Vec::from_iter(self.revisions_of(object).map(|(key, _)| key.clone()));
                let sets = Vec::from_iter(self.sets_of(object).map(|(key, _)| key.clone()));
                sets.iter().for_each(|set| self.remove(Kind::ReplicaSet, set));
                pods.iter().for_each(|pod| self.terminate_pod(pod, None));
                history.iter().for_each(|revision| self.remove(Kind::Revision, revision));
                self.remove(kind, key);
            }
            _ => self.remove(kind, key),
        }
    }

    pub fn empty_namespaces(&mut self) {
        if self
            .changed_since_last_run("namespaces", &[Kind::Namespace, Kind::Pod, Kind::Claim])
            .is_none()
        {
            return;
        }
        let deleted = self.store.all(Kind::Namespace).filter(|(_, it)| is_terminating(it));
        for namespace in Vec::from_iter(deleted.map(|(key, _)| key.clone())) {
            let contents = self.store.contents_of(&namespace.name);
            contents.iter().for_each(|(kind, key)| self.delete(*kind, key));
            if self.store.contents_of(&namespace.name).is_empty() {
                self.remove(Kind::Namespace, &namespace);
            }
        }
    }
}

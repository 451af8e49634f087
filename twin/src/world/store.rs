//! The Kubernetes objects, kept as the JSON that the API serves.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::World;
use crate::json::{Lookup, without_nulls};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Node,
    Pod,
    Namespace,
    ConfigMap,
    Lease,
    Deployment,
    DaemonSet,
    StatefulSet,
    Budget,
    VolumeAttachment,
}

impl Kind {
    pub const ALL: [Kind; 10] = [
        Self::Node,
        Self::Pod,
        Self::Namespace,
        Self::ConfigMap,
        Self::Lease,
        Self::Deployment,
        Self::DaemonSet,
        Self::StatefulSet,
        Self::Budget,
        Self::VolumeAttachment,
    ];

    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Node => ("v1", "Node", "nodes"),
            Self::Pod => ("v1", "Pod", "pods"),
            Self::Namespace => ("v1", "Namespace", "namespaces"),
            Self::ConfigMap => ("v1", "ConfigMap", "configmaps"),
            Self::Lease => ("coordination.k8s.io/v1", "Lease", "leases"),
            Self::Deployment => ("apps/v1", "Deployment", "deployments"),
            Self::DaemonSet => ("apps/v1", "DaemonSet", "daemonsets"),
            Self::StatefulSet => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::Budget => ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
            Self::VolumeAttachment => {
                ("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments")
            }
        }
    }

    pub fn api_version(self) -> &'static str {
        self.names().0
    }

    pub fn name(self) -> &'static str {
        self.names().1
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Node | Self::Namespace | Self::VolumeAttachment)
    }

    pub fn has_generation(self) -> bool {
        matches!(self, Self::Deployment | Self::DaemonSet | Self::StatefulSet | Self::Budget)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// Empty for an object outside namespaces.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn global(name: &str) -> Self {
        Self::new("", name)
    }

    pub fn of(object: &Value) -> Self {
        Self::new(object["metadata"]["namespace"].text(), object["metadata"]["name"].text())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => write!(out, "{}", self.name),
            namespace => write!(out, "{namespace}/{}", self.name),
        }
    }
}

#[derive(Default)]
pub(crate) struct Store {
    objects: BTreeMap<Kind, BTreeMap<Key, Value>>,
    revision: u64,
}

impl Store {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Value> {
        self.objects.get(&kind)?.get(key)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Value)> {
        self.objects.get(&kind).into_iter().flatten()
    }

    pub fn keys(&self, kind: Kind) -> Vec<Key> {
        self.all(kind).map(|(key, _)| key.clone()).collect()
    }

    /// Changes an object, if it exists, and gives it a new resourceVersion.
    pub fn update(&mut self, kind: Kind, key: &Key, change: impl FnOnce(&mut Value)) {
        if let Some(object) = self.objects.get_mut(&kind).and_then(|all| all.get_mut(key)) {
            change(object);
            self.revision += 1;
            object.put(&["metadata", "resourceVersion"], json!(self.revision.to_string()));
        }
    }

    /// Sets one field. Writing the value that it has is no change, so controllers come to rest.
    pub fn set(&mut self, kind: Kind, key: &Key, path: &[&str], value: Value) {
        let current = self.get(kind, key).map(|all| path.iter().fold(all, |at, step| &at[*step]));
        if current != Some(&value) {
            self.update(kind, key, |object| object.put(path, value));
        }
    }

    pub(super) fn clear(&mut self) {
        self.objects.clear();
    }
}

impl World {
    /// Adds what the API server adds to a new object.
    pub fn stamp_new(&mut self, kind: Kind, object: Value) -> Value {
        let mut stamped = json!({ "apiVersion": kind.api_version(), "kind": kind.name() });
        if let Value::Object(members) = without_nulls(object) {
            members.into_iter().for_each(|(key, value)| stamped.put(&[&key], value));
        }
        stamped.put(&["metadata", "uid"], json!(self.ids.uuid()));
        stamped.put(&["metadata", "creationTimestamp"], json!(self.clock.stamp_now()));
        if kind.has_generation() {
            stamped.put(&["metadata", "generation"], json!(1));
        }
        match kind {
            Kind::Pod => stamped.put(&["status"], json!({ "phase": "Pending" })),
            Kind::Namespace => stamped.put(&["status"], json!({ "phase": "Active" })),
            _ => {}
        }
        stamped
    }

    pub fn create(&mut self, kind: Kind, object: Value) -> Key {
        let object = self.stamp_new(kind, object);
        let key = Key::of(&object);
        self.store.objects.entry(kind).or_default().insert(key.clone(), object);
        self.store.update(kind, &key, |_| {});
        key
    }

    /// Takes an object away at once, with all that is remembered about it.
    pub fn remove(&mut self, kind: Kind, key: &Key) {
        if self.store.objects.get_mut(&kind).and_then(|all| all.remove(key)).is_none() {
            return;
        }
        self.store.revision += 1;
        match kind {
            Kind::Pod => drop(self.timers.pods.remove(key)),
            Kind::VolumeAttachment => drop(self.timers.unused.remove(key)),
            Kind::Node => {
                self.timers.silent.remove(&key.name);
                self.timers.abandoned.remove(&key.name);
                self.remove(Kind::Lease, &Key::new(super::nodes::LEASES, &key.name));
            }
            _ => {}
        }
    }
}

/// The status of a Node's or pod's `Ready` condition; empty if it has none.
pub(super) fn readiness(object: &Value) -> &str {
    let mut conditions = object["status"]["conditions"].items().iter();
    conditions.find(|condition| condition["type"] == "Ready").map_or("", |it| it["status"].text())
}

pub(super) fn is_ready(object: &Value) -> bool {
    readiness(object) == "True"
}

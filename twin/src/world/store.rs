//! The Kubernetes objects, kept as the JSON that the API serves.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use super::daemons::TEMPLATE_GENERATION;
use super::pod_index::{Place, PodIndex};
use super::{Kind, World, fill_defaults};
use crate::json::{Lookup, without_nulls};

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";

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
    /// The revision at which an object of each kind was last made, changed or removed.
    changed_at: BTreeMap<Kind, u64>,
    pods: PodIndex,
    /// Oldest first: the revisions at which a Node or a pod on it changed, with its name.
    node_log: Vec<(u64, String)>,
    /// By each value that the label `kubernetes.io/hostname` ever had: its Nodes.
    hosts: BTreeMap<String, BTreeSet<Key>>,
}

impl Store {
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn changed_at(&self, kind: Kind) -> u64 {
        self.changed_at.get(&kind).copied().unwrap_or_default()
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

    /// The objects from this key on.
    pub fn from(&self, kind: Kind, first: Key) -> impl Iterator<Item = (&Key, &Value)> {
        self.objects.get(&kind).map(|all| all.range(first..)).into_iter().flatten()
    }

    pub fn within(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = (&Key, &Value)> {
        self.from(kind, Key::new(namespace, ""))
            .take_while(move |(key, _)| key.namespace == namespace)
    }

    pub(super) fn contents_of(&self, namespace: &str) -> Vec<(Kind, Key)> {
        let of = |kind: &Kind| {
            Vec::from_iter(self.within(*kind, namespace).map(|(key, _)| (*kind, key.clone())))
        };
        self.objects.keys().flat_map(of).collect()
    }

    /// The pods that are bound to a node; with no name, those that are bound to none.
    pub fn pods_on<'a>(
        &'a self,
        node: &str,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> + use<'a> {
        self.pods_among(self.pods.by_node.get(node))
    }

    /// The Nodes that may have one of these host names, in order.
    pub fn nodes_called(&self, hosts: &BTreeSet<String>) -> impl Iterator<Item = (&Key, &Value)> {
        let keys =
            BTreeSet::from_iter(hosts.iter().filter_map(|host| self.hosts.get(host)).flatten());
        keys.into_iter().filter_map(|key| Some((key, self.get(Kind::Node, key)?)))
    }

    /// The pods whose controller has this UID.
    pub fn pods_owned_by<'a>(
        &'a self,
        uid: &str,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> + use<'a> {
        self.pods_among(self.pods.by_owner.get(uid))
    }

    pub(super) fn pods_with_claims(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.pods_among(Some(&self.pods.with_claims))
    }

    fn pods_among<'a>(
        &'a self,
        keys: Option<&'a BTreeSet<Key>>,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        keys.into_iter().flatten().filter_map(|key| Some((key, self.get(Kind::Pod, key)?)))
    }

    /// The pods that have changed since the last call.
    pub(super) fn take_changed_pods(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut self.pods.changed)
    }

    /// The names of the Nodes that have changed after `revision`, or one of whose pods has.
    pub(super) fn nodes_stirred_since(&self, revision: u64) -> BTreeSet<String> {
        let first = self.node_log.partition_point(|(at, _)| *at <= revision);
        self.node_log[first..].iter().map(|(_, name)| name.clone()).collect()
    }

    /// The workloads that have changed after `revision`, or one of whose pods has.
    pub(super) fn stirred_since(&self, kind: Kind, revision: u64) -> Vec<Key> {
        let is_stirred = |(_, workload): &(&Key, &Value)| {
            let metadata = &workload["metadata"];
            let pods = self.pods.owner_stirred_at.get(metadata["uid"].text());
            pods.is_some_and(|at| *at > revision)
                || metadata["resourceVersion"].text().parse().is_ok_and(|at: u64| at > revision)
        };
        self.all(kind).filter(is_stirred).map(|(key, _)| key.clone()).collect()
    }

    /// Changes an object, if it exists, and gives it a new resourceVersion.
    pub fn update(&mut self, kind: Kind, key: &Key, change: impl FnOnce(&mut Value)) {
        let Some(object) = self.objects.get_mut(&kind).and_then(|all| all.get_mut(key)) else {
            return;
        };
        let before = (kind == Kind::Pod).then(|| Place::of(object));
        change(object);
        self.revision += 1;
        self.changed_at.insert(kind, self.revision);
        object.put(&["metadata", "resourceVersion"], json!(self.revision.to_string()));
        self.node_log.extend(node_concerned(kind, key, object).map(|name| (self.revision, name)));
        if kind == Kind::Node {
            self.hosts
                .entry(object["metadata"]["labels"][HOSTNAME].text().to_owned())
                .or_default()
                .insert(key.clone());
        }
        if let Some(before) = before {
            self.pods.shift(key, before, Some(Place::of(object)), self.revision);
        }
    }

    /// Sets one field. Writing the value that it has is no change, so controllers come to rest.
    pub fn set(&mut self, kind: Kind, key: &Key, path: &[&str], value: Value) {
        let current = self.get(kind, key).map(|all| path.iter().fold(all, |at, step| &at[*step]));
        if current != Some(&value) {
            self.update(kind, key, |object| object.put(path, value));
        }
    }

    fn take(&mut self, kind: Kind, key: &Key) -> Option<Value> {
        let object = self.objects.get_mut(&kind)?.remove(key)?;
        self.revision += 1;
        self.changed_at.insert(kind, self.revision);
        self.node_log.extend(node_concerned(kind, key, &object).map(|name| (self.revision, name)));
        if kind == Kind::Pod {
            self.pods.shift(key, Place::of(&object), None, self.revision);
        }
        Some(object)
    }

    pub(super) fn clear(&mut self) {
        *self = Self { revision: self.revision, ..Self::default() };
    }
}

fn node_concerned(kind: Kind, key: &Key, object: &Value) -> Option<String> {
    match kind {
        Kind::Node => Some(key.name.clone()),
        Kind::Pod => object["spec"]["nodeName"].filled().map(str::to_owned),
        _ => None,
    }
}

impl World {
    /// For a controller that reads only these kinds: none if they are as it last saw them, and
    /// otherwise the revision at which it did.
    pub(super) fn news(&mut self, controller: &'static str, kinds: &[Kind]) -> Option<u64> {
        let seen = self.timers.seen.insert(controller, self.store.revision).unwrap_or_default();
        kinds.iter().any(|kind| self.store.changed_at(*kind) > seen).then_some(seen)
    }

    /// Adds what the API server adds to a new object.
    pub fn stamp_new(&mut self, kind: Kind, object: Value) -> Value {
        let mut stamped = json!({ "apiVersion": kind.api_version(), "kind": kind.name() });
        if let Value::Object(members) = without_nulls(object) {
            members.into_iter().for_each(|(key, value)| stamped.put(&[&key], value));
        }
        let api_version = stamped["apiVersion"].text().to_owned();
        fill_defaults(kind, &api_version, &mut stamped);
        stamped.put(&["metadata", "uid"], json!(self.ids.uuid()));
        stamped.put(&["metadata", "creationTimestamp"], json!(self.clock.stamp_now()));
        if kind.has_generation() {
            stamped.put(&["metadata", "generation"], json!(1));
        }
        match kind {
            Kind::Pod => stamped.put(&["status"], json!({ "phase": "Pending" })),
            Kind::Namespace => stamped.put(&["status"], json!({ "phase": "Active" })),
            Kind::DaemonSet => {
                stamped.put(&["metadata", "annotations", TEMPLATE_GENERATION], json!("1"));
            }
            Kind::Service => self.admit_service(&mut stamped),
            Kind::Claim => self.admit_claim(&mut stamped),
            _ => {}
        }
        stamped
    }

    pub fn create(&mut self, kind: Kind, object: Value) -> Key {
        let object = self.stamp_new(kind, object);
        let key = Key::of(&object);
        self.store.take(kind, &key);
        self.store.objects.entry(kind).or_default().insert(key.clone(), object);
        self.store.update(kind, &key, |_| {});
        key
    }

    /// Takes an object away at once, with all that is remembered about it.
    pub fn remove(&mut self, kind: Kind, key: &Key) {
        if self.store.take(kind, key).is_none() {
            return;
        }
        match kind {
            Kind::Pod => drop(self.timers.pods.remove(key)),
            Kind::Deployment => drop(self.timers.rollouts.remove(key)),
            Kind::DaemonSet => drop(self.timers.daemons.remove(key)),
            Kind::Service => drop(self.timers.balancers.remove(key)),
            Kind::VolumeAttachment => drop(self.timers.unused.remove(key)),
            Kind::Node => {
                self.timers.silent.remove(&key.name);
                self.timers.abandoned.remove(&key.name);
                let orphans = self.store.pods_on(&key.name).map(|(pod, _)| pod.clone());
                self.timers.restless.wake(orphans);
                self.remove(Kind::Lease, &Key::new(super::nodes::LEASES, &key.name));
            }
            _ => {}
        }
    }
}

/// The status of one of an object's conditions; empty if it has none.
pub(super) fn condition<'a>(object: &'a Value, name: &str) -> &'a str {
    let mut conditions = object["status"]["conditions"].items().iter();
    conditions.find(|condition| condition["type"] == name).map_or("", |it| it["status"].text())
}

/// The status of a Node's or pod's `Ready` condition.
pub(super) fn readiness(object: &Value) -> &str {
    condition(object, "Ready")
}

pub(super) fn is_ready(object: &Value) -> bool {
    readiness(object) == "True"
}

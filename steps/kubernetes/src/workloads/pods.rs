//! The pods, by node and by workload.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::{Store, WorkloadId, eviction, is_replica};

#[derive(Default)]
pub(crate) struct Pods {
    all: Store<Box<Pod>>,
    by_node: BTreeMap<String, BTreeSet<(String, String)>>,
    by_workload: BTreeMap<WorkloadId, Members>,
}

#[derive(Default)]
struct Members {
    names: BTreeSet<String>,
    /// The replicas that serve, and when each was first seen to. One that served from the start has no time.
    serving: BTreeMap<String, Option<Timestamp>>,
}

pub(crate) fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref().filter(|name| !name.is_empty())
}

/// Whether a Service would send to it.
pub(crate) fn serves(pod: &Pod) -> bool {
    eviction::is_ready(pod) && pod.metadata.deletion_timestamp.is_none()
}

/// Whether the scheduler has found no node for it.
pub(crate) fn is_unschedulable(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| it.conditions.iter().flatten());
    node_of(pod).is_none() && conditions.any(|it| it.reason.as_deref() == Some("Unschedulable"))
}

impl Pods {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Pod> {
        self.all.get(namespace, name).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pod> {
        self.all.iter().map(Box::as_ref)
    }

    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all.names()
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Pod> + use<'_> {
        self.all.in_namespace(namespace).map(Box::as_ref)
    }

    pub fn on(&self, node: &str) -> impl Iterator<Item = &Pod> + use<'_> {
        let names = self.by_node.get(node).into_iter().flatten();
        names.filter_map(|(namespace, name)| self.get(namespace, name))
    }

    pub fn of<'a>(&'a self, workload: &WorkloadId) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.by_workload.get_key_value(workload).into_iter().flat_map(|(workload, members)| {
            members.names.iter().filter_map(|name| self.get(&workload.namespace, name))
        })
    }

    /// Every workload that has a pod.
    pub fn workloads(&self) -> impl Iterator<Item = &WorkloadId> {
        self.by_workload.keys()
    }

    /// How many of its replicas serve.
    pub fn ready(&self, workload: &WorkloadId) -> u32 {
        let count = self.by_workload.get(workload).map_or(0, |members| members.serving.len());
        u32::try_from(count).unwrap_or(u32::MAX)
    }

    /// The names of those replicas, and when each was first seen to serve, unless it did from the start.
    pub fn serving(
        &self,
        workload: &WorkloadId,
    ) -> impl Iterator<Item = (&str, Option<Timestamp>)> + use<'_> {
        let serving = self.by_workload.get(workload).into_iter().flat_map(|it| &it.serving);
        serving.map(|(name, since)| (name.as_str(), *since))
    }

    /// Puts a pod in or takes it out, and gives the workloads whose count of ready replicas this changes.
    pub fn set(
        &mut self,
        namespace: &str,
        name: &str,
        pod: Option<Pod>,
        seen: Option<Timestamp>,
    ) -> Vec<WorkloadId> {
        let key = (namespace.to_owned(), name.to_owned());
        let (mut left, mut joined, mut since) = (None, None, seen);
        if let Some(old) = self.all.set(namespace, name, None) {
            if let Some(on_node) = node_of(&old).and_then(|node| self.by_node.get_mut(node)) {
                on_node.remove(&key);
            }
            let workload = WorkloadId::of(&old);
            let members = self.by_workload.entry(workload.clone()).or_default();
            members.names.remove(name);
            let served = members.serving.remove(name);
            if members.names.is_empty() {
                self.by_workload.remove(&workload);
            }
            if let Some(earlier) = served {
                left = Some(workload);
                if pod.as_ref().is_some_and(|pod| pod.metadata.uid == old.metadata.uid) {
                    since = earlier;
                }
            }
        }
        if let Some(pod) = pod {
            if let Some(node) = node_of(&pod) {
                self.by_node.entry(node.to_owned()).or_default().insert(key);
            }
            let workload = WorkloadId::of(&pod);
            let members = self.by_workload.entry(workload.clone()).or_default();
            members.names.insert(name.to_owned());
            if serves(&pod) && is_replica(&pod) {
                members.serving.insert(name.to_owned(), since);
                joined = Some(workload);
            }
            self.all.set(namespace, name, Some(Box::new(pod)));
        }
        if left == joined { Vec::new() } else { left.into_iter().chain(joined).collect() }
    }
}

//! A pod's life on its node: starting, stopping, and being collected.

use std::time::Duration;

use serde_json::{Value, json};

use super::containers::Containers;
use super::store::is_ready;
use super::{Key, Kind, World};
use crate::json::Lookup;

pub(super) const MIRROR: &str = "kubernetes.io/config.mirror";
const DEFAULT_GRACE_SECONDS: u64 = 30;

#[derive(Default)]
pub(super) struct PodTimers {
    /// When a kubelet first saw it.
    pub started_at: Option<Duration>,
    /// The end of its grace period.
    stops_at: Option<Duration>,
    /// Since when its Node does not exist.
    orphaned_at: Option<Duration>,
    pub containers: Containers,
}

pub(super) fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].text()
}

pub(super) fn is_terminating(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub(super) fn is_finished(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}

pub(super) fn is_healthy(pod: &Value) -> bool {
    is_ready(pod) && !is_terminating(pod)
}

fn is_mirror(pod: &Value) -> bool {
    pod["metadata"]["annotations"][MIRROR].is_string()
}

pub(super) fn controller_of(pod: &Value) -> &Value {
    let mut owners = pod["metadata"]["ownerReferences"].items().iter();
    owners.find(|owner| owner["controller"] == true).unwrap_or(&Value::Null)
}

/// The names of the persistent volume claims that it uses.
pub(super) fn claims_of(pod: &Value) -> impl Iterator<Item = &str> {
    let volumes = pod["spec"]["volumes"].items().iter();
    volumes.filter_map(|it| it["persistentVolumeClaim"]["claimName"].filled())
}

/// Whether no drain is expected to move it.
pub(super) fn is_exempt(pod: &Value) -> bool {
    controller_of(pod)["kind"] == "DaemonSet" || is_mirror(pod) || is_finished(pod)
}

pub(super) fn always_restarts(pod: &Value) -> bool {
    matches!(pod["spec"]["restartPolicy"].text(), "" | "Always")
}

impl World {
    /// Carries out an eviction that was allowed.
    pub fn evict(&mut self, key: &Key, grace_seconds: Option<u64>) {
        self.availability.taken.insert(key.clone());
        self.terminate_pod(key, grace_seconds);
    }

    /// Begins a pod's deletion. A later call can shorten its grace period, never extend it.
    pub fn terminate_pod(&mut self, key: &Key, grace_seconds: Option<u64>) {
        let Some(pod) = self.store.get(Kind::Pod, key) else { return };
        let own_grace = pod["spec"]["terminationGracePeriodSeconds"].as_u64();
        let grace = grace_seconds.or(own_grace).unwrap_or(DEFAULT_GRACE_SECONDS);
        if grace == 0 || node_of(pod).is_empty() || is_finished(pod) {
            return self.remove(Kind::Pod, key);
        }
        let stops_at = self.clock.after(Duration::from_secs(grace));
        let timers = self.timers.pods.entry(key.clone()).or_default();
        if timers.stops_at.is_some_and(|earlier| earlier <= stops_at) {
            return;
        }
        timers.stops_at = Some(stops_at);
        let deadline = self.clock.stamp(stops_at);
        self.store.update(Kind::Pod, key, |pod| {
            pod.put(&["metadata", "deletionTimestamp"], json!(deadline));
            pod.put(&["metadata", "deletionGracePeriodSeconds"], json!(grace));
        });
    }

    pub(super) fn run_pods(&mut self) {
        self.timers.restless.wake(self.store.take_changed_pods());
        self.work_through(|world| &mut world.timers.restless, Self::run_pod);
    }

    /// Whether the pod needs another look even if nothing writes to it.
    fn run_pod(&mut self, key: &Key) -> bool {
        let (now, delays) = (self.clock.now, self.description.delays);
        let Some(pod) = self.store.get(Kind::Pod, key) else { return false };
        let node = node_of(pod);
        if node.is_empty() {
            return false;
        }
        let has_node = self.store.get(Kind::Node, &Key::global(node)).is_some();
        let has_kubelet = self.kubelet_of(node).is_some();
        let component = pod["metadata"]["labels"]["component"].as_str().filter(|_| is_mirror(pod));
        let is_api_server = component == Some("kube-apiserver");
        let crashed = component.zip(self.kubelet_of(node)).is_some_and(|(component, guest)| {
            is_api_server && guest.api_server_dead || guest.stopped.iter().any(|it| it == component)
        });
        let starting = !is_ready(pod) && !is_finished(pod);
        let timers = self.timers.pods.entry(key.clone()).or_default();
        if !has_node {
            if self.clock.passed(*timers.orphaned_at.get_or_insert(now), delays.pod_collection) {
                self.remove(Kind::Pod, key);
            }
            return true;
        }
        timers.orphaned_at = None;
        let is_stopping = timers.stops_at.is_some();
        match timers.stops_at {
            // Only a kubelet can confirm that a pod has started or stopped, and one that registers wakes it.
            _ if !has_kubelet => return false,
            Some(stops_at) => {
                if self.clock.reached(stops_at) && !self.faults.is_stuck(key) {
                    self.remove(Kind::Pod, key);
                }
            }
            None if crashed => self.mark_not_ready(key),
            None => {
                let started_at = *timers.started_at.get_or_insert(now);
                if starting
                    && self.clock.passed(started_at, delays.pod_start)
                    && self.clock.reached(timers.containers.next_try)
                {
                    self.start_containers(key);
                }
            }
        }
        starting || is_stopping || is_api_server
    }

    /// What a new boot does to the pods still bound to its Node's name.
    pub(super) fn restart_pods_on(&mut self, node: &str) {
        let pods = self.store.pods_on(node);
        let pods = pods.map(|(key, pod)| (key.clone(), is_mirror(pod) || is_terminating(pod)));
        for (key, is_stale) in pods.collect::<Vec<_>>() {
            if is_stale {
                self.remove(Kind::Pod, &key);
            } else {
                self.timers.pods.remove(&key);
                self.mark_not_ready(&key);
                self.timers.restless.wake([key]);
            }
        }
    }

    pub(super) fn mark_not_ready(&mut self, key: &Key) {
        if !self.store.get(Kind::Pod, key).is_some_and(is_ready) {
            return;
        }
        let conditions = self.pod_conditions(false);
        self.store.update(Kind::Pod, key, |pod| {
            pod.put(&["status", "conditions"], conditions);
            let containers = pod.pointer_mut("/status/containerStatuses");
            for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
                container.put(&["ready"], json!(false));
            }
        });
    }

    pub(super) fn pod_conditions(&self, ready: bool) -> Value {
        json!([
            { "type": "PodScheduled", "status": "True" },
            {
                "type": "Ready",
                "status": if ready { "True" } else { "False" },
                "lastTransitionTime": self.clock.stamp_now(),
            },
        ])
    }
}

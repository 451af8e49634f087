//! Nodes: kubelets register them, and controllers notice when they fall silent.

use std::time::Duration;

use serde_json::{Value, json};

use super::guest::Guest;
use super::jobs::Ending;
use super::manifests::{self, CONTROL_PLANE};
use super::pods::is_exempt;
use super::scheduler::toleration_of;
use super::store::readiness;
use super::{Key, Kind, SCALE_SET, VM, Vm, World, release_of};
use crate::json::Lookup;

pub(super) const LEASES: &str = "kube-node-lease";
const HEARTBEAT_SECONDS: u64 = 10;
const FIRST_WITH_LEASES: (u32, u32) = (1, 14);

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
pub(super) const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
const NO_NETWORK: &str = "node.kubernetes.io/network-unavailable";
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

impl World {
    /// The guest whose running kubelet speaks for this Node.
    pub(super) fn kubelet_of(&self, node: &str) -> Option<&Guest> {
        self.cloud.vms.get(node)?.live_guest().filter(|guest| guest.registered_at.is_some())
    }

    /// Has the kubelet and the Node of this name looked at, after something happened to the VM.
    pub(super) fn stir(&mut self, name: &str) {
        self.restless_nodes.wake([name.to_owned()]);
        self.uncounted.insert(name.to_owned());
    }

    /// Only what has changed or is on its way is looked at, so a large cluster at rest costs nothing.
    pub(super) fn run_nodes(&mut self) {
        if let Some(seen) = self.news("nodes", &[Kind::Node, Kind::Pod]) {
            self.store.nodes_stirred_since(seen).iter().for_each(|name| self.stir(name));
        }
        self.work_through(
            |world| &mut world.restless_nodes,
            |world, name| {
                let is_unregistered = world.run_kubelet(name);
                world.watch_node(&Key::global(name));
                is_unregistered
            },
        );
        for name in self.cloud.master_keys.clone() {
            self.publish_mirror_pods(&name);
        }
    }

    /// Whether it has yet to register.
    fn run_kubelet(&mut self, name: &str) -> bool {
        let Some(vm) = self.cloud.vms.get(name) else { return false };
        let Some(guest) =
            vm.live_guest().filter(|guest| guest.joins && guest.registered_at.is_none())
        else {
            return false;
        };
        // A kubelet asks the cloud about its VM before it registers.
        let may_ask = vm.principal.is_none() || !self.roles_of(vm).is_empty();
        let is_due =
            may_ask && self.clock.passed(guest.booted_at, self.description.delays.node_register);
        if is_due {
            self.register(name);
        }
        !is_due
    }

    /// Makes the Node, or adopts the one of that name with its labels, taints and cordon.
    fn register(&mut self, name: &str) {
        let key = Key::global(name);
        let Some(vm) = self.cloud.vms.get(name) else { return };
        let Some(guest) = &vm.guest else { return };
        let mut status = node_status(name, vm, guest, self.cloud.address_of(vm));
        let pool = vm.pool.as_ref().and_then(|pool| self.description.pools.get(pool));
        for (resource, amount) in self.described_room(name, vm) {
            status["allocatable"][resource] = json!(amount);
        }
        if self.faults.lacks_network(name) {
            status["conditions"] = json!([{ "type": "NetworkUnavailable", "status": "True", "reason": "NoRouteCreated" }]);
        }
        if self.store.get(Kind::Node, &key).is_none() {
            let mut node = self.new_node(name, vm);
            for (label, value) in pool.iter().flat_map(|pool| &pool.labels) {
                node["metadata"]["labels"][label] = json!(value);
            }
            self.label_zone(name, vm, &mut node);
            if let Some(taints) = pool.and_then(|pool| pool.taints.as_ref()) {
                node["spec"]["taints"] = json!(taints);
            }
            if self.faults.never_initializes(name) {
                let mut taints = node["spec"]["taints"].items().to_vec();
                taints
                    .push(json!({ "key": UNINITIALIZED, "value": "true", "effect": "NoSchedule" }));
                node["spec"]["taints"] = json!(taints);
            }
            self.create(Kind::Node, node);
        }
        self.store.set(Kind::Node, &key, &["status"], status);
        if let Some(guest) = self.cloud.vms.get_mut(name).and_then(|vm| vm.guest.as_mut()) {
            guest.registered_at = Some(self.clock.now);
        }
        self.restart_pods_on(name);
        self.renew_node_leases(Some(name));
    }

    fn new_node(&self, name: &str, vm: &Vm) -> Value {
        let description = &self.description;
        let role = if vm.is_master() { "master" } else { "agent" };
        let size = vm.spec.field("properties").field("hardwareProfile").field("vmSize");
        let mut labels = json!({
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": vm.os_type().to_lowercase(),
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/role": role,
            "kubernetes.azure.com/role": role,
            "kubernetes.azure.com/cluster": description.resource_group,
            format!("node-role.kubernetes.io/{role}"): "",
            "node.kubernetes.io/instance-type": size,
            "topology.kubernetes.io/region": description.location,
        });
        if vm.is_master() {
            labels["node.kubernetes.io/exclude-from-external-load-balancers"] = json!("true");
            if description.kubeadm.is_some() {
                labels["node-role.kubernetes.io/control-plane"] = json!("");
            }
        } else {
            labels["agentpool"] = json!(vm.pool);
        }
        if let Some(zone) = vm.zone() {
            labels["topology.kubernetes.io/zone"] =
                json!(format!("{}-{zone}", description.location));
        }
        let resource = match &vm.instance {
            Some(instance) => {
                format!("{SCALE_SET}/{}/virtualMachines/{}", instance.set, instance.id)
            }
            None => format!("{VM}/{name}"),
        };
        let master_taints = json!([{
            "key": "node-role.kubernetes.io/master", "value": "true", "effect": "NoSchedule",
        }]);
        let provider_id = format!(
            "azure:///subscriptions/{}/resourceGroups/{}/providers/{resource}",
            description.subscription,
            description.resource_group.to_lowercase(),
        );
        json!({
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": {
                    "node.alpha.kubernetes.io/ttl": "0",
                    "volumes.kubernetes.io/controller-managed-attach-detach": "true",
                },
            },
            "spec": { "providerID": provider_id, "taints": vm.is_master().then_some(master_taints) },
        })
    }

    fn publish_mirror_pods(&mut self, name: &str) {
        let has_kubeadm = self.description.kubeadm.is_some();
        for component in CONTROL_PLANE.into_iter().chain(has_kubeadm.then_some("etcd")) {
            let Some(guest) = self.kubelet_of(name) else { return };
            let Some(version) = &guest.api_server_version else { return };
            let Some(node) = self.store.get(Kind::Node, &Key::global(name)) else { return };
            let key = Key::new("kube-system", &format!("{component}-{name}"));
            if self.store.get(Kind::Pod, &key).is_none() {
                let mut pod = manifests::mirror_pod(component, node, version, &guest.boot_id);
                let flags = &self.description.api_server_flags;
                if self.founding && component == "kube-apiserver" && !flags.is_empty() {
                    pod["spec"]["containers"][0]["args"] = json!(flags);
                }
                if has_kubeadm {
                    self.dress_for_kubeadm(&mut pod, component, node);
                }
                self.create(Kind::Pod, pod);
            }
        }
    }

    /// Before a VM stops. With a master the API may go too, and then no kubelet could write.
    pub(super) fn send_last_heartbeats(&mut self, name: &str) {
        let only = Some(name).filter(|name| !self.cloud.master_keys.contains(*name));
        self.renew_node_leases(only);
        self.post_heartbeats(only);
    }

    fn nodes_or(&self, only: Option<&str>) -> Vec<Key> {
        match only.map(Key::global) {
            Some(key) => Vec::from_iter(self.store.get(Kind::Node, &key).is_some().then_some(key)),
            None => self.store.keys(Kind::Node),
        }
    }

    /// Brings one kubelet's Lease up to date, or all. They are written only when someone could tell:
    /// before a read, and before a kubelet stops.
    pub fn renew_node_leases(&mut self, only: Option<&str>) {
        if !self.api_works() {
            return;
        }
        for Key { name, .. } in self.nodes_or(only) {
            let Some(renewed) = self.last_heartbeat(&name).filter(|_| self.uses_lease(&name))
            else {
                continue;
            };
            let spec = json!({
                "holderIdentity": name,
                "leaseDurationSeconds": 40,
                "renewTime": format!("{:.6}", self.clock.timestamp(renewed)),
            });
            let key = Key::new(LEASES, &name);
            if self.store.get(Kind::Lease, &key).is_none() {
                self.create(
                    Kind::Lease,
                    json!({ "metadata": { "name": name, "namespace": LEASES } }),
                );
            }
            self.store.set(Kind::Lease, &key, &["spec"], spec);
        }
    }

    /// The same for kubelets without a Lease, which write to their Node instead.
    pub fn post_heartbeats(&mut self, only: Option<&str>) {
        if self.oldest_release >= FIRST_WITH_LEASES || !self.api_works() {
            return;
        }
        for key in self.nodes_or(only) {
            let beat = self.last_heartbeat(&key.name).filter(|_| !self.uses_lease(&key.name));
            let Some((beat, node)) = beat.zip(self.store.get(Kind::Node, &key)) else { continue };
            let stamp = self.clock.stamp(beat);
            let mut conditions = node["status"]["conditions"].items().to_vec();
            for condition in &mut conditions {
                if condition["lastHeartbeatTime"].text() < stamp.as_str() {
                    condition.put(&["lastHeartbeatTime"], json!(stamp));
                }
            }
            self.store.set(Kind::Node, &key, &["status", "conditions"], json!(conditions));
        }
    }

    fn last_heartbeat(&self, node: &str) -> Option<Duration> {
        let since = self.kubelet_of(node)?.registered_at?;
        let age = (self.clock.now - since).as_secs();
        Some(since + Duration::from_secs(age - age % HEARTBEAT_SECONDS))
    }

    fn uses_lease(&self, node: &str) -> bool {
        let knows_leases = |version: &str| release_of(version) >= FIRST_WITH_LEASES;
        self.kubelet_of(node).is_some_and(|guest| knows_leases(&guest.kubelet_version))
            && self.cloud.masters().filter_map(Vm::api_server).any(knows_leases)
    }

    fn watch_node(&mut self, key: &Key) {
        let Some(node) = self.store.get(Kind::Node, key) else { return };
        if node["spec"]["unschedulable"] != true {
            self.losses.forget_returns(&key.name);
        }
        let registered_at = self.kubelet_of(&key.name).and_then(|it| it.registered_at);
        let is_up = registered_at
            .is_some_and(|since| self.clock.passed(since, self.description.delays.node_ready));
        if registered_at.is_some() {
            self.timers.silent.remove(&key.name);
            self.timers.abandoned.remove(&key.name);
            let (status, reason) =
                if is_up { ("True", "KubeletReady") } else { ("False", "KubeletNotReady") };
            self.set_readiness(key, status, reason);
        } else {
            self.watch_silent_node(key);
        }
        self.sync_taints(key);
    }

    fn watch_silent_node(&mut self, key: &Key) {
        let (now, delays) = (self.clock.now, self.description.delays);
        let since = *self.timers.silent.entry(key.name.clone()).or_insert(now);
        let unreachable_at = since.saturating_add(delays.node_grace);
        if !self.clock.reached(unreachable_at) {
            return;
        }
        self.set_readiness(key, "Unknown", "NodeStatusUnknown");
        let taint = json!({ "key": UNREACHABLE, "effect": "NoExecute" });
        let leaves_at = |key: &Key, pod: &Value| {
            let time = match toleration_of(pod, &taint) {
                _ if is_exempt(pod) => return None,
                Some(toleration) => Duration::from_secs(toleration["tolerationSeconds"].as_u64()?),
                None => delays.unreachable_toleration,
            };
            let arrival = self.timers.pods.get(key).and_then(|it| it.arrival);
            // A second at the least, or a pod that is made for this node would be made again without end.
            let time = time.max(Duration::from_secs(1));
            Some(arrival.map_or(now, |it| it.at).max(unreachable_at).saturating_add(time))
        };
        let pods =
            self.store.pods_on(&key.name).map(|(key, pod)| (key.clone(), leaves_at(key, pod)));
        for (pod, leaves_at) in Vec::from_iter(pods) {
            self.mark_not_ready(&pod);
            if leaves_at.is_some_and(|moment| self.clock.reached(moment)) {
                self.charge_job(&pod, Ending::Disrupted);
                self.terminate_pod(&pod, None);
            }
        }

        if self.cloud.vms.contains_key(&key.name) {
            self.timers.abandoned.remove(&key.name);
        } else {
            let since = *self.timers.abandoned.entry(key.name.clone()).or_insert(now);
            if self.clock.passed(since, delays.node_removal) {
                self.remove(Kind::Node, key);
            }
        }
    }

    fn set_readiness(&mut self, key: &Key, status: &str, reason: &str) {
        if let Some(node) = self.store.get(Kind::Node, key).filter(|it| readiness(it) != status) {
            let now = self.clock.stamp_now();
            let ready = json!({
                "type": "Ready", "status": status, "reason": reason,
                "lastHeartbeatTime": now, "lastTransitionTime": now,
            });
            let conditions =
                Value::from_iter(network_condition(node).cloned().into_iter().chain([ready]));
            self.store.set(Kind::Node, key, &["status", "conditions"], conditions);
        }
    }

    /// Keeps the taints that mirror a Node's condition and its cordon.
    fn sync_taints(&mut self, key: &Key) {
        let Some(node) = self.store.get(Kind::Node, key) else { return };
        let mut taints = node["spec"]["taints"].items().to_vec();
        for (taint, wanted) in [
            (NOT_READY, readiness(node) == "False"),
            (UNREACHABLE, readiness(node) == "Unknown"),
            (NO_NETWORK, network_condition(node).is_some_and(|it| it["status"] == "True")),
            (UNSCHEDULABLE, node["spec"]["unschedulable"] == true),
        ] {
            if !wanted {
                taints.retain(|present| present["key"] != taint);
            } else if !taints.iter().any(|present| present["key"] == taint) {
                taints.push(json!({ "key": taint, "effect": "NoSchedule" }));
            }
        }
        let taints = if taints.is_empty() { Value::Null } else { Value::Array(taints) };
        self.store.set(Kind::Node, key, &["spec", "taints"], taints);
    }
}

fn network_condition(node: &Value) -> Option<&Value> {
    node["status"]["conditions"].items().iter().find(|it| it["type"] == "NetworkUnavailable")
}

fn node_status(name: &str, vm: &Vm, guest: &Guest, address: &str) -> Value {
    let version = format!("v{}", guest.kubelet_version);
    let room = json!({
        "cpu": vm.cores.to_string(), "memory": format!("{}Mi", vm.cores * 3584), "pods": "110",
    });
    json!({
        "addresses": [
            { "type": "InternalIP", "address": address },
            { "type": "Hostname", "address": name },
        ],
        "capacity": room,
        "allocatable": room,
        "nodeInfo": {
            "architecture": "amd64",
            "bootID": guest.boot_id,
            "containerRuntimeVersion": "containerd://1.6.36",
            "kernelVersion": "5.15.0-azure",
            "kubeProxyVersion": version,
            "kubeletVersion": version,
            "machineID": vm.vm_id.replace('-', ""),
            "operatingSystem": vm.os_type().to_lowercase(),
            "osImage": "Ubuntu 22.04 LTS",
            "systemUUID": vm.vm_id,
        },
    })
}

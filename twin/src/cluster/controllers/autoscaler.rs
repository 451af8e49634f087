//! The cluster autoscaler, and the addon manager that keeps it running.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::workloads::replicas_of;
use crate::cluster::kubelets::pods::node_of;
use crate::cluster::manifests::AUTOSCALER;
use crate::cluster::{BOOTSTRAP, Cluster, Event, Key, Kind, MachineState, is_healthy, manifests};
use crate::json::Lookup;
use crate::{AddonMode, Harm};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

fn deployment_key() -> Key {
    Key::new("kube-system", AUTOSCALER)
}

impl Cluster {
    fn autoscaler_replicas(&self, key: &Key) -> Option<u32> {
        u32::try_from(replicas_of(self.store.get(Kind::Deployment, key)?)).ok()
    }

    /// The addon, and each other Deployment that runs the same program, with their replicas.
    pub fn find_autoscalers(&self) -> BTreeMap<Key, u32> {
        let is_autoscaler = |container: &Value| {
            let image = container["image"].as_str().unwrap_or_default();
            image.rsplit('/').next().and_then(|it| it.split([':', '@']).next()) == Some(AUTOSCALER)
        };
        let others = self.store.all(Kind::Deployment).filter(|(_, deployment)| {
            deployment["spec"]["template"]["spec"]["containers"].items().iter().any(is_autoscaler)
        });
        let others =
            others.filter_map(|(key, _)| Some((key.clone(), self.autoscaler_replicas(key)?)));
        others.chain(self.settings.autoscaler.map(|it| (deployment_key(), it.replicas))).collect()
    }

    pub fn autoscalers_left_paused(&self) -> impl Iterator<Item = Harm> {
        self.autoscalers.iter().filter_map(|(key, &expected)| {
            let replicas = self.autoscaler_replicas(key).unwrap_or(0);
            (replicas != expected).then_some(Harm::AutoscalerLeftPaused { replicas, expected })
        })
    }

    pub fn run_addon_manager(&mut self) {
        let Some(addon) = self.settings.autoscaler else { return };
        let replicas = self.autoscaler_replicas(&deployment_key());
        if replicas.is_some_and(|it| it == addon.replicas || addon.mode == AddonMode::EnsureExists)
        {
            self.memory.addon_round = None;
            return;
        }
        let period = self.settings.delays.addon_round.as_secs().max(1);
        let next_round = Duration::from_secs((self.clock.now.as_secs() / period + 1) * period);
        if !self.clock.reached(*self.memory.addon_round.get_or_insert(next_round)) {
            return;
        }
        if replicas.is_none() {
            self.create(Kind::Deployment, manifests::autoscaler(addon, &self.settings.platform));
            return;
        }
        self.store.update(Kind::Deployment, &deployment_key(), |deployment| {
            let generation = deployment["metadata"]["generation"].as_u64().unwrap_or_default();
            deployment["metadata"]["generation"] = json!(generation + 1);
            deployment["spec"]["replicas"] = json!(addon.replicas);
        });
    }

    pub fn run_autoscaler(&mut self) {
        let delays = self.settings.delays;
        let Some(running_since) = self.autoscaler_running_since() else { return };
        let Some((spare, registered_at)) = self.spare_node() else { return };
        if self.clock.passed(running_since, delays.autoscaler_warm_up)
            && self.clock.passed(registered_at, delays.autoscaler_scan)
        {
            self.scale_in(&spare);
        }
    }

    fn autoscaler_running_since(&self) -> Option<Duration> {
        let keys = self.autoscalers.keys();
        let deployments = keys.filter_map(|key| self.store.get(Kind::Deployment, key));
        let pods = deployments.flat_map(|deployment| self.pods_of(deployment));
        pods.filter(|(_, pod)| is_healthy(pod) && self.kubelet_of(node_of(pod)).is_some())
            .filter_map(|(key, _)| self.memory.pods.get(key)?.started_at)
            .min()
    }

    /// The longest-registered new worker without protection, in a pool above its first size.
    fn spare_node(&self) -> Option<(String, Duration)> {
        let mut sizes = BTreeMap::<_, usize>::new();
        self.machines
            .iter()
            .map(|(_, machine)| machine)
            .filter(|machine| machine.boot.is_some())
            .for_each(|machine| *sizes.entry(&machine.pool).or_default() += 1);
        let is_surplus = |machine: &MachineState| {
            let first_size = machine.pool.as_ref().and_then(|pool| self.first_pool_sizes.get(pool));
            sizes.get(&machine.pool).copied().unwrap_or_default()
                > first_size.copied().unwrap_or_default()
        };
        let fresh = self.machines.iter().filter(|(_, machine)| machine.created_at >= BOOTSTRAP);
        fresh
            .filter(|(_, machine)| !machine.is_control_plane() && is_surplus(machine))
            .filter_map(|(name, _)| {
                let node = self.store.get(Kind::Node, &Key::global(name))?;
                let protected = node["metadata"]["annotations"][SCALE_DOWN_DISABLED] == "true";
                let registered_at = self.kubelet_of(name)?.registered_at?;
                (!protected).then(|| (name.clone(), registered_at))
            })
            .min_by_key(|(_, registered_at)| *registered_at)
    }

    /// The autoscaler drains a node and clears up after it, so its removal is the only harm.
    fn scale_in(&mut self, node: &str) {
        self.record(Harm::NodeRemovedByAutoscaler { node: node.to_owned() });
        let pods = self.store.all(Kind::Pod).filter(|(_, pod)| node_of(pod) == node);
        for pod in pods.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.remove(Kind::Pod, &pod);
        }
        self.remove(Kind::Node, &Key::global(node));
        self.remove_machine(node);
        self.events.push(Event::ScaledIn { machine: node.to_owned() });
    }
}

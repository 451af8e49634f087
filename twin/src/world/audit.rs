//! The twin's own judgement: harm, low-water marks, and the truth about each machine.

use super::pods::{is_exempt, is_terminating, node_of};
use super::store::is_ready;
use super::{Key, Kind, MASTER, Vm, World, cloud_key};
use crate::{Harm, Machine, ResourceKind};

impl World {
    pub(super) fn record(&mut self, harm: Harm) {
        if !self.founding && !self.harm.contains(&harm) {
            self.harm.push(harm);
        }
    }

    pub fn harm(&self) -> Vec<Harm> {
        let leak = |kind, name: &str| Harm::ResourceLeaked { kind, name: name.to_owned() };
        let nics = self.cloud.nics.values().filter(|nic| nic.vm.is_none() && nic.gone_at.is_none());
        let disks = self.cloud.disks.values();
        let disks = disks.filter(|disk| disk.is_os && disk.vm.is_none() && disk.gone_at.is_none());
        let nodes = self.store.all(Kind::Node);
        let nodes = nodes.filter(|(key, _)| !self.cloud.vms.contains_key(&key.name));

        let mut harm = self.harm.clone();
        harm.extend(nics.map(|nic| leak(ResourceKind::Nic, &nic.name)));
        harm.extend(disks.map(|disk| leak(ResourceKind::OsDisk, &disk.name)));
        harm.extend(nodes.map(|(key, _)| leak(ResourceKind::Node, &key.name)));
        let roles =
            self.cloud.role_assignments.values().filter(|it| !self.principal_exists(&it.principal));
        harm.extend(roles.map(|role| leak(ResourceKind::RoleAssignment, &role.name)));
        harm.extend(self.autoscalers_left_paused());
        harm
    }

    pub fn machines(&self) -> Vec<Machine> {
        let machine = |vm: &Vm| Machine {
            name: vm.name.clone(),
            pool: vm.pool.clone(),
            foreign: vm.pool.is_none(),
            vm_id: vm.vm_id.clone(),
            version: vm.guest.as_ref().map(|guest| guest.kubelet_version.clone()),
            api_server_version: vm.guest.as_ref().and_then(|it| it.api_server_version.clone()),
            ready: self.is_serving(vm),
            zone: vm.zone().map(str::to_owned),
            roles: self.roles_of(vm),
            extension_profiles: vm.extension_profiles.clone(),
            data_disks: (vm.data_disks.iter().filter(|disk| !disk.volume))
                .filter_map(|entry| Some(self.cloud.disks.get(&entry.disk)?.unique_id.clone()))
                .collect(),
        };
        self.cloud.vms.values().map(machine).collect()
    }

    pub fn fewest_ready(&self, pool: &str) -> usize {
        self.fewest_ready.get(pool).copied().unwrap_or_default()
    }

    fn is_serving(&self, vm: &Vm) -> bool {
        let name = cloud_key(&vm.name);
        self.kubelet_of(&name).is_some()
            && self.store.get(Kind::Node, &Key::global(&name)).is_some_and(is_ready)
    }

    pub(super) fn take_stock(&mut self) {
        self.note_availability();
        let (healthy, members) = (self.etcd_members_up(), self.origin.etcd_disks.len());
        let has_quorum = self.has_quorum();
        if std::mem::replace(&mut self.had_quorum, has_quorum) && !has_quorum && members > 1 {
            self.record(Harm::QuorumLost { healthy, members });
        }
        for name in std::mem::take(&mut self.uncounted) {
            for machines in self.serving.values_mut() {
                machines.remove(&name);
            }
            if let Some(pool) = self
                .cloud
                .vms
                .get(&name)
                .filter(|vm| self.is_serving(vm))
                .and_then(|vm| vm.pool.clone())
            {
                self.serving.entry(pool).or_default().insert(name);
            }
        }
        for pool in self.origin.pool_sizes.keys() {
            let ready = if pool == MASTER {
                healthy
            } else {
                self.serving.get(pool).map_or(0, |it| it.len())
            };
            let fewest = self.fewest_ready.entry(pool.clone()).or_insert(ready);
            *fewest = ready.min(*fewest);
        }
    }

    /// Records the harm of taking `node` away from under its pods.
    pub fn blame_for_pods_on(&mut self, node: &str) {
        let pods = self.store.pods_on(node);
        let pods: Vec<Key> = pods.map(|(key, _)| key.clone()).collect();
        self.blame_for_pods(&pods);
    }

    /// Records the harm of ending these pods without eviction. Call it while they still run.
    pub fn blame_for_pods(&mut self, pods: &[Key]) {
        self.availability.taken.extend(pods.iter().cloned());
        let mut victims = Vec::new();
        for key in pods {
            let Some(pod) = self.store.get(Kind::Pod, key) else { continue };
            let node = node_of(pod).to_owned();
            if !is_exempt(pod)
                && !is_terminating(pod)
                && self.kubelet_of(&node).is_some()
                && !self.keeps_coming_back(key, pod)
            {
                self.record(Harm::PodKilled { pod: key.to_string(), node });
                victims.push(key);
            }
        }
        for harm in self.budgets_broken_by(&victims) {
            self.record(harm);
        }
    }
}

//! Sorts what was read into pools, machines and leftovers.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Version;
use replank_kubernetes::nodes::marks::Mark;
use replank_kubernetes::nodes::state::{boot_id, kubelet_version, obstacle_to_pods};

use super::record::{
    DeletionReason, REPLACES_ID, Record, identity, rebuild_under_way, tag, tagged_version,
};
use super::{Inventory, Leftover, Machine, NO_VM, Observed, Pool};
use crate::apimodel::shape::obstacle_to_vms;
use crate::apimodel::{ApiModel, PoolProfile};
use crate::azure::{Nic, Provisioning, ScaleSet, Vm};
use crate::names::{MASTER, Slot, disk_owner, is_suffix_tag, nic_owner, windows_prefixes};
use crate::scale_set::state::is_node_of;

/// Fails with the names of the VMs that are this cluster's but fit in none of its pools.
pub(crate) fn take_inventory(
    observed: &Observed,
    model: &ApiModel,
    suffix: &str,
    target: &Version,
) -> Result<Inventory, Vec<String>> {
    let builder = InventoryBuilder {
        observed,
        model,
        suffix,
        target,
        nodes: observed.nodes.iter().map(|node| (node.name_any(), node)).collect(),
    };
    let unplaced: Vec<String> = observed
        .vms
        .iter()
        .filter(|vm| builder.claims(vm) && builder.place(&vm.name).is_none())
        .map(|vm| vm.name.clone())
        .chain(
            observed
                .scale_sets
                .iter()
                .filter(|set| builder.is_stray(set))
                .map(|set| set.name.clone()),
        )
        .collect();
    if !unplaced.is_empty() {
        return Err(unplaced);
    }
    let masters =
        PoolProfile { name: MASTER.to_owned(), count: model.masters, ..PoolProfile::default() };
    let mut inventory = Inventory {
        name_suffix: suffix.to_owned(),
        target: target.clone(),
        control_plane: None,
        masters: builder.pool(&masters),
        pools: model
            .pools
            .iter()
            .map(|profile| (profile.name.clone(), builder.pool(profile)))
            .collect(),
        leftovers: builder.leftovers(),
        names: Vec::new(),
        vm_ids: Vec::new(),
        sizes: BTreeMap::new(),
    };
    inventory.control_plane = inventory
        .masters
        .machines
        .iter()
        .filter_map(|it| it.api_server.clone().or(it.version.clone()))
        .max();
    (inventory.names, inventory.vm_ids) =
        inventory.machines().into_iter().map(|it| (it.name, it.vm_id)).unzip();
    inventory.sizes =
        inventory.pools.iter().map(|(name, pool)| (name.clone(), pool.machines.len())).collect();
    inventory.vm_ids.extend(observed.fleets.values().map(|fleet| fleet.set.name.clone()));
    Ok(inventory)
}

struct InventoryBuilder<'a> {
    observed: &'a Observed,
    model: &'a ApiModel,
    suffix: &'a str,
    target: &'a Version,
    nodes: BTreeMap<String, &'a Node>,
}

impl InventoryBuilder<'_> {
    /// Any one sign is enough, since a VM that is passed over in silence stays at the old version.
    fn claims(&self, vm: &Vm) -> bool {
        let name = vm.name.to_lowercase();
        name.split('-').any(|part| part == self.suffix)
            || tag(&vm.tags, "resourceNameSuffix") == Some(self.suffix)
            || self.nodes.contains_key(&name)
    }

    /// Whether the scale set is this cluster's, and no pool's.
    fn is_stray(&self, set: &ScaleSet) -> bool {
        let is_ours = set.name.split('-').any(|part| part == self.suffix)
            || tag(&set.tags, "resourceNameSuffix") == Some(self.suffix)
            || self.nodes.values().any(|node| is_node_of(node, set));
        is_ours && self.observed.fleets.values().all(|fleet| fleet.set.name != set.name)
    }

    fn place(&self, name: &str) -> Option<Slot> {
        let known = |slot: &Slot| match slot.is_master() {
            true => slot.index < self.model.masters,
            false => self
                .model
                .pools
                .iter()
                .any(|pool| pool.name == slot.pool && !pool.windows && !pool.scale_set),
        };
        let linux = Slot::parse(name).filter(|slot| slot.suffix == self.suffix && known(slot));
        linux.or_else(|| Slot::parse_windows(name, self.suffix, &self.model.pools))
    }

    fn slot_in(&self, pool: &str, name: &str) -> Option<Slot> {
        self.place(name).filter(|slot| slot.pool == pool)
    }

    /// A Windows VM's name has only four digits of the suffix, which another cluster may share.
    fn is_namesake(&self, vm: &Vm) -> bool {
        tag(&vm.tags, "resourceNameSuffix").is_some_and(|it| !is_suffix_tag(it, self.suffix))
            && !self.claims(vm)
    }

    fn pool(&self, profile: &PoolProfile) -> Pool {
        match self.observed.fleets.get(&profile.name) {
            Some(fleet) => fleet.pool(&profile.name, &self.nodes, self.target),
            None => self.pool_of_vms(profile),
        }
    }

    fn pool_of_vms(&self, profile: &PoolProfile) -> Pool {
        let Observed { vms: all_vms, disks, nics, .. } = self.observed;
        let pool = profile.name.as_str();
        let own = all_vms.iter().filter(|vm| !self.is_namesake(vm));
        let vms: BTreeMap<Slot, &Vm> =
            own.filter_map(|vm| Some((self.slot_in(pool, &vm.name)?, vm))).collect();
        let nics: BTreeMap<Slot, &Nic> = nics
            .iter()
            .filter_map(|nic| Some((self.slot_in(pool, &nic_owner(&nic.name)?)?, nic)))
            .collect();
        let rebuilt = disks
            .iter()
            .filter_map(|disk| Record::read(&disk.tags))
            .filter(|record| record.reason == DeletionReason::Recreated);
        let mut slots: BTreeSet<Slot> = vms
            .keys()
            .cloned()
            .chain(rebuilt.filter_map(|it| self.slot_in(pool, &it.vm)))
            .collect();
        let masters = 0..if pool == MASTER { profile.count } else { 0 };
        slots.extend(masters.map(|index| Slot::new(MASTER, self.suffix, index)));
        let mut machines: Vec<Machine> =
            slots.iter().map(|slot| self.machine(slot, vms.get(slot).copied())).collect();

        // A NIC comes before its VM, so it is the first sign of a successor.
        let lone_nics = nics
            .iter()
            .filter(|(slot, _)| !slots.contains(slot))
            .map(|(slot, nic)| (slot, &nic.tags));
        let new_vms =
            vms.iter().filter(|(_, vm)| tagged_version(&vm.tags).as_ref() == Some(self.target));
        for (slot, tags) in new_vms.map(|(slot, vm)| (slot, &vm.tags)).chain(lone_nics) {
            let name = slot.name();
            let precedes =
                |old: &&mut Machine| old.name != name && tag(tags, REPLACES_ID) == Some(&old.vm_id);
            if let Some(old) =
                machines.iter_mut().find(precedes).filter(|old| old.successor_index.is_none())
            {
                (old.successor_index, old.done) = (Some(slot.index), false);
                machines.retain(|machine| machine.name != name);
            }
        }
        let prefixes = match self.model.pools.iter().position(|it| it.name == pool && it.windows) {
            Some(position) => windows_prefixes(self.suffix, position),
            None => vec![Slot::new(pool, self.suffix, 0).prefix],
        };
        let unmarked = vms.iter().filter(|(slot, vm)| {
            Some(&slot.prefix) == prefixes.first() && tag(&vm.tags, REPLACES_ID).is_none()
        });
        adopt_spare(
            &mut machines,
            profile,
            &unmarked.map(|(slot, _)| slot.name()).collect(),
            self.target,
        );

        let disk_owners = disks.iter().filter_map(|disk| disk_owner(&disk.name));
        let named = disk_owners
            .chain(self.nodes.keys().map(String::as_str))
            .filter_map(|name| self.slot_in(pool, name));
        Pool {
            outdated: machines.iter().filter(|machine| !machine.done).cloned().collect(),
            used_indices: slots
                .into_iter()
                .chain(nics.into_keys())
                .chain(named)
                .map(|slot| slot.index)
                .collect(),
            unsupported: obstacle_to_vms(self.model, profile, &Vec::from_iter(vms.into_values()))
                .map(str::to_owned),
            data_disks: profile.data_disks,
            scale_set: None,
            prefixes,
            machines,
        }
    }

    fn machine(&self, slot: &Slot, vm: Option<&Vm>) -> Machine {
        let name = slot.name();
        let node = self.nodes.get(&name).copied();
        let member = self.observed.members.iter().find(|member| member.name == name);
        let rebuild = rebuild_under_way(&name, vm, &self.observed.disks).map(|(_, record)| record);
        let (tagged, kubelet) =
            (vm.and_then(|vm| tagged_version(&vm.tags)), node.and_then(kubelet_version));
        let api_server = member.and_then(|member| member.version.clone());
        let problems: Vec<String> = match (vm.map(|vm| vm.provisioning), node, member) {
            (None, ..) => vec!["its VM is missing".into()],
            (Some(Provisioning::Deleting), ..) => vec!["its VM is being deleted".into()],
            (Some(Provisioning::Failed), ..) => vec!["its VM failed to provision".into()],
            (_, _, Some(member)) => member.problems.clone(),
            (_, None, _) => vec!["it has no Node".into()],
            (_, Some(node), _) => {
                Vec::from_iter(obstacle_to_pods(node).map(|it| format!("its Node {it}")))
            }
        };
        let at_target = kubelet.is_some()
            && [&kubelet, &tagged, &api_server].into_iter().flatten().all(|it| it == self.target);
        Machine {
            pool: slot.pool.clone(),
            index: slot.index,
            zone: vm.and_then(|vm| vm.zone.clone()),
            done: at_target && problems.is_empty() && rebuild.is_none(),
            under_way: rebuild.is_some()
                || vm.is_none_or(|vm| vm.provisioning == Provisioning::Deleting),
            drained: node.is_some_and(|node| Mark::Cordoned.is_on(node)),
            node_uid: node.and_then(Node::uid),
            // Once the new VM exists, the Node may already show its boot.
            boot_id: node
                .and_then(boot_id)
                .filter(|_| rebuild.is_none() || vm.is_none())
                .map(str::to_owned),
            vm_id: (rebuild.map(|record| record.vm_id))
                .or_else(|| vm.map(|vm| identity(vm, &self.observed.disks)))
                .unwrap_or_else(|| NO_VM.to_owned()),
            version: kubelet.or(tagged.clone()),
            successor_index: None,
            name,
            tagged,
            api_server,
            problems,
        }
    }

    fn leftovers(&self) -> Vec<Leftover> {
        let Observed { vms, disks, .. } = self.observed;
        let vms: BTreeMap<String, &Vm> =
            vms.iter().map(|vm| (vm.name.to_lowercase(), vm)).collect();
        let is_vacant = |name: &str| {
            self.place(name).is_some_and(|slot| !slot.is_master())
                && !vms.contains_key(name)
                && rebuild_under_way(name, None, disks).is_none()
        };
        let orphan_uid = |name: &str| {
            self.nodes.get(name).filter(|_| is_vacant(name)).and_then(|node| node.uid())
        };
        let disks = disks.iter().filter_map(|disk| {
            let record = Record::read(&disk.tags).filter(|it| {
                it.reason != DeletionReason::Recreated && self.place(&it.vm).is_some()
            })?;
            let in_use = vms.get(&record.vm).is_some_and(|vm| vm.boots_from(disk));
            (!in_use).then(|| Leftover {
                node_uid: orphan_uid(&record.vm),
                name: record.vm,
                vm_id: record.vm_id,
            })
        });
        let mut leftovers: Vec<Leftover> = disks.collect();
        for name in self.nodes.keys().filter(|name| is_vacant(name)) {
            if leftovers.iter().all(|leftover| leftover.name != *name) {
                leftovers.push(Leftover {
                    name: name.clone(),
                    vm_id: NO_VM.to_owned(),
                    node_uid: orphan_uid(name),
                });
            }
        }
        leftovers
    }
}

/// aks-engine adds one untagged VM to a pool, and removes it last. If it was interrupted, that VM
/// is the successor of the last old one, so that the pool ends at the size that it had.
fn adopt_spare(
    machines: &mut Vec<Machine>,
    profile: &PoolProfile,
    untagged: &BTreeSet<String>,
    target: &Version,
) {
    let Some(spare) = machines.iter().rfind(|it| it.done && untagged.contains(&it.name)).cloned()
    else {
        return;
    };
    let one_too_many = profile.name != MASTER
        && !profile.data_disks
        && machines.len() == profile.count as usize + 1;
    let is_plainly_old = |it: &&mut Machine| {
        it.version.as_ref() != Some(target) && !it.under_way && it.successor_index.is_none()
    };
    if let Some(old) = machines.iter_mut().rfind(is_plainly_old).filter(|_| one_too_many) {
        old.successor_index = Some(spare.index);
        machines.retain(|machine| machine.name != spare.name);
    }
}

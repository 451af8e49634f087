//! Which scale set is a pool's, and what state its instances are in.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Version;
use replank_kubernetes::nodes::marks::Mark;
use replank_kubernetes::nodes::state::{boot_id, kubelet_version, obstacle_to_pods};

use super::surge::Surge;
use crate::apimodel::ApiModel;
use crate::apimodel::shape::obstacle_to_instances;
use crate::azure::{Instance, Provisioning, ScaleSet};
use crate::inventory::record::{tag, tagged_version};
use crate::inventory::{Machine, Pool, ScaleSetState};
use crate::json::text;
use crate::names::{is_suffix_tag, windows_prefixes};

/// A scale set with its instances.
#[derive(Debug, Clone, Default)]
pub(crate) struct ScaleSetPool {
    pub set: ScaleSet,
    pub instances: Vec<Instance>,
    pub surge: Surge,
}

/// The scale set of a pool: the one that the apimodel names, or else one of aks-engine's names or with its tags.
pub(crate) fn set_of<'a>(
    sets: &'a [ScaleSet],
    model: &ApiModel,
    suffix: &str,
    pool: &str,
) -> Option<&'a ScaleSet> {
    let position = model.pools.iter().position(|it| it.name == pool && it.scale_set)?;
    let usual = match model.pools[position].windows {
        true => windows_prefixes(suffix, position),
        false => vec![format!("k8s-{pool}-{suffix}-vmss")],
    };
    let given = text(model.profile(pool), &["vmssName"]).map(str::to_owned);
    let suffix_tag = |set: &'a ScaleSet| {
        tag(&set.tags, "resourceNameSuffix").map(|it| is_suffix_tag(it, suffix))
    };
    let named = |name: String| {
        sets.iter()
            .find(|set| set.name.eq_ignore_ascii_case(&name) && suffix_tag(set) != Some(false))
    };
    let tagged = || {
        sets.iter()
            .find(|set| tag(&set.tags, "poolName") == Some(pool) && suffix_tag(set) == Some(true))
    };
    given.into_iter().chain(usual).find_map(named).or_else(tagged)
}

/// Whether the Node's machine is, or was, an instance of the set.
pub(crate) fn is_node_of(node: &Node, set: &ScaleSet) -> bool {
    let provider = node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref());
    let instances = text(&set.document, &["id"]).map(|id| format!("azure://{id}/virtualmachines/"));
    provider.zip(instances).is_some_and(|(provider, instances)| {
        provider.to_lowercase().starts_with(&instances.to_lowercase())
    })
}

/// The name of an instance's Node.
pub(crate) fn node_name(set: &ScaleSet, instance: &Instance) -> String {
    let computed = || {
        let prefix = text(
            &set.document,
            &["properties", "virtualMachineProfile", "osProfile", "computerNamePrefix"],
        );
        let digits = (0..6)
            .rev()
            .filter_map(|place| char::from_digit(instance.id / 36_u32.pow(place) % 36, 36));
        prefix.unwrap_or(&set.name).chars().chain(digits).collect()
    };
    instance.computer_name.clone().unwrap_or_else(computed).to_lowercase()
}

impl ScaleSetPool {
    pub fn instance(&self, vm_id: &str) -> Option<&Instance> {
        self.instances.iter().find(|instance| instance.vm.vm_id == vm_id)
    }

    pub fn successor_of(&self, vm_id: &str) -> Option<&Instance> {
        self.instance(self.surge.successors.get(vm_id)?)
    }

    /// Whether the instance is there, and not on its way out.
    pub fn has(&self, vm_id: &str) -> bool {
        self.instance(vm_id).is_some_and(|it| it.vm.provisioning != Provisioning::Deleting)
    }

    pub fn pool(&self, name: &str, nodes: &BTreeMap<String, &Node>, target: &Version) -> Pool {
        let is_spare = |instance: &&Instance| {
            self.surge
                .successors
                .iter()
                .any(|(old, new)| *new == instance.vm.vm_id && self.instance(old).is_some())
        };
        let own = self.instances.iter().filter(|instance| !is_spare(instance));
        let mut machines: Vec<Machine> =
            own.map(|instance| self.machine(name, instance, nodes, target)).collect();
        machines.sort_by_key(|machine| machine.index);
        Pool {
            outdated: machines.iter().filter(|machine| !machine.done).cloned().collect(),
            used_indices: self.instances.iter().map(|instance| instance.id).collect(),
            unsupported: obstacle_to_instances(&self.set).map(str::to_owned),
            scale_set: Some(ScaleSetState {
                name: self.set.name.clone(),
                model_version: tagged_version(&self.set.tags),
                zones: serde_json::from_value(self.set.document["zones"].clone())
                    .unwrap_or_default(),
            }),
            machines,
            ..Pool::default()
        }
    }

    /// Only its kubelet tells an instance's version: its tags are the set's.
    fn machine(
        &self,
        pool: &str,
        instance: &Instance,
        nodes: &BTreeMap<String, &Node>,
        target: &Version,
    ) -> Machine {
        let name = node_name(&self.set, instance);
        let node = nodes.get(&name).copied();
        let problem = match (instance.vm.provisioning, node) {
            (Provisioning::Deleting, _) => Some("its VM is being deleted".to_owned()),
            (Provisioning::Failed, _) => Some("its VM failed to provision".to_owned()),
            (_, None) => Some("it has no Node".to_owned()),
            (_, Some(node)) => obstacle_to_pods(node).map(|it| format!("its Node {it}")),
        };
        let (version, successor) =
            (node.and_then(kubelet_version), self.successor_of(&instance.vm.vm_id));
        Machine {
            pool: pool.to_owned(),
            index: instance.id,
            zone: instance.vm.zone.clone(),
            vm_id: instance.vm.vm_id.clone(),
            done: version.as_ref() == Some(target) && problem.is_none() && successor.is_none(),
            node_uid: node.and_then(Node::uid),
            boot_id: node.and_then(boot_id).map(str::to_owned),
            problems: Vec::from_iter(problem),
            under_way: instance.vm.provisioning == Provisioning::Deleting,
            drained: node.is_some_and(|node| Mark::Cordoned.is_on(node)),
            successor_index: successor.map(|successor| successor.id),
            name,
            version,
            ..Machine::default()
        }
    }
}

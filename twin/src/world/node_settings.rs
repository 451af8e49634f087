//! What a new Node has from the described ones: its zone, and its namesake's room.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Key, Kind, Vm, World};
use crate::NodeSettings;
use crate::json::Lookup;

/// The labels that name one zone. Each storage driver has its own.
type Zone<'a> = BTreeMap<&'a str, &'a str>;

fn zone_of(settings: &NodeSettings) -> Zone<'_> {
    let labels = settings.labels.iter().filter(|(key, _)| key.ends_with("/zone"));
    labels.map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

/// Azure's number for it, as in `westus2-1`.
fn number_of<'a>(zone: &Zone<'a>) -> Option<&'a str> {
    let mut ends = zone.values().filter_map(|name| Some(name.rsplit_once('-')?.1));
    ends.find(|end| matches!(*end, "1" | "2" | "3"))
}

impl World {
    fn settings_of(&self, node: &str) -> Option<&NodeSettings> {
        self.description.nodes.iter().find(|settings| settings.node == node)
    }

    /// What the machine has room for, where that is not the estimate from its cores.
    pub(super) fn described_room(&self, name: &str, vm: &Vm) -> Vec<(String, String)> {
        let pool = vm.pool.as_ref().and_then(|pool| self.description.pools.get(pool));
        let own = self.settings_of(name).map(|settings| &settings.allocatable);
        let amounts = pool.map(|pool| &pool.allocatable).into_iter().chain(own).flatten();
        amounts.map(|(resource, amount)| (resource.clone(), amount.clone())).collect()
    }

    /// Puts a new Node into the zone that its VM names, or else its namesake's, or else the one
    /// that has the fewest of its pool.
    pub(super) fn label_zone(&self, name: &str, vm: &Vm, node: &mut Value) {
        let family = |name: &str| name.rsplit_once('-').map(|(prefix, _)| prefix.to_owned());
        let is_sibling = |it: &&NodeSettings| match self.cloud.vms.get(&it.node) {
            Some(other) => other.pool == vm.pool,
            None => family(&it.node) == family(name),
        };
        let zones = self.description.nodes.iter().filter(is_sibling).map(zone_of);
        let zones = Vec::from_iter(zones.filter(|zone| !zone.is_empty()));
        let members = |zone: &&Zone<'_>| {
            let of_pool = self.cloud.vms.iter().filter(|(_, other)| other.pool == vm.pool);
            let nodes =
                of_pool.filter_map(|(name, _)| self.store.get(Kind::Node, &Key::global(name)));
            nodes
                .filter(|it| {
                    zone.iter().all(|(key, value)| it["metadata"]["labels"][key] == *value)
                })
                .count()
        };
        let namesakes = self.settings_of(name).map(zone_of);
        let numbered = zones.iter().find(|it| vm.zone().is_some() && number_of(it).is_some());
        let zone = numbered.or(namesakes.as_ref()).or_else(|| zones.iter().min_by_key(members));
        for (key, value) in zone.filter(|_| !self.founding).into_iter().flatten() {
            // The VM's zone may be one that had no described node.
            let value = match value.rsplit_once('-').zip(numbered.and(vm.zone())) {
                Some(((region, _), number)) => format!("{region}-{number}"),
                None => (*value).to_owned(),
            };
            node.put(&["metadata", "labels", key], json!(value));
        }
    }

    /// An instance is in the zone that its Node was described in, wherever its scale set first put it.
    pub(super) fn move_to_zone(&mut self, settings: &NodeSettings) {
        let vm = self.cloud.vms.get_mut(&settings.node);
        let instance = vm.filter(|vm| vm.instance.is_some() && vm.zone().is_some());
        if let Some((vm, number)) = instance.zip(number_of(&zone_of(settings))) {
            vm.spec.put(&["zones"], json!([number]));
        }
    }
}

//! The zone of a new Node, among those that the described Nodes are in.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::NodeSettings;
use crate::cluster::{Cluster, Key, Kind, MachineState};
use crate::json::Lookup;

/// The labels that name one zone. Each storage driver has its own.
type Zone<'a> = BTreeMap<&'a str, &'a str>;

fn zone_of(settings: &NodeSettings) -> Zone<'_> {
    let labels = settings.labels.iter().filter(|(key, _)| key.ends_with("/zone"));
    labels.map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

/// Its number, as in `region-1`.
fn number_of<'a>(zone: &Zone<'a>) -> Option<&'a str> {
    let mut ends = zone.values().filter_map(|name| Some(name.rsplit_once('-')?.1));
    ends.find(|end| matches!(*end, "1" | "2" | "3"))
}

/// The number of the zone that a Node is described in.
pub(crate) fn zone_number(settings: &NodeSettings) -> Option<&str> {
    number_of(&zone_of(settings))
}

impl Cluster {
    pub fn settings_of(&self, node: &str) -> Option<&NodeSettings> {
        self.settings.nodes.iter().find(|settings| settings.node == node)
    }

    /// Puts a new Node into the zone that its machine names, or else its namesake's, or else the one
    /// that has the fewest of its pool.
    pub fn label_zone(&self, name: &str, machine: &MachineState, node: &mut Value) {
        let family = |name: &str| name.rsplit_once('-').map(|(prefix, _)| prefix.to_owned());
        let is_sibling = |it: &&NodeSettings| match self.machines.get(&it.node) {
            Some(other) => other.pool == machine.pool,
            None => family(&it.node) == family(name),
        };
        let zones = self.settings.nodes.iter().filter(is_sibling).map(zone_of);
        let zones = Vec::from_iter(zones.filter(|zone| !zone.is_empty()));
        let members = |zone: &&Zone<'_>| {
            let of_pool = self.machines.iter().filter(|(_, other)| other.pool == machine.pool);
            let nodes =
                of_pool.filter_map(|(name, _)| self.store.get(Kind::Node, &Key::global(name)));
            nodes
                .filter(|it| {
                    zone.iter().all(|(key, value)| it["metadata"]["labels"][key] == *value)
                })
                .count()
        };
        let namesakes = self.settings_of(name).map(zone_of);
        let numbered = zones.iter().find(|it| machine.zone.is_some() && number_of(it).is_some());
        let zone = numbered.or(namesakes.as_ref()).or_else(|| zones.iter().min_by_key(members));
        for (key, value) in zone.filter(|_| !self.bootstrapping).into_iter().flatten() {
            // The machine's zone may be one that had no described node.
            let value = match value.rsplit_once('-').zip(numbered.and(machine.zone.as_deref())) {
                Some(((region, _), number)) => format!("{region}-{number}"),
                None => (*value).to_owned(),
            };
            node.put(&["metadata", "labels", key], json!(value));
        }
    }
}

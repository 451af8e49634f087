//! Finding pods without going through all of them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Key;
use super::pods::{claims_of, controller_of, node_of};
use crate::json::Lookup;

/// What a pod is filed under.
pub(super) struct Place {
    node: String,
    owner: String,
    has_claims: bool,
}

impl Place {
    pub fn of(pod: &Value) -> Self {
        Self {
            node: node_of(pod).to_owned(),
            owner: controller_of(pod)["uid"].text().to_owned(),
            has_claims: claims_of(pod).next().is_some(),
        }
    }
}

#[derive(Default)]
pub(super) struct PodIndex {
    pub by_node: BTreeMap<String, BTreeSet<Key>>,
    /// By the UID of their controller.
    pub by_owner: BTreeMap<String, BTreeSet<Key>>,
    pub with_claims: BTreeSet<Key>,
    /// By a controller's UID: the revision at which one of its pods last changed.
    pub owner_stirred_at: BTreeMap<String, u64>,
    pub changed: BTreeSet<Key>,
}

impl PodIndex {
    /// Files a pod anew after a change, or not at all after its removal.
    pub fn shift(&mut self, pod: &Key, from: Place, to: Option<Place>, revision: u64) {
        self.by_node.entry(from.node).or_default().remove(pod);
        self.by_owner.entry(from.owner.clone()).or_default().remove(pod);
        self.with_claims.remove(pod);
        self.owner_stirred_at.insert(from.owner, revision);
        let Some(to) = to else { return };
        self.by_node.entry(to.node).or_default().insert(pod.clone());
        self.by_owner.entry(to.owner.clone()).or_default().insert(pod.clone());
        self.with_claims.extend(to.has_claims.then(|| pod.clone()));
        self.owner_stirred_at.insert(to.owner, revision);
        self.changed.insert(pod.clone());
    }
}

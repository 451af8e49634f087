//! Which new instance of a scale set takes the place of which old one.
//!
//! Azure names new instances, and they take no tags of their own. So a run notes which instances there
//! are before it adds any, and any run can then tell the new ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::azure::{Instance, Provisioning};

/// Instances go by their `vmId`s here, since Azure gives their numbers out again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Surge {
    /// For each old instance, its successor.
    pub successors: BTreeMap<String, String>,
    /// Noted before the capacity is raised, and dropped once the set is at rest.
    pub growth: Option<Growth>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Growth {
    pub before: BTreeSet<String>,
    /// The old instances that it is for.
    pub replaces: Vec<String>,
}

impl Surge {
    /// Its key in the cluster's store.
    pub fn key(set: &str) -> String {
        format!("scale-set.{}", set.to_lowercase())
    }

    /// Forgets successors that are gone, and gives out new instances, within a zone where that can be done.
    pub fn pair_up(&mut self, instances: &[Instance]) {
        let find = |vm_id: &str| instances.iter().map(|it| &it.vm).find(|vm| vm.vm_id == vm_id);
        self.successors.retain(|_, new| find(new).is_some());
        let Some(Growth { before, replaces }) = &self.growth else { return };
        for any_zone in [false, true] {
            for old in replaces {
                let zone = find(old).and_then(|vm| vm.zone.as_ref());
                let free = instances.iter().map(|it| &it.vm).find(|vm| {
                    !before.contains(&vm.vm_id)
                        && vm.provisioning != Provisioning::Deleting
                        && (any_zone || vm.zone.as_ref() == zone)
                        && self.successors.values().all(|taken| *taken != vm.vm_id)
                });
                if let Some(new) = free {
                    self.successors.entry(old.clone()).or_insert_with(|| new.vm_id.clone());
                }
            }
        }
    }
}

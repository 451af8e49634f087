//! A snapshot's nodes as plain machines, under their own names, labels and addresses.

use std::collections::BTreeSet;

use replank_twin::{Description, Infrastructure, Installer, PlainMachine, Role, Sample};

use super::SnapshotMachines;
use crate::snapshot::format::{CONTROL_PLANE, Node, Pool, Snapshot};
use crate::snapshot::workload::POOL_LABEL;
use crate::{Invocation, SetupError};

const USUAL_CORES: u32 = 2;

impl Snapshot {
    /// Its machines, for a kind that no cloud stands behind.
    pub fn plain_machines(
        &self,
        installer: Installer,
        invocation: &Invocation<'_>,
    ) -> Result<SnapshotMachines, SetupError> {
        let target = self.target_version(invocation.given).map_err(SetupError::of_version)?;
        let mut description = Description::of_machines(Vec::new(), installer);
        // The nodes of a real cluster have their own labels, and no others.
        let needs_label = self.taken.is_none() || self.workloads.iter().any(|it| it.pool.is_some());
        description.pool_label = needs_label.then(|| POOL_LABEL.to_owned());
        let sample = Sample { description, target_version: target.to_string(), templates: None };

        let (mut described, mut machines) = (SnapshotMachines::from(sample), Vec::new());
        for pool in &self.pools {
            let nodes = self.named_members(pool);
            machines.extend(nodes.iter().map(|(name, node)| self.plain_machine(name, node, pool)));
            described.describe_pool(self, pool, nodes);
        }
        let mut addresses = BTreeSet::new();
        for machine in machines.iter_mut().filter(|it| !it.address.is_empty()) {
            if !addresses.insert(machine.address.clone()) {
                let (name, address) = (&machine.name, std::mem::take(&mut machine.address));
                described
                    .caveats
                    .push(format!("the address of {name}, since another node has {address} too"));
            }
        }
        described.sample.description.infrastructure = Infrastructure::Plain { machines, installer };
        Ok(described)
    }

    pub(crate) fn plain_machine(&self, name: &str, node: &Node, pool: &Pool) -> PlainMachine {
        PlainMachine {
            role: if pool.name == CONTROL_PLANE { Role::ControlPlane } else { Role::Worker },
            address: node.address.map(|it| it.to_string()).unwrap_or_default(),
            cores: pool.cores.unwrap_or(USUAL_CORES),
            windows: pool.windows,
            ..PlainMachine::worker(name, &pool.name, self.version.trim_start_matches('v'))
        }
    }

    fn named_members(&self, pool: &Pool) -> Vec<(String, Node)> {
        let mut members = self.members(pool, u32::MAX);
        // Some snapshots round the control plane up to an odd count.
        if self.taken.is_some() && pool.name == CONTROL_PLANE && self.nodes_of(pool).count() > 0 {
            members.retain(|_, node| !node.name.is_empty());
        }
        let prefix = match self.suffix_in_use() {
            Some(suffix) => format!("k8s-{}-{suffix}", pool.name),
            None if pool.name == CONTROL_PLANE => "control-plane".to_owned(),
            None => pool.name.clone(),
        };
        let names = (0..).map(|index| format!("{prefix}-{index}"));
        let mut free = names.filter(|name| self.nodes.iter().all(|node| node.name != *name));
        let named = |node: Node| {
            let own = Some(node.name.clone()).filter(|name| !name.is_empty());
            Some((own.or_else(|| free.next())?, node))
        };
        members.into_values().filter_map(named).collect()
    }

    /// A description may go by aks-engine's names for the nodes that it does not list.
    fn suffix_in_use(&self) -> Option<&str> {
        let part = format!("-{}-", Self::USUAL_SUFFIX);
        let is_used = self.taken.is_none() && self.to_text().contains(&part);
        self.name_suffix.as_deref().or(is_used.then_some(Self::USUAL_SUFFIX))
    }
}

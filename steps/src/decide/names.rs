//! aks-engine's names for machines.

use super::apimodel::PoolProfile;

/// The pool name that masters go by.
pub(crate) const MASTER: &str = "master";

/// The parts of `k8s-{pool}-{suffix}-{index}`, the name of a master or a Linux agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Slot {
    pub pool: String,
    pub suffix: String,
    pub index: u32,
}

impl Slot {
    pub fn new(pool: &str, suffix: &str, index: u32) -> Self {
        Self { pool: pool.to_lowercase(), suffix: suffix.to_owned(), index }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let ["k8s", pool, suffix, index] = name.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self::new(pool, suffix, index.parse().ok()?)).filter(|slot| slot.name() == name)
    }

    /// The VM's name, and its Node's.
    pub fn name(&self) -> String {
        format!("k8s-{}-{}-{}", self.pool, self.suffix, self.index)
    }

    pub fn nic(&self) -> String {
        format!("k8s-{}-{}-nic-{}", self.pool, self.suffix, self.index)
    }

    /// One name a slot: a rerun finds the deployment without a journal, and the history stays short.
    pub fn deployment(&self) -> String {
        format!("replank-{}", self.name())
    }

    pub fn is_master(&self) -> bool {
        self.pool == MASTER
    }

    /// Whether a disk of this name is, or was, the VM's own.
    pub fn names_disk(&self, disk: &str) -> bool {
        disk_owner(disk).and_then(Self::parse).as_ref() == Some(self)
    }
}

/// The VM that a disk is named after, as `{vm}_OsDisk_1_…` or `{vm}-datadisk0`.
pub(crate) fn disk_owner(disk: &str) -> Option<&str> {
    let (end, _) = disk.match_indices(['-', '_']).nth(3)?;
    Some(&disk[..end])
}

/// The pool and index of a Windows agent, under either naming scheme. Its name holds the pool's position.
pub(crate) fn windows_slot<'a>(
    name: &str,
    suffix: &str,
    pools: &'a [PoolProfile],
) -> Option<(&'a str, u32)> {
    let name = name.to_lowercase();
    pools.iter().enumerate().filter(|(_, pool)| pool.windows).find_map(|(position, pool)| {
        let prefixes = [
            format!("{}k8s9{position:02}", suffix.get(..5)?),
            format!("{}k8s{position:02}", suffix.get(..4)?),
        ];
        prefixes
            .iter()
            .find_map(|prefix| Some((pool.name.as_str(), name.strip_prefix(prefix)?.parse().ok()?)))
    })
}

/// The suffixes in the names of a cluster's master Nodes. A sound cluster has exactly one.
pub(crate) fn master_suffixes<'a>(
    nodes: impl IntoIterator<Item = &'a str>,
) -> std::collections::BTreeSet<String> {
    nodes
        .into_iter()
        .filter_map(Slot::parse)
        .filter(Slot::is_master)
        .map(|slot| slot.suffix)
        .collect()
}

//! aks-engine's names for machines.

use crate::apimodel::PoolProfile;

/// The pool name that masters go by.
pub(crate) const MASTER: &str = "master";

/// The place of a VM outside any scale set. Its name is a prefix and an index.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub pool: String,
    pub suffix: String,
    pub index: u32,
    pub prefix: String,
}

impl Slot {
    /// Of a master or a Linux agent.
    pub fn new(pool: &str, suffix: &str, index: u32) -> Self {
        let pool = pool.to_lowercase();
        Self { prefix: format!("k8s-{pool}-{suffix}-"), pool, suffix: suffix.to_owned(), index }
    }

    /// Reads `k8s-{pool}-{suffix}-{index}`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let ["k8s", pool, suffix, index] = name.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self::new(pool, suffix, index.parse().ok()?)).filter(|slot| slot.name() == name)
    }

    /// Reads the name of a Windows agent, which holds its pool's position, under either naming scheme.
    pub fn parse_windows(name: &str, suffix: &str, pools: &[PoolProfile]) -> Option<Self> {
        let name = name.to_lowercase();
        let mut pools =
            pools.iter().enumerate().filter(|(_, pool)| pool.windows && !pool.scale_set);
        pools.find_map(|(position, pool)| {
            windows_prefixes(suffix, position).into_iter().find_map(|prefix| {
                let index = name.strip_prefix(&prefix)?.parse().ok()?;
                Some(Self { prefix, ..Self::new(&pool.name, suffix, index) })
                    .filter(|slot| slot.name() == name)
            })
        })
    }

    /// The VM's name, and its Node's.
    pub fn name(&self) -> String {
        format!("{}{}", self.prefix, self.index)
    }

    pub fn nic(&self) -> String {
        format!("{}nic-{}", self.prefix, self.index)
    }

    /// One name a slot: a rerun finds the deployment without a journal, and the history stays short.
    pub fn deployment(&self) -> String {
        format!("replank-{}", self.name())
    }

    pub fn is_master(&self) -> bool {
        self.pool == MASTER
    }

    pub fn is_windows(&self) -> bool {
        !self.prefix.starts_with("k8s-")
    }

    /// Whether a disk of this name is, or was, the VM's own.
    pub fn names_disk(&self, disk: &str) -> bool {
        disk_owner(disk).is_some_and(|owner| owner.eq_ignore_ascii_case(&self.name()))
    }
}

/// Every master of a cluster that has `count`, whether or not it is there.
pub(crate) fn master_names(suffix: &str, count: u32) -> Vec<String> {
    (0..count).map(|index| Slot::new(MASTER, suffix, index).name()).collect()
}

/// The VM that a disk is named after, as `{vm}_OsDisk_1_…` or `{vm}-datadisk0`.
pub(crate) fn disk_owner(disk: &str) -> Option<&str> {
    let within_name = if disk.starts_with(|it: char| it.is_ascii_digit()) { 0 } else { 3 };
    let (end, _) = disk.match_indices(['-', '_']).nth(within_name)?;
    Some(&disk[..end])
}

/// The VM that a NIC is named after.
pub(crate) fn nic_owner(nic: &str) -> Option<String> {
    nic.to_lowercase().rsplit_once("nic-").map(|(prefix, index)| format!("{prefix}{index}"))
}

/// What the names of a Windows pool's VMs begin with: as the generator writes them, then as it once did.
pub(crate) fn windows_prefixes(suffix: &str, position: usize) -> Vec<String> {
    let schemes = [(4, "k8s"), (5, "k8s9")].into_iter();
    schemes
        .filter_map(|(digits, word)| Some(format!("{}{word}{position:02}", suffix.get(..digits)?)))
        .collect()
}

/// Whether a `resourceNameSuffix` tag is this cluster's. On Windows it has only the first five digits.
pub(crate) fn is_suffix_tag(tag: &str, suffix: &str) -> bool {
    tag == suffix || suffix.get(..5) == Some(tag)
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

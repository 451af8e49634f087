//! Whether the quotas, the subnets and the availability sets have room for a plan at its peak.

use std::collections::BTreeMap;

use replank_engine::Finding;
use replank_engine::Severity::{Blocker, Warning};

use crate::azure::{ResourceId, Usage};

pub(crate) const VM_QUOTA: &str = "vm_quota";
pub(crate) const DISK_QUOTA: &str = "disk_quota";
pub(crate) const NIC_QUOTA: &str = "nic_quota";
pub(crate) const ADDRESSES: &str = "addresses";
const LARGEST_AVAILABILITY_SET: u64 = 200;
/// The largest database that etcd recommends.
const MOST_ETCD_GB: u64 = 8;
const SURGE_LESS: &str =
    "lower --max-surge, or replace the pools in turn with --set side_by_side=false";

/// What one pool needs on top of what it has.
#[derive(Debug, Default)]
pub(crate) struct Demand {
    pub pool: String,
    /// Whether it goes beside the other pools that say so.
    pub side_by_side: bool,
    pub vms: u64,
    pub size: String,
    pub cores_each: u64,
    /// Old ones linger, so these are more than the VMs.
    pub nics: u64,
    pub subnet: Option<ResourceId>,
    pub addresses_each: u64,
    /// What a raised `ipAddressCount` takes for good.
    pub added_addresses: u64,
    pub disks: Vec<Disks>,
    /// The VMs in its availability set, if it has one.
    pub set_members: Option<u64>,
}

/// Managed disks or snapshots of one kind.
#[derive(Debug)]
pub(crate) struct Disks {
    pub count: u64,
    /// Such as `Premium_LRS`.
    pub sku: String,
    pub size_gb: u64,
    pub snapshots: bool,
}

impl Disks {
    /// Hub counts a snapshot by what is written on its disk. Azure does not tell that, so it is
    /// taken to be etcd's data and, generously, the file system's own tables.
    fn counted_gb(&self) -> u64 {
        let written = self.size_gb.min(MOST_ETCD_GB + self.size_gb / 32);
        self.count * if self.snapshots { written } else { self.size_gb }
    }
}

/// The most of each thing that is needed at once.
fn peaks<K: Ord, I>(demands: &[Demand], needs: impl Fn(&Demand) -> I) -> BTreeMap<K, u64>
where
    I: IntoIterator<Item = (K, u64)>,
{
    let mut peaks = BTreeMap::<K, (u64, u64)>::new();
    for demand in demands {
        let mut own = BTreeMap::<K, u64>::new();
        needs(demand).into_iter().for_each(|(key, amount)| *own.entry(key).or_default() += amount);
        for (key, amount) in own.into_iter().filter(|(_, amount)| *amount > 0) {
            let (together, alone) = peaks.entry(key).or_default();
            *together += if demand.side_by_side { amount } else { 0 };
            *alone = amount.max(*alone);
        }
    }
    peaks.into_iter().map(|(key, (together, alone))| (key, together.max(alone))).collect()
}

fn shortfall(Usage { used, limit }: Usage, needed: u64) -> Option<String> {
    let short = (used + needed).checked_sub(limit).filter(|short| *short > 0)?;
    Some(format!(
        "it takes {needed} more at the peak, and {used} of {limit} are used: {short} short"
    ))
}

/// The quota that a VM size is counted under, in lower case: `standarddsv3family` for `Standard_D2s_v3`.
pub fn family(size: &str) -> String {
    let mut parts = size.split('_').skip(1);
    let letters =
        parts.next().unwrap_or_default().replace(|it: char| !it.is_ascii_alphabetic(), "");
    format!("standard{letters}{}family", String::from_iter(parts)).to_lowercase()
}

/// The number of VMs, and the cores of each family. A quota that the region does not report does not bind.
pub(crate) fn inspect_vm_quotas(
    demands: &[Demand],
    quotas: &BTreeMap<String, Usage>,
) -> Vec<Finding> {
    let needs = |it: &Demand| {
        [("virtualmachines".to_owned(), it.vms), (family(&it.size), it.vms * it.cores_each)]
    };
    let finding = |(name, needed): (String, u64)| {
        let problem = shortfall(*quotas.get(&name)?, needed)?;
        Some(Blocker.finding(
            VM_QUOTA,
            format!("quota {name}"),
            problem,
            format!("raise the quota, {SURGE_LESS}"),
        ))
    };
    peaks(demands, needs).into_iter().filter_map(finding).collect()
}

/// Azure counts disks. Hub adds up their sizes, with the snapshots', under names that are not documented.
pub(crate) fn inspect_disk_quotas(
    demands: &[Demand],
    quotas: &BTreeMap<String, Usage>,
) -> Vec<Finding> {
    let row = |disks: &Disks| {
        let sku = disks.sku.to_lowercase();
        let tier = sku.split('_').next().unwrap_or_default();
        let kind = if disks.snapshots { "snapshot" } else { "disk" };
        let counted = format!("{}{kind}count", sku.replace("_lrs", "").replace('_', ""));
        // Premium SSD v2 is a kind of its own, whose size Azure does limit.
        let is_sized = |name: &&String| {
            name.replace("premiumv2", "").contains(tier)
                && name.contains("disk")
                && ["size", "allocation"].iter().any(|it| name.contains(it))
        };
        match quotas.contains_key(&counted) {
            true => (Some(counted), disks.count),
            false => (quotas.keys().find(is_sized).cloned(), disks.counted_gb()),
        }
    };
    let finding = |(name, needed): (Option<String>, u64)| match name {
        Some(name) => Some(Blocker.finding(
            DISK_QUOTA,
            format!("quota {name}"),
            shortfall(quotas[&name], needed)?,
            format!("raise the quota, pass --no-etcd-snapshot, {SURGE_LESS}"),
        )),
        None => Some(Warning.finding(
            DISK_QUOTA,
            "managed disks",
            "the check could not run: the region reports no quota that replank knows",
            format!("see for yourself that there is room for {needed} GiB more"),
        )),
    };
    peaks(demands, |it| Vec::from_iter(it.disks.iter().map(row)))
        .into_iter()
        .filter_map(finding)
        .collect()
}

/// The most NICs that are needed at once.
pub(crate) fn nics_needed(demands: &[Demand]) -> u64 {
    peaks(demands, |it| [((), it.nics)]).into_values().sum()
}

pub(crate) fn inspect_nic_quota(needed: u64, quotas: &BTreeMap<String, Usage>) -> Option<Finding> {
    const NICS: &str = "networkinterfaces";
    let object = format!("quota {NICS}");
    Some(match quotas.get(NICS) {
        Some(usage) => Blocker.finding(
            NIC_QUOTA,
            object,
            shortfall(*usage, needed)?,
            format!("raise the quota, {SURGE_LESS}"),
        ),
        None => Warning.finding(
            NIC_QUOTA,
            object,
            "the check could not run: the region does not report it",
            format!("see for yourself that there is room for {needed} more NICs"),
        ),
    })
}

/// How many more addresses each subnet must have.
pub(crate) fn addresses_needed(demands: &[Demand]) -> BTreeMap<ResourceId, u64> {
    let mut needed =
        peaks(demands, |it| it.subnet.clone().map(|subnet| (subnet, it.nics * it.addresses_each)));
    for demand in demands.iter().filter(|it| it.added_addresses > 0) {
        if let Some(subnet) = &demand.subnet {
            *needed.entry(subnet.clone()).or_default() += demand.added_addresses;
        }
    }
    needed
}

pub(crate) fn inspect_subnet(subnet: &ResourceId, usage: Usage, needed: u64) -> Option<Finding> {
    let fix = format!("free some addresses, {SURGE_LESS}; a --max-surge of 0 needs none");
    Some(Blocker.finding(
        ADDRESSES,
        format!("subnet {}", subnet.name()),
        shortfall(usage, needed)?,
        fix,
    ))
}

pub(crate) fn inspect_availability_sets(demands: &[Demand]) -> Vec<Finding> {
    let finding = |demand: &Demand| {
        let usage = Usage { used: demand.set_members?, limit: LARGEST_AVAILABILITY_SET };
        let object = format!("the availability set of the pool {}", demand.pool);
        Some(Blocker.finding(
            "availability_sets",
            object,
            shortfall(usage, demand.vms)?,
            "lower --max-surge; 0 needs no room",
        ))
    };
    demands.iter().filter(|demand| demand.vms > 0).filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_names_its_family() {
        let sizes = ["Standard_D2s_v3", "Standard_DS2_v2", "Standard_D4as_v4", "Standard_NC6"];
        let families =
            ["standardDSv3Family", "standardDSv2Family", "standardDASv4Family", "standardNCFamily"];
        assert_eq!(sizes.map(family), families.map(str::to_lowercase));
    }

    #[test]
    fn pools_add_up_only_side_by_side() {
        for (side_by_side, peak) in [(true, 5), (false, 3)] {
            let demands = [2, 3].map(|vms| Demand { vms, side_by_side, ..Demand::default() });
            assert_eq!(peaks(&demands, |it| [((), it.vms)])[&()], peak);
        }
    }

    #[test]
    fn an_availability_set_holds_two_hundred() {
        let findings = |vms| {
            inspect_availability_sets(&[Demand {
                vms,
                set_members: Some(160),
                ..Demand::default()
            }])
        };
        assert_eq!(findings(40), []);
        assert_eq!(
            findings(53)[0].problem,
            "it takes 53 more at the peak, and 160 of 200 are used: 13 short"
        );
    }

    fn disk_findings(disks: Disks, quotas: &[(&str, u64)]) -> Vec<Finding> {
        let quotas =
            quotas.iter().map(|(name, limit)| (name.to_string(), Usage { used: 0, limit: *limit }));
        inspect_disk_quotas(
            &[Demand { disks: vec![disks], ..Demand::default() }],
            &quotas.collect(),
        )
    }

    #[test]
    fn hub_counts_snapshots_by_what_is_written() {
        let findings = |limit| {
            let disks =
                Disks { count: 3, sku: "Standard_LRS".into(), size_gb: 512, snapshots: true };
            disk_findings(disks, &[("standardmanageddiskandsnapshotsize", limit)])
        };
        assert_eq!((findings(72).len(), findings(71).len()), (0, 1));
    }

    #[test]
    fn each_kind_of_disk_is_held_to_its_own_quota() {
        let quotas =
            [("premiumdiskcount", 2), ("premiumv2disksizeingb", 0), ("premiumzrsdiskcount", 1)];
        let findings = |sku: &str, quotas| {
            disk_findings(
                Disks { count: 2, sku: sku.into(), size_gb: 30, snapshots: false },
                quotas,
            )
        };
        assert_eq!(findings("Premium_LRS", &quotas[..]), []);
        assert_eq!(findings("Premium_LRS", &quotas[1..])[0].severity, Warning);
        assert_eq!(findings("Premium_ZRS", &quotas[..])[0].object, "quota premiumzrsdiskcount");
    }

    #[test]
    fn a_disk_quota_that_is_not_reported_is_said_to_be_unchecked() {
        let disks =
            vec![Disks { count: 2, sku: "Premium_LRS".into(), size_gb: 30, snapshots: false }];
        let demands = [Demand { disks, ..Demand::default() }];
        let findings = |name: &str, limit| {
            inspect_disk_quotas(&demands, &[(name.to_owned(), Usage { used: 10, limit })].into())
        };
        assert_eq!(
            (findings("premiumdiskcount", 12), findings("premiummanageddisksize", 70)),
            (vec![], vec![])
        );
        assert_eq!(findings("premiummanageddisksize", 69)[0].severity, Blocker);
        let [unchecked] = &findings("cores", 99)[..] else { panic!() };
        assert_eq!((unchecked.severity, unchecked.remedy.contains("60 GiB")), (Warning, true));
    }
}

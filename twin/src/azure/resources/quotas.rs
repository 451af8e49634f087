//! Holding requests to the description's limits.

use std::collections::BTreeMap;

use serde_json::Value;

use super::scale_sets::SCALE_SET;
use super::vms::attaches_os_disk;
use super::{DISK, NIC, Nic, VM, cloud_key};
use crate::azure::Azure;
use crate::azure::error::CloudError;
use crate::json::Lookup;

/// Azure keeps these of each subnet for itself.
const RESERVED_ADDRESSES: usize = 5;

/// The sizes that the region offers, with the quota that each is counted under.
pub(crate) const SIZES: [(&str, &str); 8] = [
    ("Standard_D2_v2", "standardDv2Family"),
    ("Standard_D2_v3", "standardDv3Family"),
    ("Standard_D2s_v3", "standardDSv3Family"),
    ("Standard_D4_v3", "standardDv3Family"),
    ("Standard_D4s_v3", "standardDSv3Family"),
    ("Standard_D8s_v3", "standardDSv3Family"),
    ("Standard_DS2_v2", "standardDSv2Family"),
    ("Standard_F4s_v2", "standardFSv2Family"),
];

pub(crate) fn size_of(properties: &Value) -> &str {
    properties.field("hardwareProfile").field("vmSize").text()
}

pub(super) fn subnets_of(nic: &Value) -> Vec<String> {
    let subnet =
        |address: &Value| cloud_key(address.field("properties").field("subnet").field("id").text());
    nic.field("ipConfigurations").items().iter().map(subnet).collect()
}

impl Azure<'_> {
    pub(super) fn family_of(&self, size: &str) -> Option<&str> {
        let usual = SIZES.iter().find(|(name, _)| name.eq_ignore_ascii_case(size)).map(|it| it.1);
        let given = self.description.limits.families.get(&size.to_lowercase());
        let same =
            |given: &String| SIZES.iter().map(|it| it.1).find(|it| it.eq_ignore_ascii_case(given));
        usual.or_else(|| same(given?)).or(given.map(String::as_str))
    }

    pub fn family_limit(&self, family: &str) -> usize {
        let limits = &self.description.limits;
        let spare = limits.spare_family_cores.get(&family.to_lowercase());
        let first = self.cloud.first_family_cores.get(family).copied().unwrap_or_default();
        spare.map_or(limits.family_cores, |spare| first.saturating_add(*spare))
    }

    pub fn cores_by_family(&self) -> BTreeMap<&str, usize> {
        let mut used = BTreeMap::from(SIZES.map(|(_, family)| (family, 0)));
        for vm in self.cloud.vms.values() {
            vm.family
                .as_deref()
                .into_iter()
                .for_each(|family| *used.entry(family).or_default() += vm.cores as usize);
        }
        used
    }

    pub fn managed_disks(&self) -> usize {
        self.cloud.disks.values().filter(|disk| disk.blob.is_none()).count()
    }

    /// Each address that is taken in a subnet, as a NIC and a position among its addresses.
    pub fn addresses(&self, subnet: &str) -> Vec<(&Nic, usize)> {
        let (subnet, mut taken) = (cloud_key(subnet), Vec::new());
        for nic in self.cloud.nics.values() {
            taken.extend(
                nic.subnets
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| **it == subnet)
                    .map(|(position, _)| (nic, position)),
            );
        }
        taken
    }

    /// Whether the quotas have room for a new VM with these properties.
    pub(super) fn check_vm_quotas(&self, properties: &Value) -> Result<(), CloudError> {
        let (limits, size) = (&self.description.limits, size_of(properties));
        let os_disk = properties.field("storageProfile").field("osDisk");
        let makes_a_disk = os_disk.field("vhd").is_null() && !attaches_os_disk(properties);
        let family = self.family_of(size).filter(|_| !self.cluster.bootstrapping);
        let exceeded = match family.filter(|it| {
            self.cores_by_family().get(it).unwrap_or(&0) + self.description.cores_of(size) as usize
                > self.family_limit(it)
        }) {
            _ if self.cluster.bootstrapping => return Ok(()),
            Some(family) => family,
            None if self.cloud.vms.len() >= limits.vms => "virtualMachines",
            None if makes_a_disk && self.managed_disks() >= limits.disks => "PremiumDiskCount",
            None => return Ok(()),
        };
        let message = format!(
            "Operation could not be completed as it results in exceeding approved {exceeded} quota."
        );
        Err(CloudError::new(409, "OperationNotAllowed", message))
    }

    pub(super) fn check_nic_quota(&self) -> Result<(), CloudError> {
        let limit = self.description.limits.nics;
        if self.cluster.bootstrapping || self.cloud.nics.len() < limit {
            return Ok(());
        }
        let message = format!("Cannot create more than {limit} network interfaces in this region.");
        Err(CloudError::new(400, "NetworkInterfaceCountLimitReached", message))
    }

    /// Whether a subnet has room for so many more addresses.
    pub(super) fn check_subnet(&self, subnet: &str, added: usize) -> Result<(), CloudError> {
        let bits = 32_u8.saturating_sub(self.description.limits.subnet_prefix);
        let size = (1_usize << bits).saturating_sub(RESERVED_ADDRESSES);
        if self.cluster.bootstrapping || added == 0 || self.addresses(subnet).len() + added <= size
        {
            return Ok(());
        }
        Err(CloudError::new(
            400,
            "SubnetIsFull",
            format!("Subnet {subnet} does not have enough capacity."),
        ))
    }

    pub fn check_action(&self, action: &str) -> Result<(), CloudError> {
        match self
            .description
            .limits
            .denied_actions
            .iter()
            .find(|it| it.eq_ignore_ascii_case(action))
        {
            Some(action) if !self.cluster.bootstrapping => {
                let message =
                    format!("The client does not have authorization to perform action '{action}'.");
                Err(CloudError::new(403, "AuthorizationFailed", message))
            }
            _ => Ok(()),
        }
    }

    /// The id of each resource that has a lock.
    pub fn locked_scopes(&self) -> impl Iterator<Item = String> {
        self.description.limits.locked.iter().filter_map(|name| {
            let (cloud, key) = (&self.cloud, cloud_key(name));
            let kinds = [
                (VM, cloud.vms.contains_key(&key)),
                (NIC, cloud.nics.contains_key(&key)),
                (DISK, cloud.disks.contains_key(&key)),
                (SCALE_SET, cloud.scale_sets.contains_key(&key)),
            ];
            let resource = kinds
                .iter()
                .find(|(_, has_it)| *has_it)
                .map(|(kind, _)| self.description.resource_id(kind, name));
            resource.or_else(|| {
                (key == cloud_key(&self.description.resource_group))
                    .then(|| self.description.group_id())
            })
        })
    }

    pub fn check_unlocked(&self, id: &str) -> Result<(), CloudError> {
        let is_within = |scope: &String| {
            format!("{}/", cloud_key(id)).starts_with(&format!("{}/", cloud_key(scope)))
        };
        self.locked_scopes().find(is_within).map_or(Ok(()), |scope| {
            let message = format!("The scope '{id}' cannot perform delete operation because following scope(s) are locked: '{scope}'.");
            Err(CloudError::new(409, "ScopeLocked", message))
        })
    }
}

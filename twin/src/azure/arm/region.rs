//! What the region offers: its quotas, its VM sizes and its images.

use serde_json::{Value, json};

use super::{Answer, Request};
use crate::azure::error::CloudError;
use crate::azure::resources::quotas::SIZES;
use crate::azure::{Azure, CloudKind};
use crate::exchange::Reply;

const SNAPSHOTS: usize = 75_000;

impl Request<'_> {
    pub(super) fn region(&self, location: &str, path: &[&str]) -> Answer {
        let azure = &self.azure;
        if !location.eq_ignore_ascii_case(&azure.description.location) {
            return Err(CloudError::new(
                400,
                "NoRegisteredProviderFound",
                format!("No provider is found for location '{location}'."),
            ));
        }
        let body = match path {
            ["usages"] => {
                let (limits, cloud) = (&azure.description.limits, &azure.cloud);
                let cores = cloud.vms.values().map(|vm| vm.cores as usize).sum();
                let mut rows = vec![
                    ("virtualMachines", cloud.vms.len(), limits.vms),
                    ("cores", cores, azure.cloud.core_quota as usize),
                ];
                rows.extend(
                    azure
                        .cores_by_family()
                        .into_iter()
                        .map(|(family, used)| (family, used, azure.family_limit(family))),
                );
                if azure.description.cloud == CloudKind::Azure {
                    rows.push(("PremiumDiskCount", azure.managed_disks(), limits.disks));
                    rows.push(("PremiumV2DiskSizeInGB", 0, 0));
                    rows.push(("StandardSnapshotCount", cloud.snapshots.len(), SNAPSHOTS));
                }
                usages(rows)
            }
            ["vmsizes"] => {
                let in_use =
                    azure.cloud.vms.values().filter_map(|vm| {
                        vm.spec["properties"]["hardwareProfile"]["vmSize"].as_str()
                    });
                let sizes: std::collections::BTreeSet<&str> = in_use
                    .chain(SIZES.map(|(size, _)| size))
                    .filter(|size| !azure.is_withdrawn(size))
                    .collect();
                json!({"value": sizes.iter().map(|size| json!({"name": size, "numberOfCores": azure.description.cores_of(size)})).collect::<Value>()})
            }
            [
                "publishers",
                _,
                "artifacttypes",
                "vmimage",
                "offers",
                _,
                "skus",
                sku,
                "versions",
                version @ ..,
            ] => {
                let image =
                    json!({"name": version.first().unwrap_or(&"1.0.0"), "location": location});
                match (version, azure.is_withdrawn(sku)) {
                    ([], true) => json!([]),
                    ([], false) => json!([image]),
                    (_, true) if azure.description.cloud == CloudKind::StackHub => {
                        return Ok(Reply::empty(404));
                    }
                    (_, true) => return Err(no_image()),
                    (_, false) => image,
                }
            }
            _ => return Err(self.not_modelled()),
        };
        Ok(Reply::json(200, &body))
    }

    pub(super) fn network_usages(&self) -> Reply {
        let (used, limit) = (self.azure.cloud.nics.len(), self.azure.description.limits.nics);
        Reply::json(200, &usages(vec![("NetworkInterfaces", used, limit)]))
    }

    /// An image of the operator's own, in any resource group.
    pub(super) fn custom_image(&self) -> Answer {
        match Azure::custom_image_name(&self.call.path) {
            Some(name) if !self.azure.is_withdrawn(name) => {
                Ok(Reply::json(200, &json!({"id": self.call.path, "name": name})))
            }
            _ => Err(no_image()),
        }
    }
}

fn usages(rows: Vec<(&str, usize, usize)>) -> Value {
    let row = |(name, used, limit)| json!({"name": {"value": name}, "unit": "Count", "currentValue": used, "limit": limit});
    json!({"value": rows.into_iter().map(row).collect::<Value>()})
}

fn no_image() -> CloudError {
    CloudError::new(404, "NotFound", "Artifact: VMImage was not found.")
}

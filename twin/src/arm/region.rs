//! What the region offers: its quota of cores, its VM sizes and its images.

use serde_json::{Value, json};

use super::{Answer, Request};
use crate::exchange::Reply;
use crate::world::{CloudError, cores_of};

const SIZES: [&str; 8] = [
    "Standard_D2_v2",
    "Standard_D2_v3",
    "Standard_D2s_v3",
    "Standard_D4_v3",
    "Standard_D4s_v3",
    "Standard_D8s_v3",
    "Standard_DS2_v2",
    "Standard_F4s_v2",
];

impl Request<'_> {
    pub(super) fn region(&self, location: &str, path: &[&str]) -> Answer {
        let world = &*self.world;
        if !location.eq_ignore_ascii_case(&world.description.location) {
            return Err(CloudError::new(
                400,
                "NoRegisteredProviderFound",
                format!("No provider is found for location '{location}'."),
            ));
        }
        let body = match path {
            ["usages"] => {
                let row = |name: &str, used: usize, limit: u32| json!({"name": {"value": name}, "unit": "Count", "currentValue": used, "limit": limit});
                let cores = world.cloud.vms.values().map(|vm| vm.cores as usize).sum();
                json!({"value": [row("virtualMachines", world.cloud.vms.len(), 25_000), row("cores", cores, world.description.core_quota)]})
            }
            ["vmsizes"] => {
                let in_use =
                    world.cloud.vms.values().filter_map(|vm| {
                        vm.spec["properties"]["hardwareProfile"]["vmSize"].as_str()
                    });
                let sizes: std::collections::BTreeSet<&str> =
                    in_use.chain(SIZES).filter(|size| !world.is_withdrawn(size)).collect();
                json!({"value": sizes.iter().map(|size| json!({"name": size, "numberOfCores": cores_of(size)})).collect::<Value>()})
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
                match (version, world.is_withdrawn(sku)) {
                    ([], true) => json!([]),
                    ([], false) => json!([image]),
                    (_, true) => {
                        return Err(CloudError::new(
                            404,
                            "NotFound",
                            "Artifact: VMImage was not found.",
                        ));
                    }
                    (_, false) => image,
                }
            }
            _ => return Err(self.not_modelled()),
        };
        Ok(Reply::json(200, &body))
    }
}

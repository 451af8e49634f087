//! What the apimodel says about the build of a pool, and the builds that replank refuses.

use serde_json::Value;

use super::{ApiModel, PoolProfile};
use crate::azure::{ResourceId, ScaleSet, Vm};
use crate::json::{at, text};
use crate::names::MASTER;

impl ApiModel {
    /// The profile of a pool, or of the control-plane nodes.
    pub(crate) fn profile(&self, pool: &str) -> &Value {
        if pool == MASTER {
            return self.property(&["masterProfile"]);
        }
        let mut profiles = self.property(&["agentPoolProfiles"]).as_array().into_iter().flatten();
        profiles.find(|profile| text(profile, &["name"]) == Some(pool)).unwrap_or(&Value::Null)
    }

    pub(crate) fn has_unmanaged_disks(&self, pool: &str) -> bool {
        text(self.profile(pool), &["storageProfile"])
            .is_some_and(|it| it.eq_ignore_ascii_case("StorageAccount"))
    }

    /// The id of the operator's own image for a Linux pool. Outside a gallery it is in the cluster's subscription.
    pub(crate) fn custom_image(&self, pool: &str, subscription: &str) -> Option<ResourceId> {
        let is_windows = self.pools.iter().any(|it| it.name == pool && it.windows);
        let part = |key| text(self.profile(pool), &["imageReference", key]).filter(|_| !is_windows);
        let (group, name) = (part("resourceGroup")?, part("name")?);
        let (subscription, path) = match ["subscriptionId", "gallery", "version"].map(part) {
            [Some(own), Some(gallery), Some("latest")] => {
                (own, format!("galleries/{gallery}/images/{name}"))
            }
            [Some(own), Some(gallery), Some(version)] => {
                (own, format!("galleries/{gallery}/images/{name}/versions/{version}"))
            }
            _ => (subscription, format!("images/{name}")),
        };
        let group = format!("/subscriptions/{subscription}/resourceGroups/{group}");
        Some(format!("{group}/providers/Microsoft.Compute/{path}").as_str().into())
    }

    /// The operator's own virtual networks, of which the control-plane nodes' identities need to be told.
    pub(crate) fn custom_networks(&self) -> std::collections::BTreeSet<ResourceId> {
        let pools = self.pools.iter().map(|pool| pool.name.as_str()).chain([MASTER]);
        let subnets = pools.filter_map(|pool| text(self.profile(pool), &["vnetSubnetID"]));
        subnets.filter_map(|subnet| Some(subnet.rsplitn(3, '/').nth(2)?.into())).collect()
    }
}

/// Why the VMs of a pool cannot be replaced.
pub(crate) fn obstacle_to_vms(
    model: &ApiModel,
    pool: &PoolProfile,
    vms: &[&Vm],
) -> Option<&'static str> {
    let any = |test: &dyn Fn(&Vm) -> bool| vms.iter().any(|vm| test(vm));
    let (masters, unmanaged) = (pool.name == MASTER, model.has_unmanaged_disks(&pool.name));
    let kms = model.property(&[
        "orchestratorProfile",
        "kubernetesConfig",
        "enableEncryptionWithExternalKms",
    ]) == true;
    first_of([
        (masters && at(model.profile(MASTER), &["cosmosEtcd"]) == true, "its etcd is in Cosmos DB"),
        (
            masters && kms && any(&|vm| vm.system_identity),
            "a new control-plane node's identity could not read the key that encrypts etcd",
        ),
        (
            pool.data_disks && any(&|vm| vm.os_disk.ephemeral),
            "its VMs have data disks, so they are rebuilt in place, and ephemeral OS disks, which leave no way back",
        ),
        (
            any(&|vm| vm.os_disk.id.is_some() && vm.os_disk.is_blob() != unmanaged),
            "its VMs' disks are not of the kind that its `storageProfile` in the apimodel says",
        ),
    ])
}

/// Why the instances of a scale set cannot be replaced.
pub(crate) fn obstacle_to_instances(set: &ScaleSet) -> Option<&'static str> {
    let properties = at(&set.document, &["properties"]);
    let manual = text(properties, &["upgradePolicy", "mode"])
        .is_some_and(|it| it.eq_ignore_ascii_case("Manual"));
    let data_disks = at(properties, &["virtualMachineProfile", "storageProfile", "dataDisks"]);
    first_of([
        (
            !manual,
            "its scale set's upgrade policy is not Manual, so Azure would restart its instances undrained",
        ),
        (
            data_disks.as_array().is_some_and(|it| !it.is_empty()),
            "its instances have data disks, which Azure would delete with them",
        ),
    ])
}

fn first_of<const N: usize>(obstacles: [(bool, &'static str); N]) -> Option<&'static str> {
    obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

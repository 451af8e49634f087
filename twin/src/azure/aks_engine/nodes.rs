//! How aks-engine names its machines, and what their Nodes look like.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Taint;
use crate::azure::resources::quotas::size_of;
use crate::azure::resources::scale_sets::SCALE_SET;
use crate::azure::resources::{DISK, VM};
use crate::azure::{Azure, AzureDescription};
use crate::cluster::{DiskDriver, Platform};
use crate::json::Lookup;
use crate::storage_drivers::AZURE_DISK;

const ROLE: &str = "kubernetes.azure.com/role";

pub(crate) fn platform(azure: &AzureDescription, etcd_metrics_port: bool) -> Platform {
    Platform {
        control_plane_label: [ROLE, "master"],
        control_plane_taint: Taint::no_schedule("node-role.kubernetes.io/master", "true"),
        api_server_port: "443",
        etcd_metrics_port,
        leader_leases: false,
        os_image: "Ubuntu 22.04 LTS",
        kernel: "5.15.0-azure",
        system_folders: &["/var/lib/waagent"],
        disk_driver: DiskDriver { name: AZURE_DISK, handle_prefix: azure.resource_id(DISK, "") },
    }
}

/// The pool and the index in `k8s-web-31415926-3`.
fn parts_of(name: &str) -> Option<(&str, &str)> {
    let [_orchestrator, pool, _suffix, index] = Vec::from_iter(name.split('-'))[..] else {
        return None;
    };
    Some((pool, index))
}

pub(crate) fn pool_of(name: &str, tags: &Value) -> String {
    parts_of(name).map_or_else(|| tags.field("poolName").text(), |(pool, _)| pool).to_owned()
}

impl Azure<'_> {
    /// Gives a VM's machine its zone, and the labels and the provider id that its kubelet registers with.
    pub fn describe_node(&mut self, key: &str) {
        let Some((vm, machine)) = self.cloud.vms.get(key).zip(self.cluster.machines.get_mut(key))
        else {
            return;
        };
        let AzureDescription { subscription, resource_group, location, .. } = self.description;
        let role = if machine.is_control_plane() { "master" } else { "agent" };
        let mut labels = BTreeMap::from([
            ("kubernetes.io/role".to_owned(), role.to_owned()),
            (ROLE.to_owned(), role.to_owned()),
            ("kubernetes.azure.com/cluster".to_owned(), resource_group.clone()),
            (format!("node-role.kubernetes.io/{role}"), String::new()),
            (
                "node.kubernetes.io/instance-type".to_owned(),
                size_of(vm.spec.field("properties")).to_owned(),
            ),
            ("topology.kubernetes.io/region".to_owned(), location.clone()),
        ]);
        if let Some(zone) = vm.zone() {
            labels.insert("topology.kubernetes.io/zone".to_owned(), format!("{location}-{zone}"));
        }
        let resource = match &vm.instance {
            Some(instance) => {
                format!("{SCALE_SET}/{}/virtualMachines/{}", instance.set, instance.id)
            }
            None => format!("{VM}/{key}"),
        };
        let group = resource_group.to_lowercase();
        machine.provider_id = Some(format!(
            "azure:///subscriptions/{subscription}/resourceGroups/{group}/providers/{resource}"
        ));
        (machine.labels, machine.zone) = (labels, vm.zone().map(str::to_owned));
        if let Some((pool, index)) = parts_of(key) {
            self.cluster.faults.short_names.insert(key.to_owned(), format!("{pool}-{index}"));
        }
    }
}

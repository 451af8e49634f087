//! Attaching a pod's persistent volumes to its node, and detaching them a while after it goes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cloud::DataDisk;
use super::pods::node_of;
use super::{Cloud, Key, Kind, World};
use crate::json::Lookup;

const DRIVER: &str = "disk.csi.azure.com";
const VOLUME_GB: u64 = 10;

impl World {
    pub(super) fn attach_volumes(&mut self) {
        let mut wanted = BTreeMap::new();
        for (key, pod) in self.store.all(Kind::Pod) {
            let volumes = pod["spec"]["volumes"].items().iter();
            for claim in volumes.filter_map(|it| it["persistentVolumeClaim"]["claimName"].filled())
            {
                let (volume, node) = (format!("pv-{}-{claim}", key.namespace), node_of(pod));
                if !node.is_empty() {
                    let name = format!("csi-{volume}-{node}");
                    wanted.insert(Key::global(&name), (volume, node.to_owned()));
                }
            }
        }
        for key in self.store.keys(Kind::VolumeAttachment) {
            if wanted.remove(&key).is_some() {
                self.timers.unused.remove(&key);
                continue;
            }
            let since = *self.timers.unused.entry(key.clone()).or_insert(self.clock.now);
            if self.clock.passed(since, self.description.delays.volume_detach) {
                self.detach_disk(&key);
                self.remove(Kind::VolumeAttachment, &key);
            }
        }
        for (key, (volume, node)) in wanted {
            self.attach_disk(&volume, &node);
            let attachment = json!({
                "metadata": { "name": key.name },
                "spec": {
                    "attacher": DRIVER,
                    "nodeName": node,
                    "source": { "persistentVolumeName": volume },
                },
                "status": { "attached": true },
            });
            self.create(Kind::VolumeAttachment, attachment);
        }
        for node in self.store.keys(Kind::Node) {
            let attached = self.volumes_on(&node.name);
            self.store.set(Kind::Node, &node, &["status", "volumesAttached"], attached);
        }
    }

    /// A volume is a managed disk, which goes to the first free LUN. A VM with unmanaged disks takes none.
    fn attach_disk(&mut self, volume: &str, node: &str) {
        if !self.cloud.disks.contains_key(volume) {
            let disk = self.blank_disk(volume.to_owned(), VOLUME_GB);
            self.cloud.disks.insert(volume.to_owned(), disk);
        }
        let Cloud { vms, disks, .. } = &mut self.cloud;
        vms.values_mut().for_each(|vm| vm.data_disks.retain(|disk| disk.disk != volume));
        let vm = vms
            .get_mut(node)
            .filter(|vm| disks.get(&vm.os_disk).is_some_and(|disk| disk.blob.is_none()));
        disks
            .entry(volume.to_owned())
            .and_modify(|disk| disk.vm = vm.is_some().then(|| node.to_owned()));
        if let Some(vm) = vm {
            let lun = (0..)
                .find(|lun| vm.data_disks.iter().all(|disk| disk.lun != *lun))
                .unwrap_or_default();
            vm.data_disks.push(DataDisk {
                lun,
                disk: volume.to_owned(),
                caching: "None".to_owned(),
                attached: true,
                volume: true,
            });
        }
    }

    fn detach_disk(&mut self, attachment: &Key) {
        let Some(attachment) = self.store.get(Kind::VolumeAttachment, attachment) else { return };
        let (volume, node) = (
            attachment["spec"]["source"]["persistentVolumeName"].text(),
            attachment["spec"]["nodeName"].text(),
        );
        if let Some(vm) = self.cloud.vms.get_mut(node) {
            vm.data_disks.retain(|disk| disk.disk != volume);
        }
        if let Some(disk) = self.cloud.disks.get_mut(volume) {
            disk.vm.take_if(|vm| vm == node);
        }
    }

    fn volumes_on(&self, node: &str) -> Value {
        let specs =
            self.store.all(Kind::VolumeAttachment).map(|(_, attachment)| &attachment["spec"]);
        let entry = |spec: &Value| {
            let volume = spec["source"]["persistentVolumeName"].text();
            json!({ "name": format!("kubernetes.io/csi/{DRIVER}^{volume}"), "devicePath": "" })
        };
        let attached: Vec<_> = specs.filter(|spec| spec["nodeName"] == node).map(entry).collect();
        if attached.is_empty() { Value::Null } else { Value::Array(attached) }
    }
}

//! Attaching a pod's persistent volumes to its node, and detaching them a while after it goes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cloud::DataDisk;
use super::pods::{claims_of, is_finished, node_of};
use super::{Cloud, Key, Kind, World};
use crate::json::Lookup;

pub(super) const DRIVER: &str = "disk.csi.azure.com";
const VOLUME_GB: u64 = 10;

impl World {
    pub(super) fn attach_volumes(&mut self) {
        let news = self.news("volumes", &[Kind::Pod, Kind::Node, Kind::Claim]);
        if news.is_none() && self.timers.unused.is_empty() {
            return;
        }
        let mut wanted = BTreeMap::new();
        for (key, pod) in self.store.pods_with_claims() {
            let node = node_of(pod);
            if node.is_empty() || is_finished(pod) {
                continue;
            }
            for volume in claims_of(pod).filter_map(|it| self.volume_of(&key.namespace, it)) {
                let name = format!("csi-{volume}-{node}");
                wanted.insert(Key::global(&name), (volume, node.to_owned()));
            }
        }
        let had_volumes = self.volumes_by_node().into_keys();
        for key in self.store.keys(Kind::VolumeAttachment) {
            if wanted.remove(&key).is_some() {
                self.timers.unused.remove(&key);
                continue;
            }
            if !self.timers.unused.contains_key(&key) {
                self.maybe_lose_data(&key);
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
        let mut attached = BTreeMap::from_iter(had_volumes.map(|node| (node, Value::Null)));
        attached.extend(self.volumes_by_node().into_iter().map(|(node, all)| (node, json!(all))));
        for (node, volumes) in attached {
            self.store.set(Kind::Node, &node, &["status", "volumesAttached"], volumes);
        }
    }

    /// A volume is a managed disk, which goes to the first free LUN. A VM with unmanaged disks takes none.
    fn attach_disk(&mut self, volume: &str, node: &str) {
        if !self.cloud.disks.contains_key(volume) {
            self.timers.files.remove(volume);
            let disk = self.blank_disk(volume.to_owned(), VOLUME_GB);
            self.cloud.disks.insert(volume.to_owned(), disk);
        }
        let Cloud { vms, disks, .. } = &mut self.cloud;
        if let Some(holder) = disks.get(volume).and_then(|disk| vms.get_mut(disk.vm.as_ref()?)) {
            holder.data_disks.retain(|disk| disk.disk != volume);
        }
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

    fn maybe_lose_data(&mut self, attachment: &Key) {
        let Some(attachment) = self.store.get(Kind::VolumeAttachment, attachment) else { return };
        let spec = &attachment["spec"];
        let volume = spec["source"]["persistentVolumeName"].text();
        let node = self.store.get(Kind::Node, &Key::global(spec["nodeName"].text()));
        if node.is_none_or(|node| node["spec"]["unschedulable"] == true)
            && self.timers.files.contains_key(volume)
            && self.faults.loses_data()
        {
            self.timers.files.remove(volume);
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

    fn volumes_by_node(&self) -> BTreeMap<Key, Vec<Value>> {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for (_, attachment) in self.store.all(Kind::VolumeAttachment) {
            let spec = &attachment["spec"];
            let volume = spec["source"]["persistentVolumeName"].text();
            let name = format!("kubernetes.io/csi/{DRIVER}^{volume}");
            (nodes.entry(Key::global(spec["nodeName"].text())).or_default())
                .push(json!({ "name": name, "devicePath": "" }));
        }
        nodes
    }
}

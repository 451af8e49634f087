//! The managed disks behind persistent volumes.

use super::DataDisk;
use crate::azure::{Azure, Cloud};

const VOLUME_GB: u64 = 10;

impl Azure<'_> {
    /// A volume is a managed disk, which goes to the first free LUN. A VM with unmanaged disks takes none.
    pub fn attach_volume(&mut self, volume: &str, node: &str) {
        if !self.cloud.disks.contains_key(volume) {
            let disk = self.blank_disk(volume.to_owned(), VOLUME_GB);
            self.cloud.disks.insert(volume.to_owned(), disk);
        }
        let Cloud { vms, disks, .. } = self.cloud;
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

    pub fn detach_volume(&mut self, volume: &str, node: &str) {
        if let Some(vm) = self.cloud.vms.get_mut(node) {
            vm.data_disks.retain(|disk| disk.disk != volume);
        }
        if let Some(disk) = self.cloud.disks.get_mut(volume) {
            disk.vm.take_if(|vm| vm == node);
        }
    }
}

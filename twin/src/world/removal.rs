//! Deleting VMs, NICs and disks. Each call gives the moment at which the resource will be gone,
//! or none if it was not there.

use std::time::Duration;

use super::{CloudError, World};
use crate::Harm;

impl World {
    pub fn delete_vm(&mut self, key: &str) -> Option<Duration> {
        let vm = self.cloud.vms.get(key)?;
        if vm.gone_at.is_some() {
            return vm.gone_at;
        }
        let (foreign, name) = (vm.pool.is_none(), vm.name.clone());
        let doomed = vm.data_disks.iter().filter(|disk| vm.instance.is_some() && !disk.attached);
        for disk in doomed.map(|disk| disk.disk.clone()).collect::<Vec<_>>() {
            self.record(Harm::DataDiskLost { disk });
        }
        self.note_change(foreign, &name);
        self.blame_for_pods_on(key);
        self.audit_machine_data(key);
        self.power_off(key);
        let gone_at = Some(self.gone_after(self.description.delays.vm_delete));
        self.cloud.vms.get_mut(key)?.gone_at = gone_at;
        gone_at
    }

    pub fn delete_nic(&mut self, key: &str) -> Result<Option<Duration>, CloudError> {
        let Some(nic) = self.cloud.nics.get(key) else { return Ok(None) };
        self.check_nic_is_free(nic, None)?;
        let (foreign, name) = (nic.foreign, nic.name.clone());
        self.note_change(foreign, &name);
        let gone_at = self.gone_after(self.description.delays.nic_delete);
        Ok(self.cloud.nics.get_mut(key).map(|nic| *nic.gone_at.get_or_insert(gone_at)))
    }

    pub fn delete_disk(&mut self, key: &str) -> Result<Option<Duration>, CloudError> {
        let gone_at = Some(self.gone_after(self.description.delays.disk_delete));
        let Some(disk) = self.cloud.disks.get_mut(key) else { return Ok(None) };
        if let Some(vm) = &disk.vm {
            let message = format!("Disk {} is attached to VM {vm}.", disk.name);
            return Err(CloudError::new(409, "OperationNotAllowed", message));
        }
        if disk.gone_at.is_some() {
            return Ok(disk.gone_at);
        }
        disk.gone_at = gone_at;
        let (foreign, is_os, name) = (disk.foreign, disk.is_os, disk.name.clone());
        self.note_change(foreign, &name);
        if !is_os {
            self.record(Harm::DataDiskLost { disk: name });
        }
        Ok(gone_at)
    }

    /// The moment at which a deletion that takes so long will end.
    pub(super) fn gone_after(&mut self, delay: Duration) -> Duration {
        let moment = self.clock.after(delay);
        self.clock.reached(moment);
        self.removals.insert(moment);
        moment
    }

    pub(super) fn finish_removals(&mut self) {
        let now = self.clock.now;
        if self.removals.extract_if(..=now, |_| true).count() == 0 {
            return;
        }
        let reserved_until = self.clock.after(self.description.delays.nic_reservation);
        let Self { cloud, restless_nodes, .. } = self;
        let is_gone = |gone_at: Option<Duration>| gone_at.is_some_and(|at| at <= now);
        cloud.nics.retain(|_, nic| !is_gone(nic.gone_at));
        cloud.disks.retain(|_, disk| !is_gone(disk.gone_at));
        cloud.snapshots.retain(|_, snapshot| !is_gone(snapshot.gone_at));
        for (key, vm) in cloud.vms.extract_if(.., |_, vm| is_gone(vm.gone_at)) {
            if vm.instance.is_some() {
                let own = vm.data_disks.iter().filter(|disk| !disk.attached).map(|disk| &disk.disk);
                own.chain([&vm.os_disk]).for_each(|disk| drop(cloud.disks.remove(disk)));
                cloud.nics.remove(&key);
            } else if vm.has_ephemeral_os_disk() {
                cloud.disks.remove(&vm.os_disk);
            }
            for nic in cloud.nics.values_mut().filter(|nic| nic.vm.as_ref() == Some(&key)) {
                (nic.vm, nic.reserved) = (None, Some((key.clone(), reserved_until)));
            }
            for disk in cloud.disks.values_mut().filter(|disk| disk.vm.as_ref() == Some(&key)) {
                disk.vm = None;
            }
            restless_nodes.wake([key]);
        }
    }
}

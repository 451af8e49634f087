//! Deleting VMs, NICs and disks. Each call gives the moment at which the resource will be gone,
//! or none if it was not there.

use std::path::Path;
use std::time::Duration;

use crate::Harm;
use crate::azure::Azure;
use crate::azure::error::CloudError;
use crate::cluster::MachineState;

/// Where a master mounts the disk that its successor attaches.
const ETCD_MOUNT: &str = "/var/lib/etcddisk";

impl Azure<'_> {
    pub fn delete_vm(&mut self, key: &str) -> Option<Duration> {
        let vm = self.cloud.vms.get(key)?;
        if vm.gone_at.is_some() {
            return vm.gone_at;
        }
        let (foreign, name) = (vm.foreign, vm.name.clone());
        let is_master = self.cluster.machines.get(key).is_some_and(MachineState::is_control_plane);
        // An agent's data is taken to be on its data disks, if those outlive it.
        let keeps_data =
            !is_master && vm.instance.is_none() && vm.data_disks.iter().any(|disk| !disk.volume);
        let lost = vm.data_disks.iter().filter(|disk| vm.instance.is_some() && !disk.attached);
        for disk in lost.map(|disk| disk.disk.clone()).collect::<Vec<_>>() {
            self.cluster.record(Harm::DataDiskLost { disk });
        }
        self.note_change(foreign, &name);
        self.cluster.audit_killed_pods_on(key);
        self.cluster.audit_machine_data(key, |path| {
            keeps_data || is_master && Path::new(path).starts_with(ETCD_MOUNT)
        });
        self.cluster.power_off(key);
        let gone_at = Some(self.gone_after(self.cluster.settings.delays.vm_delete));
        self.cloud.vms.get_mut(key)?.gone_at = gone_at;
        gone_at
    }

    pub fn delete_nic(&mut self, key: &str) -> Result<Option<Duration>, CloudError> {
        let Some(nic) = self.cloud.nics.get(key) else { return Ok(None) };
        self.check_nic_is_free(nic, None)?;
        let (foreign, name) = (nic.foreign, nic.name.clone());
        self.note_change(foreign, &name);
        let gone_at = self.gone_after(self.cluster.settings.delays.nic_delete);
        Ok(self.cloud.nics.get_mut(key).map(|nic| *nic.gone_at.get_or_insert(gone_at)))
    }

    pub fn delete_disk(&mut self, key: &str) -> Result<Option<Duration>, CloudError> {
        let gone_at = Some(self.gone_after(self.cluster.settings.delays.disk_delete));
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
            self.cluster.record(Harm::DataDiskLost { disk: name });
        }
        Ok(gone_at)
    }

    /// The moment at which a deletion that takes so long will end.
    pub(super) fn gone_after(&mut self, delay: Duration) -> Duration {
        let moment = self.cluster.clock.after(delay);
        self.cluster.clock.reached(moment);
        self.cloud.removals.insert(moment);
        moment
    }

    pub fn finish_removals(&mut self) {
        let now = self.cluster.clock.now;
        if self.cloud.removals.extract_if(..=now, |_| true).count() == 0 {
            return;
        }
        let reserved_until = self.cluster.clock.after(self.cluster.settings.delays.nic_reservation);
        let Self { cloud, cluster, .. } = self;
        let is_gone = |gone_at: Option<Duration>| gone_at.is_some_and(|at| at <= now);
        cloud.nics.retain(|_, nic| !is_gone(nic.gone_at));
        for (key, _) in cloud.disks.extract_if(.., |_, disk| is_gone(disk.gone_at)) {
            cluster.erase_volume(&key);
        }
        cloud.snapshots.retain(|_, snapshot| !is_gone(snapshot.gone_at));
        for (key, vm) in cloud.vms.extract_if(.., |_, vm| is_gone(vm.gone_at)) {
            if let Some(MachineState { installation, etcd_volume, .. }) =
                cluster.remove_machine(&key)
            {
                if let Some(disk) = cloud.disks.get_mut(&vm.os_disk) {
                    disk.installation = installation;
                }
                if let Some((disk, volume)) =
                    vm.etcd_disk().and_then(|it| cloud.disks.get_mut(it)).zip(etcd_volume)
                {
                    disk.etcd_member = volume.member;
                }
            }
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
        }
    }

    /// The autoscaler clears up after itself, and leaves only the data disks.
    pub fn remove_with_parts(&mut self, key: &str) {
        let Some(vm) = self.cloud.vms.remove(key) else { return };
        self.cloud.nics.retain(|nic, _| !vm.nics.contains(nic));
        self.cloud.disks.remove(&vm.os_disk);
        for disk in self.cloud.disks.values_mut().filter(|disk| disk.vm.as_deref() == Some(key)) {
            disk.vm = None;
        }
    }
}

//! What runs inside a VM: the kubelet, and on a master etcd and the API server.

use std::io::Read;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Timers, Vm, World, cloud_key};
use crate::Harm;
use crate::json::Lookup;
use crate::template::Resource;

pub(crate) const MASTER: &str = "master";

/// What aks-engine installs unless told otherwise.
const DEFAULT_ETCD_VERSION: &str = "3.3.25";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// What the provisioning script leaves on an OS disk, mistakes included.
#[derive(Clone)]
pub(super) struct Installation {
    pub node: String,
    kubelet_version: String,
    api_server_version: Option<String>,
    etcd_version: String,
    joins: bool,
    /// How long after a boot the API server dies.
    api_server_lifetime: Option<Duration>,
    /// The same for the kubelet.
    kubelet_lifetime: Option<Duration>,
}

/// What a provisioning extension is going to install.
#[derive(Clone)]
pub(super) struct Script {
    version: Option<String>,
    windows_version: Option<String>,
    etcd_version: Option<String>,
}

impl Script {
    pub fn of(resource: &Resource, command: &str) -> Self {
        Self {
            version: setting(command, "KUBERNETES_VERSION").map(str::to_owned),
            windows_version: resource.windows_version.clone(),
            etcd_version: resource.etcd_version.clone(),
        }
    }

    /// The Kubernetes version that it installs on this VM, if it names one.
    pub fn version_on(&self, vm: &Vm) -> Option<&str> {
        if vm.windows { &self.windows_version } else { &self.version }.as_deref()
    }
}

pub(super) struct Guest {
    pub boot_id: String,
    pub booted_at: Duration,
    pub kubelet_version: String,
    pub api_server_version: Option<String>,
    etcd_version: String,
    pub joins: bool,
    /// A kubelet registers once, so a Node deleted under it stays away.
    pub registered_at: Option<Duration>,
    /// Whether etcd found its own member's data, under the right name and address.
    pub is_etcd_member: bool,
    pub etcd_stopped: bool,
    /// For an API server that is going to die: when it started, and how long it has.
    api_server_doom: Option<(Duration, Duration)>,
    pub api_server_dead: bool,
    /// The other static pods that have stopped, by component.
    pub stopped: Vec<String>,
}

/// The identity that etcd keeps in its data directory.
#[derive(PartialEq, Eq)]
pub(super) struct EtcdMember {
    name: String,
    address: String,
}

impl Vm {
    pub(super) fn live_guest(&self) -> Option<&Guest> {
        self.guest.as_ref().filter(|_| self.running)
    }

    /// The version of the API server, if one runs here.
    pub fn api_server(&self) -> Option<&str> {
        self.live_guest().filter(|guest| !guest.api_server_dead)?.api_server_version.as_deref()
    }

    pub fn runs_etcd(&self) -> bool {
        self.live_guest().is_some_and(|guest| guest.is_etcd_member && !guest.etcd_stopped)
    }

    /// The version of the etcd member, if one runs here.
    pub fn etcd(&self) -> Option<&str> {
        self.live_guest().filter(|_| self.runs_etcd()).map(|guest| &*guest.etcd_version)
    }

    pub fn is_master(&self) -> bool {
        self.pool.as_deref() == Some(MASTER)
    }
}

impl World {
    /// Runs the provisioning script. One that names no version installs nothing.
    pub(super) fn install(&mut self, key: &str, script: &Script) {
        let Some(vm) = self.cloud.vms.get(key) else { return };
        let Some(version) = script.version_on(vm) else { return };
        let custom_data = vm.spec.field("properties").field("osProfile").field("customData");
        let is_master = vm.is_master();
        let api_server = if is_master { api_server_version(custom_data.text()) } else { None };
        let mut nodes = self.description.nodes.iter().filter(|_| self.founding);
        let given = nodes.find(|it| it.node == key).and_then(|it| it.version.clone());
        if self.founding {
            given.as_deref().unwrap_or(version).clone_into(&mut self.origin.version);
        }
        let old = given.or(self.faults.boots_old_version(key).then(|| self.origin.version.clone()));
        let installation = Installation {
            node: key.to_owned(),
            api_server_version: api_server.map(|version| old.clone().unwrap_or(version)),
            kubelet_version: old.unwrap_or_else(|| version.to_owned()),
            etcd_version: script.etcd_version.as_deref().unwrap_or(DEFAULT_ETCD_VERSION).to_owned(),
            joins: !self.faults.never_joins_at(key, version),
            api_server_lifetime: is_master
                .then(|| self.faults.api_server_lifetime(key, version))
                .flatten(),
            kubelet_lifetime: self.faults.kubelet_lifetime(key, version),
        };
        if let Some(disk) = self.cloud.disks.get_mut(&vm.os_disk) {
            disk.installation = Some(installation);
        }
        self.schedule_first_reboot(key);
    }

    /// Starts whatever is installed on the VM's OS disk.
    pub(super) fn boot(&mut self, key: &str) {
        let Some(vm) = self.cloud.vms.get(key) else { return };
        let disk = self.cloud.disks.get(&vm.os_disk);
        let Some(installed) = disk.and_then(|disk| disk.installation.clone()) else { return };
        let is_master = vm.is_master();
        // To cloud-init a new VM is a first boot, so it puts the placeholders back in the API server's
        // manifest. The provisioning script, which would fill them in, does not run twice.
        let api_server_lifetime =
            vm.has_kept_os_disk().then_some(Duration::ZERO).or(installed.api_server_lifetime);
        self.doom_kubelet(key, installed.kubelet_lifetime);
        let versions = installed.api_server_version.iter().chain([&installed.kubelet_version]);
        self.oldest_release = versions.map(|it| release_of(it)).fold(self.oldest_release, Ord::min);
        let guest = Guest {
            boot_id: self.ids.uuid(),
            booted_at: self.clock.now,
            api_server_version: installed.api_server_version,
            kubelet_version: installed.kubelet_version,
            joins: installed.joins,
            registered_at: None,
            is_etcd_member: is_master && self.start_etcd(key, &installed.etcd_version),
            etcd_version: installed.etcd_version,
            etcd_stopped: false,
            api_server_doom: api_server_lifetime.map(|lifetime| (self.clock.now, lifetime)),
            api_server_dead: false,
            stopped: Vec::new(),
        };
        if let Some(vm) = self.cloud.vms.get_mut(key) {
            vm.guest = Some(guest);
        }
        self.availability.machines.insert(key.to_owned());
        self.stir(key);
    }

    fn doom_kubelet(&mut self, key: &str, lifetime: Option<Duration>) {
        let doomed = &mut self.faults.doomed_kubelets;
        doomed.remove(key);
        doomed.extend(lifetime.map(|lifetime| (key.to_owned(), (self.clock.now, lifetime))));
    }

    pub(super) fn end_doomed_api_servers(&mut self) {
        for key in &self.cloud.master_keys {
            if let Some(guest) = self.cloud.vms.get_mut(key).and_then(|vm| vm.guest.as_mut())
                && let Some((started, lifetime)) = guest.api_server_doom
            {
                guest.api_server_dead |= self.clock.passed(started, lifetime);
            }
        }
    }

    pub(super) fn end_doomed_kubelets(&mut self) {
        for (key, (started, lifetime)) in self.faults.doomed_kubelets.clone() {
            if self.clock.passed(started, lifetime) {
                self.faults.doomed_kubelets.remove(&key);
                self.send_last_heartbeats(&key);
                let guest = self.cloud.vms.get_mut(&key).and_then(|vm| vm.guest.as_mut());
                guest.into_iter().for_each(|it| (it.joins, it.registered_at) = (false, None));
                self.stir(&key);
            }
        }
    }

    fn start_etcd(&mut self, key: &str, version: &str) -> bool {
        let Some(vm) = self.cloud.vms.get(key) else { return false };
        let address = self.cloud.address_of(vm).to_owned();
        let member = EtcdMember { name: key.to_owned(), address };
        let disk = vm.data_disks.iter().find(|disk| disk.lun == 0);
        let Some(disk) = disk.and_then(|disk| self.cloud.disks.get_mut(&disk.disk)) else {
            return false;
        };
        if let Some(stored) = &disk.etcd_member {
            return *stored == member && release_of(version) >= self.etcd_cluster_version;
        }
        // Peers refuse a member that has forgotten its log. A lone member has no peers, and
        // starts an empty cluster that looks healthy.
        let disks = &mut self.origin.etcd_disks;
        let is_alone = disks.len() == 1 && disks.contains_key(key);
        if !self.founding && !is_alone {
            return false;
        }
        disk.etcd_member = Some(member);
        if let Some(abandoned) = disks.insert(key.to_owned(), disk.name.clone()) {
            self.record(Harm::DataDiskLost { disk: abandoned });
            self.etcd_cluster_version = release_of(version);
            self.store.clear();
            self.timers = Timers::default();
            self.uncounted.extend(self.cloud.vms.keys().cloned());
            self.create_system_namespaces();
        }
        true
    }

    pub(super) fn power_off(&mut self, key: &str) {
        self.send_last_heartbeats(key);
        if let Some(vm) = self.cloud.vms.get_mut(key) {
            vm.running = false;
        }
        self.availability.machines.insert(key.to_owned());
        self.stir(key);
    }

    pub fn reboot(&mut self, name: &str) {
        let key = cloud_key(name);
        self.send_last_heartbeats(&key);
        self.start_again(&key);
        self.settle();
    }

    pub(super) fn start_again(&mut self, key: &str) {
        if let Some(vm) = self.cloud.vms.get_mut(key).filter(|vm| vm.guest.is_some()) {
            vm.running = true;
            self.boot(key);
        }
    }

    /// Changes what a VM runs, now and after every later boot.
    pub(super) fn set_versions(
        &mut self,
        key: &str,
        kubelet: Option<&str>,
        api_server: Option<&str>,
    ) {
        let Some(vm) = self.cloud.vms.get_mut(key) else { return };
        let installed =
            self.cloud.disks.get_mut(&vm.os_disk).and_then(|it| it.installation.as_mut());
        let Some((guest, installed)) = vm.guest.as_mut().zip(installed) else { return };
        if let Some(version) = api_server {
            guest.api_server_version = Some(version.into());
            installed.api_server_version = Some(version.into());
            installed.api_server_lifetime = self.faults.api_server_lifetime(key, version);
            guest.api_server_doom = installed.api_server_lifetime.map(|it| (self.clock.now, it));
        }
        if let Some(version) = kubelet {
            (guest.kubelet_version, installed.kubelet_version) = (version.into(), version.into());
            let lifetime = self.faults.kubelet_lifetime(key, version);
            installed.kubelet_lifetime = lifetime;
            self.doom_kubelet(key, lifetime);
        }
    }

    pub(super) fn etcd_members_up(&self) -> usize {
        self.cloud.masters().filter(|vm| vm.runs_etcd()).count()
    }

    /// etcd decides on a version only while it hears from every member.
    pub(super) fn raise_etcd_cluster_version(&mut self) {
        let lowest = self.cloud.masters().filter_map(Vm::etcd).map(release_of).min();
        if self.etcd_members_up() == self.origin.etcd_disks.len() {
            self.etcd_cluster_version = self.etcd_cluster_version.max(lowest.unwrap_or_default());
        }
    }

    pub fn has_quorum(&self) -> bool {
        self.etcd_members_up()
            > (self.origin.etcd_disks.len() + self.description.unstarted_etcd_members) / 2
    }

    /// Each API server knows only the etcd member beside it.
    pub fn api_works(&self) -> bool {
        let serves = |vm: &Vm| vm.runs_etcd() && vm.api_server().is_some();
        self.has_quorum() && self.cloud.masters().any(serves)
    }
}

/// A version's major and minor numbers.
pub(crate) fn release_of(version: &str) -> (u32, u32) {
    let mut numbers = version.trim_start_matches('v').split('.').map(|it| it.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

fn setting<'a>(command: &'a str, name: &str) -> Option<&'a str> {
    let value = |word: &'a str| word.strip_prefix(name)?.strip_prefix('=');
    command.split_whitespace().find_map(value).filter(|value| !value.is_empty())
}

/// The image's tag in the gzipped manifest that cloud-init writes.
fn api_server_version(custom_data: &str) -> Option<String> {
    let cloud_init = String::from_utf8(BASE64_STANDARD.decode(custom_data).ok()?).ok()?;
    let (_, entry) =
        cloud_init.split_once("path: /etc/kubernetes/manifests/kube-apiserver.yaml")?;
    let (_, content) = entry.split_once("!!binary |")?;
    let packed = BASE64_STANDARD.decode(content.split_whitespace().next()?).ok()?;
    let mut manifest = String::new();
    let unpacker = flate2::read::GzDecoder::new(&packed[..]);
    unpacker.take(MAX_MANIFEST_BYTES).read_to_string(&mut manifest).ok()?;
    let (_, image) = manifest.split_once("image:")?;
    let (_, tag) = image.split_whitespace().next()?.trim_matches('"').rsplit_once(':')?;
    tag.trim_start_matches('v').split('-').next().map(str::to_owned)
}

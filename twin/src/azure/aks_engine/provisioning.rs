//! The provisioning script, which installs the versions that a VM's template names.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::azure::Azure;
use crate::azure::resources::Vm;
use crate::azure::template::Resource;
use crate::cluster::{MachineState, Release};
use crate::json::Lookup;

/// What aks-engine installs unless told otherwise.
const DEFAULT_ETCD_VERSION: &str = "3.3.25";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// What a provisioning extension is going to install.
#[derive(Clone)]
pub(crate) struct Script {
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

impl Azure<'_> {
    /// Runs the provisioning script, and starts what it has installed. One that names no version installs nothing.
    pub fn provision(&mut self, key: &str, script: &Script) {
        let Some(vm) = self.cloud.vms.get(key) else { return };
        if let Some(kubelet) = script.version_on(vm) {
            let custom_data = vm.spec.field("properties").field("osProfile").field("customData");
            let is_master =
                self.cluster.machines.get(key).is_some_and(MachineState::is_control_plane);
            let api_server = if is_master { api_server_version(custom_data.text()) } else { None };
            let etcd = script.etcd_version.as_deref().unwrap_or(DEFAULT_ETCD_VERSION);
            self.cluster.install(key, Release { kubelet, api_server, etcd });
            self.schedule_first_reboot(key);
        }
        self.cluster.boot(key);
    }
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

//! The apimodel that makes `generate` write what aks-engine's own `upgrade` would deploy.
//!
//! `generate` has no upgrade mode: it keeps whatever the apimodel holds, old images included, and
//! gives what is unset the defaults of a new cluster. So values are dropped here to get the new
//! defaults, and pinned to keep the old behaviour.

mod addons;
pub(crate) mod edits;
mod nodes;
#[cfg(test)]
mod tests;

use replank_engine::Version;
use serde_json::{Map, Value, json};

use super::flags::FIRST_EXTERNAL_ON_HUB;
use crate::apimodel::ApiModel;
use crate::json::{at, object_mut, remove, set, spelling, text};
use crate::plan::direction::objection_to_etcd;

type Object = Map<String, Value>;

const CONFIG: [&str; 3] = ["properties", "orchestratorProfile", "kubernetesConfig"];
const CLUSTER_INIT: &str = "cluster-init";
const MASTER_ADDRESS: &str = "firstConsecutiveStaticIP";
const OLD_IMAGE_BASES: [&str; 3] =
    ["k8s.gcr.io/", "registry.k8s.io/", "gcr.azk8s.cn/google_containers/"];

pub(crate) struct Recipe<'a> {
    pub current: &'a ApiModel,
    pub target: &'a Version,
    /// For an apimodel that names none.
    pub location: Option<&'a str>,
    pub upgrade_windows_vhd: bool,
    /// Without it, etcd gets the generator's default.
    pub keep_etcd: bool,
}

/// It has no `Debug`, since it holds private keys.
pub(crate) struct Prepared {
    pub model: Value,
    /// What the operator would not expect of a change of version.
    pub notes: Vec<String>,
}

impl Recipe<'_> {
    /// The apimodel with no upgrade in it, for new machines in a cluster that exists.
    pub fn unchanged(&self) -> Prepared {
        let mut model = self.current.json().clone();
        if let (None, Some(location), Some(root)) =
            (self.current.location(), self.location, model.as_object_mut())
        {
            set(root, "location", json!(location));
        }
        if let Some(config) = object_mut(&mut model, &CONFIG) {
            addons::switch(config, "components", CLUSTER_INIT, false);
        }
        Prepared { model, notes: Vec::new() }
    }

    pub fn prepare(&self) -> Prepared {
        let Prepared { mut model, mut notes } = self.unchanged();
        if let Some(orchestrator) = object_mut(&mut model, &CONFIG[..2]) {
            let release = format!("{}.{}", self.target.major(), self.target.minor());
            set(orchestrator, "orchestratorRelease", json!(release));
            set(orchestrator, "orchestratorVersion", json!(self.target.to_string()));
        }
        if let Some(config) = object_mut(&mut model, &CONFIG) {
            self.cluster(config, &mut notes);
            self.addons(config, &mut notes);
        }
        if let Some(properties) = object_mut(&mut model, &CONFIG[..1]) {
            self.nodes(properties, &mut notes);
        }
        notes.sort();
        notes.dedup();
        Prepared { model, notes }
    }

    fn cluster(&self, config: &mut Object, notes: &mut Vec<String>) {
        for key in ["containerdVersion", "mobyVersion", "windowsContainerdURL"] {
            remove(config, key);
        }
        if !self.keep_etcd {
            remove(config, "etcdVersion");
        }
        pin(config, "useManagedIdentity", false);
        if *get(config, "enableRbac") == false {
            set(config, "enableRbac", json!(true));
            notes.push("RBAC is switched on".to_owned());
        }
        let (base, kind) =
            (word(config, "kubernetesImageBase"), word(config, "kubernetesImageBaseType"));
        if (base.is_empty() || OLD_IMAGE_BASES.contains(&&*base)) && ["", "gcr"].contains(&&*kind) {
            remove(config, "kubernetesImageBase");
            set(config, "kubernetesImageBaseType", json!("mcr"));
        }
        if self.current.is_on_hub() {
            if word(config, "mcrKubernetesImageBase") == "mcr.microsoft.com/k8s/core/" {
                remove(config, "mcrKubernetesImageBase");
            }
            if self.has_cloud_controller() && !self.current.has_cloud_controller() {
                set(config, "useCloudControllerManager", json!(true));
                notes.push("the cloud provider becomes the external one".to_owned());
            }
            if is_at_least(self.target, 24) && word(config, "containerRuntime") == "docker" {
                set(config, "containerRuntime", json!("containerd"));
                notes.push("the container runtime changes from docker to containerd".to_owned());
            }
        }
        for key in ["apiServerConfig", "controllerManagerConfig"] {
            child(config, key).into_iter().for_each(|flags| self.cloud_provider(flags, notes));
        }
        self.kubelet(config, notes);
    }

    fn has_cloud_controller(&self) -> bool {
        self.current.has_cloud_controller()
            || self.current.is_on_hub() && is_at_least(self.target, FIRST_EXTERNAL_ON_HUB)
    }

    /// Only a cloud controller lifts the taint with which an `external` kubelet registers.
    fn cloud_provider(&self, flags: &mut Object, notes: &mut Vec<String>) {
        if self.has_cloud_controller()
            && let Some(provider) =
                flags.get_mut("--cloud-provider").filter(|it| **it != "external")
        {
            *provider = json!("external");
            notes.push("the cloud provider becomes the external one".to_owned());
        }
    }
}

impl ApiModel {
    /// Whether the cloud provider runs outside Kubernetes' own components.
    pub(crate) fn has_cloud_controller(&self) -> bool {
        *at(at(self.json(), &CONFIG), &["useCloudControllerManager"]) == true
    }
}

/// Whether the generator's default etcd must give way to the cluster's: it is older, or too far ahead.
pub(crate) fn must_keep_etcd(current: &ApiModel, generated: &ApiModel) -> bool {
    let versions = current.etcd_version().zip(generated.etcd_version());
    versions.is_some_and(|(old, new)| new < old || objection_to_etcd(&old, &new).is_some())
}

/// Takes back what `generate` does and `upgrade` does not.
///
/// It recomputes the masters' addresses, which would move etcd's peers; templates read them from
/// one parameter. And `cluster-init` was off for the template only.
pub(crate) fn amend(current: &ApiModel, model: &mut Value, parameters_file: &mut Value) {
    let path = ["properties", "masterProfile", MASTER_ADDRESS];
    if let Some(address) = text(current.json(), &path).filter(|it| text(model, &path) != Some(it))
        && let Some(master) = object_mut(model, &path[..2])
        && let Some(parameter) = object_mut(parameters_file, &["parameters", MASTER_ADDRESS])
    {
        set(master, MASTER_ADDRESS, json!(address));
        set(parameter, "value", json!(address));
    }
    let components = at(at(current.json(), &CONFIG), &["components"]).as_array();
    let original = components.into_iter().flatten().find(|it| is_named(it, CLUSTER_INIT));
    if let Some((original, config)) = original.zip(object_mut(model, &CONFIG)) {
        put(config, "components", CLUSTER_INIT, original.clone());
    }
}

fn is_at_least(version: &Version, minor: u64) -> bool {
    (version.major(), version.minor()) >= (1, minor)
}

fn is_named(entry: &Value, name: &str) -> bool {
    text(entry, &["name"]) == Some(name)
}

fn get<'a>(object: &'a Object, key: &str) -> &'a Value {
    object.get(spelling(object, key)).unwrap_or(&Value::Null)
}

/// In lower case, and empty if it is not there.
fn word(object: &Object, key: &str) -> String {
    get(object, key).as_str().unwrap_or_default().to_lowercase()
}

fn field<'a>(object: &'a mut Object, key: &str) -> Option<&'a mut Value> {
    object.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn child<'a>(object: &'a mut Object, key: &str) -> Option<&'a mut Object> {
    field(object, key)?.as_object_mut()
}

fn entries<'a>(
    object: &'a mut Object,
    list: &str,
) -> impl Iterator<Item = &'a mut Object> + use<'a> {
    let items = field(object, list).and_then(Value::as_array_mut);
    items.into_iter().flatten().filter_map(Value::as_object_mut)
}

fn entry<'a>(object: &'a mut Object, list: &str, name: &str) -> Option<&'a mut Object> {
    entries(object, list).find(|entry| *get(entry, "name") == name)
}

/// Replaces the list's entry of that name, or adds one.
fn put(object: &mut Object, list: &str, name: &str, value: Value) {
    let mut items = get(object, list).as_array().cloned().unwrap_or_default();
    match items.iter_mut().find(|item| is_named(item, name)) {
        Some(item) => *item = value,
        None => items.push(value),
    }
    set(object, list, Value::Array(items));
}

/// Sets what is unset.
fn pin(object: &mut Object, key: &str, value: bool) {
    if get(object, key).is_null() {
        set(object, key, json!(value));
    }
}

//! What a container is given from ConfigMaps, Secrets and persistent volumes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::pods::{claim_of, claims_of};
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

fn namespace_of(pod: &Value) -> &str {
    pod["metadata"]["namespace"].text()
}

/// The volume that holds a path, and the path within it.
fn locate<'a>(pod: &'a Value, container: &Value, path: &'a str) -> Option<(&'a Value, &'a str)> {
    let mounts = container["volumeMounts"].items().iter().filter_map(|mount| {
        let within = path.strip_prefix(mount["mountPath"].text().trim_end_matches('/'))?;
        Some((mount, within.strip_prefix('/')?))
    });
    let (mount, within) = mounts.min_by_key(|(_, within)| within.len())?;
    let volume = pod["spec"]["volumes"].items().iter().find(|it| it["name"] == mount["name"])?;
    Some((volume, within))
}

impl Cluster {
    /// Why the pod's volumes cannot be mounted yet.
    pub(super) fn missing_volume(&self, pod: &Value) -> Option<String> {
        let sources = pod["spec"]["volumes"].items().iter().flat_map(|volume| {
            let (config, secret) = (&volume["configMap"], &volume["secret"]);
            [(Kind::ConfigMap, config, "name"), (Kind::Secret, secret, "secretName")]
        });
        self.first_missing(pod, sources).or_else(|| {
            let claim = claims_of(pod).find(|claim| self.volume_of(claim).is_none())?;
            Some(format!("persistentvolumeclaim {:?} is not bound", claim.name))
        })
    }

    /// Why the container's environment cannot be made yet.
    pub(super) fn missing_setting(&self, pod: &Value, container: &Value) -> Option<String> {
        let single = container["env"].items().iter().map(|it| &it["valueFrom"]).flat_map(|from| {
            [(Kind::ConfigMap, &from["configMapKeyRef"]), (Kind::Secret, &from["secretKeyRef"])]
        });
        let whole = container["envFrom"].items().iter().flat_map(|from| {
            [(Kind::ConfigMap, &from["configMapRef"]), (Kind::Secret, &from["secretRef"])]
        });
        self.first_missing(pod, single.chain(whole).map(|(kind, source)| (kind, source, "name")))
    }

    /// Each source comes with its kind, and with its member that holds the object's name.
    fn first_missing<'a>(
        &self,
        pod: &Value,
        mut sources: impl Iterator<Item = (Kind, &'a Value, &'a str)>,
    ) -> Option<String> {
        sources.find_map(|(kind, source, field)| {
            let name = source[field].filled().filter(|_| source["optional"] != true)?;
            let Some(object) = self.store.get(kind, &Key::new(namespace_of(pod), name)) else {
                return Some(format!("{} {name:?} not found", kind.name().to_lowercase()));
            };
            let key = source["key"].filled().filter(|key| object["data"][*key].is_null())?;
            Some(format!("couldn't find key {key} in {} {}", kind.name(), Key::of(object)))
        })
    }

    pub(super) fn read_file(&self, pod: &Value, container: &Value, path: &str) -> Option<String> {
        let (volume, within) = locate(pod, container, path)?;
        let entry = |kind, name: &Value| {
            let object = self.store.get(kind, &Key::new(namespace_of(pod), name.filled()?))?;
            object["data"][within].as_str()
        };
        if let Some(encoded) = entry(Kind::Secret, &volume["secret"]["secretName"]) {
            return String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok();
        }
        if let Some(text) = entry(Kind::ConfigMap, &volume["configMap"]["name"]) {
            return Some(text.to_owned());
        }
        self.memory.files.get(&self.disk_behind(pod, volume)?)?.get(within).cloned()
    }

    /// Only what is written to a persistent volume is kept.
    pub(super) fn write_file(&mut self, pod: &Value, container: &Value, path: &str, text: String) {
        if let Some((volume, within)) = locate(pod, container, path)
            && let Some(disk) = self.disk_behind(pod, volume)
        {
            self.memory.files.entry(disk).or_default().insert(within.to_owned(), text);
        }
    }

    fn disk_behind(&self, pod: &Value, volume: &Value) -> Option<String> {
        self.volume_of(&claim_of(pod, volume)?)
    }
}

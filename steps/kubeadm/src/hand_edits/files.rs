//! What kubeadm would undo of a file on a node, found by comparing it with the one that kubeadm would write.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

/// `join` and a restore write these, an upgrade does not, and etcd reads them only at its first start.
const FIRST_START_FLAGS: [&str; 3] =
    ["--initial-cluster", "--initial-cluster-state", "--initial-cluster-token"];
/// kubeadm mounts whichever of these folders of root certificates the host has at the time.
const ROOT_CERTIFICATE_VOLUMES: [&str; 6] = [
    "etc-ca-certificates",
    "etc-pki",
    "etc-pki-ca-trust",
    "etc-pki-tls-certs",
    "usr-local-share-ca-certificates",
    "usr-share-ca-certificates",
];
/// Lists whose items are compared whole, each under its name.
const NAMED_LISTS: [&str; 5] = ["volumes", "volumeMounts", "env", "initContainers", "ports"];
const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
/// The name under which kubeadm lists the probes' port, from 1.34.
const PROBE_PORT: &str = "probe-port";
const RUNTIME_ENDPOINT: &str = "containerRuntimeEndpoint";

/// By name: a flag as `--name`, and anything else as its path.
type Settings = BTreeMap<String, Value>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Difference {
    pub setting: String,
    on_node: Option<Value>,
    written: Option<Value>,
}

/// What kubeadm's differences from one file come to.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Comparison {
    /// What the node has, and would lose.
    pub edits: Vec<Difference>,
    /// What may as well come from a setting that is recorded and not applied yet, or from a newer kubeadm.
    pub others: Vec<Difference>,
}

/// What is known of the kubeadm that was asked.
pub(crate) struct Writer<'a> {
    /// Whether it is of the minor version that wrote the node's file. Only then are its defaults the same.
    pub wrote_the_file: bool,
    pub has_patches: bool,
    /// The component's `extraArgs`, without dashes.
    pub extra_flags: &'a [&'a str],
}

pub(crate) fn compare_manifests(on_node: &Value, written: &Value, writer: &Writer) -> Comparison {
    let is_edit = |it: &Difference| match it.on_node {
        Some(_) => writer.wrote_the_file || !PROBES.iter().any(|name| it.setting.starts_with(name)),
        // One of kubeadm's own flags, which someone took out.
        None => {
            let flag = it.setting.strip_prefix("--");
            let is_own = flag.is_some_and(|flag| !writer.extra_flags.contains(&flag));
            is_own && writer.wrote_the_file && !writer.has_patches
        }
    };
    let all = differences(manifest_settings(on_node), manifest_settings(written));
    let (edits, others) = all.into_iter().partition(is_edit);
    Comparison { edits, others }
}

/// `recorded` is the ConfigMap's own text, in which a value may be spelt as on the node and not as kubeadm prints it.
/// `instance` is the node's own part, which kubeadm's dry run does not read.
pub(crate) fn compare_kubelet_configs(
    on_node: &Value,
    written: &Value,
    recorded: &Value,
    instance: &Value,
) -> Comparison {
    // kubeadm prints these for fields that are not set, and each release has other fields.
    let settings = |config: &Value| {
        let mut settings = Settings::new();
        flatten("", config, &mut settings);
        settings.retain(|name, value| {
            let is_unset = *value == "0s" || *value == "" && name != "resolvConf";
            !is_unset && !(name.starts_with("logging.") && (*value == 0 || *value == "0"))
        });
        settings
    };
    let (recorded, mut written) = (settings(recorded), settings(written));
    written.extend(settings(instance).remove_entry(RUNTIME_ENDPOINT));
    let all = differences(settings(on_node), written).into_iter();
    let (edits, mut others): (_, Vec<_>) = all
        .filter(|it| it.on_node.is_none() || it.on_node.as_ref() != recorded.get(&it.setting))
        .partition(|it| it.on_node.is_some());
    // From 1.34 kubeadm moves it here from the kubelet's flags.
    others.retain(|it| it.setting != RUNTIME_ENDPOINT);
    Comparison { edits, others }
}

fn differences(mut on_node: Settings, mut written: Settings) -> Vec<Difference> {
    let names = BTreeSet::from_iter(on_node.keys().chain(written.keys()).cloned());
    let pair = |setting: String| {
        let (on_node, written) = (on_node.remove(&setting), written.remove(&setting));
        (on_node != written).then_some(Difference { setting, on_node, written })
    };
    names.into_iter().filter_map(pair).collect()
}

fn manifest_settings(pod: &Value) -> Settings {
    let mut settings = Settings::new();
    flatten("", &json!({ "metadata": pod["metadata"] }), &mut settings);
    let mut spec = pod["spec"].as_object().cloned().unwrap_or_default();
    let containers = spec.remove("containers").unwrap_or_default();
    flatten("pod", &Value::Object(spec), &mut settings);
    for container in containers.as_array().into_iter().flatten() {
        if container["name"] == pod["metadata"]["name"] {
            add_container(container, &mut settings);
        } else {
            let name = container["name"].as_str().unwrap_or_default();
            settings.insert(format!("pod.containers.{name}"), container.clone());
        }
    }
    settings.retain(|name, _| {
        let volume = name.strip_prefix("pod.volumes.").or(name.strip_prefix("volumeMounts."));
        !FIRST_START_FLAGS.contains(&name.as_str())
            && !volume.is_some_and(|volume| ROOT_CERTIFICATE_VOLUMES.contains(&volume))
            // These repeat flags.
            && !name.starts_with("metadata.annotations.kubeadm.kubernetes.io/")
    });
    settings
}

fn add_container(container: &Value, settings: &mut Settings) {
    let mut fields = container.as_object().cloned().unwrap_or_default();
    let words = ["command", "args"].map(|key| fields.remove(key).unwrap_or_default());
    let words = words.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let mut flags = BTreeMap::<&str, Vec<&str>>::new();
    let mut last = "command";
    for word in words {
        let (name, value) = match word.split_once('=') {
            _ if !word.starts_with('-') => (last, Some(word)),
            Some((name, value)) => (name, Some(value)),
            None => (word, None),
        };
        flags.entry(name).or_default().extend(value);
        last = name;
    }
    settings.extend(flags.into_iter().map(|(name, values)| {
        (name.to_owned(), json!(if values.is_empty() { "true".into() } else { values.join(" ") }))
    }));
    // The tag is what an upgrade is meant to change.
    let image = container["image"].as_str().unwrap_or_default();
    let image = image.split('@').next().unwrap_or(image);
    let untagged = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    fields.insert("image".to_owned(), json!(untagged.map_or(image, |(name, _)| name)));
    flatten("", &Value::Object(fields), settings);
    if let Some(port) = settings.remove(&format!("ports.{PROBE_PORT}")) {
        let named = settings.values_mut().filter(|value| **value == PROBE_PORT);
        named.for_each(|value| *value = port["containerPort"].clone());
    }
}

fn flatten(path: &str, value: &Value, settings: &mut Settings) {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let is_named = path.rsplit('.').next().is_some_and(|key| NAMED_LISTS.contains(&key));
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| flatten(&below(key), value, settings));
        }
        Value::Array(items) if is_named || items.is_empty() => {
            for item in items {
                let mut name = below(item["name"].as_str().unwrap_or("unnamed"));
                // One volume may be mounted in several places.
                while settings.contains_key(&name) {
                    name.push('+');
                }
                settings.insert(name, item.clone());
            }
        }
        _ => drop(settings.insert(path.to_owned(), value.clone())),
    }
}

impl Difference {
    /// Any other text may be a secret, as in a flag or a variable.
    fn show(&self, value: &Value) -> Option<String> {
        match value {
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            Value::String(text) if ["--data-dir", "image"].contains(&&*self.setting) => {
                Some(text.clone())
            }
            _ => value["hostPath"]["path"].as_str().map(str::to_owned),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = &self.setting;
        match (&self.on_node, &self.written) {
            (Some(old), Some(new)) => match self.show(old).zip(self.show(new)) {
                Some((old, new)) if old != new => {
                    write!(f, "change `{setting}` from {old} to {new}")
                }
                _ => write!(f, "change `{setting}`"),
            },
            (Some(_), None) => write!(f, "drop `{setting}`"),
            (None, _) => write!(f, "add `{setting}`"),
        }
    }
}

/// The keys of `kubeadm-config` that can hold these edits of a manifest, and whether any needs a patch instead.
pub(crate) fn places(section: &str, edits: &[Difference]) -> (BTreeSet<String>, bool) {
    let place = |edit: &Difference| {
        let starts = |prefix| edit.setting.starts_with(prefix);
        let key = match edit.setting.as_str() {
            "--data-dir" | "pod.volumes.etcd-data" | "volumeMounts.etcd-data" => "dataDir",
            "image" => return Some("imageRepository".to_owned()),
            _ if edit.on_node.is_none() => return None,
            _ if starts("--") => "extraArgs",
            _ if starts("env.") => "extraEnvs",
            _ if section == "etcd.local" => return None,
            _ if starts("pod.volumes.") || starts("volumeMounts.") => "extraVolumes",
            _ => return None,
        };
        Some(format!("{section}.{key}"))
    };
    (edits.iter().filter_map(place).collect(), edits.iter().any(|edit| place(edit).is_none()))
}

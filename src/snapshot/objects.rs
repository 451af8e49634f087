//! Which objects a snapshot holds, and which of their fields.
//!
//! What is not named here is left out: so are environments, commands, arguments and annotations.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

/// A kind, and where servers list it.
pub(super) struct Source {
    pub kind: &'static str,
    pub plural: &'static str,
    /// The newest first.
    pub api_versions: &'static [&'static str],
    /// Besides its name, labels and owners. A path goes through every item of a list.
    fields: &'static [&'static str],
    /// The path of a pod's spec.
    pod: Option<&'static str>,
}

const METADATA: &[&str] = &["name", "namespace", "uid", "labels", "ownerReferences"];
const POD: &[&str] = &[
    "nodeName",
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
    "restartPolicy",
    "terminationGracePeriodSeconds",
    "overhead",
    "volumes.name",
    "volumes.emptyDir",
    "volumes.persistentVolumeClaim.claimName",
];
const CONTAINER: &[&str] =
    &["name", "image", "resources.requests", "resources.limits", "restartPolicy"];
const CONTROLLER: &[&str] = &[
    "spec.replicas",
    "spec.selector",
    "spec.strategy",
    "spec.updateStrategy",
    "spec.serviceName",
    "spec.template.metadata.labels",
];
const WEBHOOKS: &[&str] = &[
    "webhooks.name",
    "webhooks.failurePolicy",
    "webhooks.rules",
    "webhooks.namespaceSelector",
    "webhooks.objectSelector",
    "webhooks.clientConfig.service.name",
    "webhooks.clientConfig.service.namespace",
];
const APPS: &[&str] = &["apps/v1", "apps/v1beta2"];
const ADMISSION: &[&str] =
    &["admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1"];

const fn controller(
    kind: &'static str,
    plural: &'static str,
    api_versions: &'static [&'static str],
) -> Source {
    Source { kind, plural, api_versions, fields: CONTROLLER, pod: Some("spec.template.spec") }
}

const fn webhooks(kind: &'static str, plural: &'static str) -> Source {
    Source { kind, plural, api_versions: ADMISSION, fields: WEBHOOKS, pod: None }
}

pub(super) const SOURCES: [Source; 11] = [
    Source {
        kind: "Namespace",
        plural: "namespaces",
        api_versions: &["v1"],
        fields: &[],
        pod: None,
    },
    controller("Deployment", "deployments", APPS),
    controller("StatefulSet", "statefulsets", APPS),
    controller("DaemonSet", "daemonsets", APPS),
    controller("ReplicaSet", "replicasets", APPS),
    controller("ReplicationController", "replicationcontrollers", &["v1"]),
    Source { kind: "Pod", plural: "pods", api_versions: &["v1"], fields: &[], pod: Some("spec") },
    Source {
        kind: "PodDisruptionBudget",
        plural: "poddisruptionbudgets",
        api_versions: &["policy/v1", "policy/v1beta1"],
        fields: &["spec"],
        pod: None,
    },
    webhooks("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
    webhooks("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    Source {
        kind: "Service",
        plural: "services",
        api_versions: &["v1"],
        fields: &["spec.selector", "spec.ports.name", "spec.ports.port", "spec.ports.targetPort"],
        pod: None,
    },
];

impl Source {
    /// What a snapshot keeps of an object, if anything.
    pub fn excerpt(&self, api_version: &str, object: &Value) -> Option<Value> {
        let metadata = &object["metadata"];
        let is_over = matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        let is_static = metadata["annotations"]["kubernetes.io/config.mirror"].is_string();
        if is_over || is_static || metadata["deletionTimestamp"].is_string() {
            return None;
        }
        let containers = ["containers", "initContainers"].iter();
        let containers =
            containers.flat_map(|list| CONTAINER.iter().map(move |it| format!("{list}.{it}")));
        let in_pod = POD.iter().map(|field| (*field).to_owned()).chain(containers);
        let paths = Vec::from_iter(
            (METADATA.iter().map(|field| format!("metadata.{field}")))
                .chain(self.fields.iter().map(|field| (*field).to_owned()))
                .chain(in_pod.filter_map(|field| Some(format!("{}.{field}", self.pod?)))),
        );
        let mut kept = Map::from_iter([
            ("apiVersion".to_owned(), json!(api_version)),
            ("kind".to_owned(), json!(self.kind)),
        ]);
        let Value::Object(fields) = only(object, &Vec::from_iter(paths.iter().map(String::as_str)))
        else {
            return None;
        };
        kept.extend(fields);
        let mut kept = Value::Object(kept);
        let volumes = self.pod.map(|pod| format!("/{}/volumes", pod.replace('.', "/")));
        if let Some(Value::Array(volumes)) = volumes.and_then(|path| kept.pointer_mut(&path)) {
            volumes.retain(|volume| volume.as_object().is_some_and(|it| it.len() > 1));
        }
        if self.kind == "Pod" && object["spec"]["nodeName"].is_string() && !is_ready(object) {
            kept["status"] = json!({ "conditions": [{ "type": "Ready", "status": "False" }] });
        }
        Some(kept)
    }
}

fn only(value: &Value, paths: &[&str]) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| only(item, paths)).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| {
                let within =
                    paths.iter().filter_map(|it| it.strip_prefix(key.as_str())?.strip_prefix('.'));
                let within = Vec::from_iter(within);
                match paths.contains(&key.as_str()) {
                    true => Some((key.clone(), value.clone())),
                    false => (!within.is_empty()).then(|| (key.clone(), only(value, &within))),
                }
            };
            Value::Object(fields.iter().filter_map(field).collect())
        }
        _ => Value::Null,
    }
}

pub(super) fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

pub(super) fn owner(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]
}

/// Drops what the twin has no use for: earlier ReplicaSets, the Services of no webhook, and the
/// ready pods of DaemonSets, which it makes itself.
pub(super) fn without_ballast(mut objects: Vec<Value>) -> Vec<Value> {
    let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
    let daemon_sets =
        BTreeSet::from_iter(of_kind("DaemonSet").map(|it| it["metadata"]["uid"].to_string()));
    let with_pods = BTreeSet::from_iter(of_kind("Pod").map(|pod| owner(pod)["uid"].to_string()));
    let name = |named: &Value| format!("{}/{}", named["namespace"], named["name"]);
    let webhooks = objects.iter().filter_map(|object| object["webhooks"].as_array()).flatten();
    let called = BTreeSet::from_iter(webhooks.map(|it| name(&it["clientConfig"]["service"])));
    objects.retain(|object| match object["kind"].as_str() {
        Some("ReplicaSet") => {
            object["spec"]["replicas"] != 0
                || with_pods.contains(&object["metadata"]["uid"].to_string())
        }
        Some("Service") => called.contains(&name(&object["metadata"])),
        Some("Pod") => {
            !daemon_sets.contains(&owner(object)["uid"].to_string()) || object["status"].is_object()
        }
        _ => true,
    });
    objects
}

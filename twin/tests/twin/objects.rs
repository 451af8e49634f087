//! Small clusters, and the objects that tests put in them.

use replank_twin::samples;
use serde_json::{Value, json};

use crate::operator::*;

pub const WEB_0: &str = "k8s-web-27182818-0";
pub const WEB_1: &str = "k8s-web-27182818-1";
pub const HOST: &str = "kubernetes.io/hostname";

/// One master and two agents, which run these objects alone.
pub fn cluster(objects: impl IntoIterator<Item = Value>) -> Operator {
    cluster_at("1.33.4", objects)
}

pub fn cluster_at(version: &str, objects: impl IntoIterator<Item = Value>) -> Operator {
    let mut sample = samples::get_at("one-master", version, "1.34.3").unwrap();
    let description = &mut sample.description;
    (description.autoscaler, description.workloads, description.nodes) = (None, vec![], vec![]);
    description.objects = objects.into_iter().collect();
    Operator::new(sample.description, sample.templates.unwrap().after)
}

/// `base`, with `more` merged into it at every depth.
pub fn with(mut base: Value, more: Value) -> Value {
    let Some(members) = more.as_object().filter(|_| base.is_object()) else { return more };
    for (key, value) in members {
        base[key] = with(base[key].take(), value.clone());
    }
    base
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

pub fn template(app: &str, spec: Value) -> Value {
    let containers = json!([{ "name": "main", "image": "registry.example/main:1" }]);
    json!({ "metadata": { "labels": { "app": app } }, "spec": with(json!({ "containers": containers }), spec) })
}

pub fn workload(kind: &str, name: &str, replicas: u32, pod: Value) -> Value {
    let selector = json!({ "matchLabels": { "app": name } });
    let spec =
        json!({ "replicas": replicas, "selector": selector, "template": template(name, pod) });
    object("apps/v1", kind, name, spec)
}

pub fn deployment(name: &str, replicas: u32) -> Value {
    workload("Deployment", name, replicas, json!({}))
}

pub fn budget(app: &str, spec: Value) -> Value {
    let spec = with(spec, json!({ "selector": { "matchLabels": { "app": app } } }));
    object("policy/v1", "PodDisruptionBudget", app, spec)
}

pub fn pod(name: &str, spec: Value) -> Value {
    with(object("v1", "Pod", name, json!({})), template(name, spec))
}

pub fn annotated(object: Value, name: &str, value: &str) -> Value {
    with(object, json!({ "metadata": { "annotations": { name: value } } }))
}

/// A Job whose pod takes ten minutes.
pub fn job(name: &str, spec: Value) -> Value {
    let pod = annotated(
        template(name, json!({ "restartPolicy": "Never" })),
        "twin.replank/runs-for",
        "600",
    );
    object("batch/v1", "Job", name, with(json!({ "template": pod }), spec))
}

/// The part of a pod's spec that mounts this source as the volume `data`.
pub fn mounting(source: Value, read_only: bool) -> Value {
    let mounts = json!([{ "name": "data", "mountPath": "/data", "readOnly": read_only }]);
    json!({
        "containers": [{ "name": "main", "image": "registry.example/main:1", "volumeMounts": mounts }],
        "volumes": [with(json!({ "name": "data" }), source)],
    })
}

pub fn claiming(claim: &str) -> Value {
    mounting(json!({ "persistentVolumeClaim": { "claimName": claim } }), false)
}

pub fn claim(name: &str, spec: Value) -> Value {
    object(
        "v1",
        "PersistentVolumeClaim",
        name,
        with(json!({ "accessModes": ["ReadWriteOnce"] }), spec),
    )
}

pub fn volume(name: &str, spec: Value) -> Value {
    object("v1", "PersistentVolume", name, with(json!({ "accessModes": ["ReadWriteOnce"] }), spec))
}

pub fn label_is(label: &str, value: &str) -> Value {
    json!({ "matchExpressions": [{ "key": label, "operator": "In", "values": [value] }] })
}

/// The spec of a volume on this node's own disk.
pub fn local_to(node: &str) -> Value {
    json!({ "local": { "path": "/srv/data" }, "nodeAffinity": { "required": { "nodeSelectorTerms": [label_is(HOST, node)] } } })
}

/// The spec of a pod that goes back to this node, cordoned or not.
pub fn clinging_to(node: &str) -> Value {
    let wishes = json!([{ "weight": 1, "preference": label_is(HOST, node) }]);
    json!({
        "tolerations": [{ "key": "node.kubernetes.io/unschedulable", "operator": "Exists" }],
        "affinity": { "nodeAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": wishes } },
    })
}

pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == name)
        .unwrap_or(&Value::Null)
}

pub fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap_or_default()
}

impl Operator {
    pub async fn patch_pod(&self, pod: &Value, patch: Value) {
        assert_eq!(self.kube("PATCH", &pod_path(pod), patch).await.status, 200);
    }

    pub async fn cordon(&self, node: &str) {
        assert_eq!(
            self.patch_node(node, json!({ "spec": { "unschedulable": true } })).await.status,
            200
        );
    }

    pub fn harm(&self) -> Vec<String> {
        self.twin.harm().iter().map(ToString::to_string).collect()
    }

    /// Why the scheduler finds no node for the one pod of this app that has none.
    pub async fn why_pending(&self, app: &str) -> String {
        let pods = self.live_pods(app).await;
        let [pod] = Vec::from_iter(pods.iter().filter(|pod| node_of(pod).is_empty()))[..] else {
            panic!("{pods:?}")
        };
        let condition = condition(pod, "PodScheduled");
        assert_eq!([&condition["status"], &condition["reason"]], ["False", "Unschedulable"]);
        text(&condition["message"]).to_owned()
    }

    /// Its pods that are not terminating.
    pub async fn live_pods(&self, app: &str) -> Vec<Value> {
        let mut pods = self.pods_of(app).await;
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    pub async fn only_pod(&self, app: &str) -> Value {
        let [pod] = <[Value; 1]>::try_from(self.live_pods(app).await).unwrap();
        pod
    }
}

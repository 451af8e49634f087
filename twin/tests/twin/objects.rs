//! Small clusters, and the objects that tests put in them.

use replank_twin::samples;
use serde_json::{Value, json};

use crate::operator::*;

/// One master and two agents, which run these objects alone.
pub fn cluster(objects: impl IntoIterator<Item = Value>) -> Operator {
    cluster_at("1.33.4", objects)
}

pub fn cluster_at(version: &str, objects: impl IntoIterator<Item = Value>) -> Operator {
    let mut sample = samples::get_at("one-master", version, "1.34.3").unwrap();
    let description = &mut sample.description;
    (description.autoscaler, description.workloads, description.nodes) = (None, vec![], vec![]);
    description.objects = objects.into_iter().collect();
    Operator::new(sample.description, sample.after)
}

/// `base`, with `more` merged into it at every depth.
pub fn with(mut base: Value, more: Value) -> Value {
    let Value::Object(members) = more else { return more };
    for (key, value) in members {
        base[&key] = with(base[&key].take(), value);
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

pub fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap_or_default()
}

impl Operator {
    pub async fn patch_pod(&self, pod: &Value, patch: Value) {
        assert_eq!(self.kube("PATCH", &pod_path(pod), patch).await.status, 200);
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

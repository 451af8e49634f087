//! Kubernetes objects for described clusters, in the namespace `default`. An app's name is its UID too.

use serde_json::{Value, json};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// Objects are merged key by key, and anything else is replaced.
pub fn with(mut base: Value, more: Value) -> Value {
    match (&mut base, more) {
        (Value::Object(fields), Value::Object(more)) => {
            for (key, value) in more {
                let field = fields.entry(key).or_insert(Value::Null);
                *field = with(field.take(), value);
            }
            base
        }
        (_, more) => more,
    }
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// A pod template with one container. `container` and `spec` are added to what it must have.
pub fn template(app: &str, container: Value, spec: Value) -> Value {
    let container = with(json!({"name": "c", "image": "registry.example/c:1"}), container);
    json!({"metadata": {"labels": {"app": app}}, "spec": with(json!({"containers": [container]}), spec)})
}

pub fn plain(app: &str) -> Value {
    template(app, json!({}), json!({}))
}

/// A template whose container writes to a volume of this source.
pub fn writing_to(app: &str, source: Value) -> Value {
    let mounts = json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    template(app, mounts, json!({"volumes": [with(json!({"name": "data"}), source)]}))
}

fn app_of(template: &Value) -> &str {
    template["metadata"]["labels"]["app"].as_str().unwrap()
}

/// A Deployment, a StatefulSet or a ReplicaSet.
pub fn controller(kind: &str, replicas: usize, template: &Value) -> Value {
    let app = app_of(template);
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template});
    with(object("apps/v1", kind, app, spec), json!({"metadata": {"uid": app}}))
}

pub fn job(retries: u32, template: &Value) -> Value {
    let app = app_of(template);
    let template = with(template.clone(), json!({"spec": {"restartPolicy": "Never"}}));
    let spec = json!({"backoffLimit": retries, "template": template});
    with(object("batch/v1", "Job", app, spec), json!({"metadata": {"uid": app}}))
}

/// A reference to the app's controller of this kind.
pub fn owner(kind: &str, app: &str) -> Value {
    let (api_version, kind) = match kind {
        "Deployment" => ("apps/v1", "ReplicaSet"),
        "StatefulSet" | "ReplicaSet" => ("apps/v1", kind),
        "Job" => ("batch/v1", kind),
        _ => ("operators.example/v1", kind),
    };
    json!({"apiVersion": api_version, "kind": kind, "name": app, "uid": app, "controller": true})
}

/// One of the pods of the app's controller of this kind. Without a node, the scheduler finds one.
pub fn pod(kind: &str, template: &Value, ordinal: usize, node: Option<&str>) -> Value {
    let app = app_of(template);
    let pod = with(object("v1", "Pod", &format!("{app}-{ordinal}"), json!({})), template.clone());
    with(
        pod,
        json!({"metadata": {"ownerReferences": [owner(kind, app)]}, "spec": {"nodeName": node}}),
    )
}

pub fn budget(app: &str, rule: Value) -> Value {
    let spec = with(json!({"selector": {"matchLabels": {"app": app}}}), rule);
    object("policy/v1", "PodDisruptionBudget", app, spec)
}

pub fn one_of(label: &str, value: &str) -> Value {
    let expression = json!({"key": label, "operator": "In", "values": [value]});
    json!({"nodeSelectorTerms": [{"matchExpressions": [expression]}]})
}

/// A claim and its volume, both of this name. `volume` is added to the latter's spec.
pub fn bound_claim(name: &str, mode: &str, volume: Value) -> [Value; 2] {
    let size = json!({"storage": "1Gi"});
    let claim = json!({"accessModes": [mode], "volumeName": name, "resources": {"requests": size}});
    let usual = json!({"accessModes": [mode], "capacity": size, "claimRef": {"namespace": "default", "name": name}});
    let volume = object("v1", "PersistentVolume", name, with(usual, volume));
    [
        object("v1", "PersistentVolumeClaim", name, claim),
        with(volume, json!({"metadata": {"namespace": null}})),
    ]
}

/// The spec of a volume on the disk of the node that has this label.
pub fn local(label: &str, node: &str) -> Value {
    json!({"local": {"path": "/srv/data"}, "nodeAffinity": {"required": one_of(label, node)}})
}

/// The spec of a managed disk, which may be in a zone.
pub fn disk(name: &str, zone: Option<&str>) -> Value {
    let affinity = zone.map(|zone| json!({"required": one_of(ZONE, zone)}));
    json!({"csi": {"driver": "disk.csi.azure.com", "volumeHandle": name}, "nodeAffinity": affinity})
}

/// One master, and a pool `web` of these agents, named as by [`agent`].
pub fn cluster(agents: usize, objects: impl IntoIterator<Item = Value>) -> Value {
    let pools = json!([{"name": "master", "count": 1}, {"name": "web", "count": agents}]);
    json!({"format": 1, "version": "1.33.4", "pools": pools, "objects": Vec::from_iter(objects)})
}

pub fn agent(index: usize) -> String {
    format!("k8s-web-12345678-{index}")
}

//! The objects that a description stands for.

use serde_json::{Value, json};

use super::kubelets::pods::MIRROR;
use super::settings::Settings;
use super::{Kind, Platform};
use crate::{AddonMode, Amount, Autoscaler, Budget, Taint, Workload, WorkloadKind};

pub(super) const AUTOSCALER: &str = "cluster-autoscaler";
pub(crate) const CONTROL_PLANE: [&str; 3] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

pub(crate) fn namespace(name: &str) -> Value {
    json!({ "metadata": { "name": name, "labels": { "kubernetes.io/metadata.name": name } } })
}

pub(crate) fn workload(workload: &Workload, settings: &Settings) -> (Kind, Value) {
    let (Workload { name, namespace, .. }, platform) = (workload, &settings.platform);
    let mut volumes = Vec::new();
    if workload.empty_dir {
        volumes.push(json!({ "name": "scratch", "emptyDir": {} }));
    }
    if workload.volume {
        volumes.push(json!({ "name": "data", "persistentVolumeClaim": { "claimName": name } }));
    }
    let selector = match &workload.pool {
        Some(pool) => Some(json!({ settings.pool_label.as_deref().unwrap_or("pool"): pool })),
        None => workload.on_control_plane.then(|| control_plane_selector(platform)),
    };
    let tolerations = match workload.kind {
        WorkloadKind::DaemonSet => Some(json!([{ "operator": "Exists" }])),
        _ => workload.on_control_plane.then(|| control_plane_tolerations(platform)),
    };
    let pod = json!({
        "containers": [{ "name": name, "image": format!("registry.example/{name}:1") }],
        "terminationGracePeriodSeconds": workload.grace_period.as_secs(),
        "nodeSelector": selector,
        "tolerations": tolerations,
        "volumes": (!volumes.is_empty()).then_some(volumes),
    });
    let (kind, spec) = match workload.kind {
        WorkloadKind::Deployment { replicas } => {
            (Kind::Deployment, controller(name, Some(replicas), pod))
        }
        WorkloadKind::DaemonSet => (Kind::DaemonSet, controller(name, None, pod)),
        WorkloadKind::BarePod => (Kind::Pod, pod),
    };
    let metadata = json!({ "name": name, "namespace": namespace, "labels": { "app": name } });
    (kind, json!({ "metadata": metadata, "spec": spec }))
}

/// The pods of a workload share one claim, which so has to allow several nodes if there are several pods.
pub(crate) fn claim(workload: &Workload) -> Value {
    let is_single = matches!(
        workload.kind,
        WorkloadKind::BarePod | WorkloadKind::Deployment { replicas: ..=1 }
    );
    json!({
        "metadata": { "name": workload.name, "namespace": workload.namespace },
        "spec": {
            "accessModes": [if is_single { "ReadWriteOnce" } else { "ReadWriteMany" }],
            "resources": { "requests": { "storage": "10Gi" } },
            "storageClassName": "default",
        },
    })
}

fn control_plane_selector(platform: &Platform) -> Value {
    let [label, value] = platform.control_plane_label;
    json!({ label: value })
}

fn control_plane_tolerations(platform: &Platform) -> Value {
    let Taint { key, effect, .. } = &platform.control_plane_taint;
    json!([{ "key": key, "operator": "Exists", "effect": effect }])
}

fn controller(app: &str, replicas: Option<u32>, pod: Value) -> Value {
    json!({
        "replicas": replicas,
        "selector": { "matchLabels": { "app": app } },
        "template": { "metadata": { "labels": { "app": app } }, "spec": pod },
    })
}

pub(crate) fn budget(workload: &Workload, budget: Budget) -> Value {
    let (field, amount) = match budget {
        Budget::MinAvailable(amount) => ("minAvailable", amount),
        Budget::MaxUnavailable(amount) => ("maxUnavailable", amount),
    };
    let amount = match amount {
        Amount::Count(count) => json!(count),
        Amount::Percent(percent) => json!(format!("{percent}%")),
    };
    json!({
        "metadata": { "name": workload.name, "namespace": workload.namespace },
        "spec": { field: amount, "selector": { "matchLabels": { "app": workload.name } } },
    })
}

pub(crate) fn autoscaler(autoscaler: Autoscaler, platform: &Platform) -> Value {
    let mode = match autoscaler.mode {
        AddonMode::EnsureExists => "EnsureExists",
        AddonMode::Reconcile => "Reconcile",
    };
    let pod = json!({
        "containers": [{ "name": AUTOSCALER, "image": "registry.example/cluster-autoscaler:1" }],
        "terminationGracePeriodSeconds": 10,
        "nodeSelector": control_plane_selector(platform),
        "tolerations": control_plane_tolerations(platform),
    });
    json!({
        "metadata": {
            "name": AUTOSCALER,
            "namespace": "kube-system",
            "labels": { "app": AUTOSCALER, "addonmanager.kubernetes.io/mode": mode },
        },
        "spec": controller(AUTOSCALER, Some(autoscaler.replicas), pod),
    })
}

pub(super) fn mirror_pod(component: &str, node: &Value, version: &str, hash: &str) -> Value {
    let node_name = node["metadata"]["name"].as_str().unwrap_or_default();
    json!({
        "metadata": {
            "name": format!("{component}-{node_name}"),
            "namespace": "kube-system",
            "labels": { "tier": "control-plane", "component": component },
            "annotations": { MIRROR: hash, "kubernetes.io/config.source": "file" },
            "ownerReferences": [{
                "apiVersion": "v1", "kind": "Node", "name": node_name,
                "uid": node["metadata"]["uid"], "controller": true,
            }],
        },
        "spec": {
            "nodeName": node_name,
            "hostNetwork": true,
            "containers": [{
                "name": component,
                "image": format!("registry.example/kubernetes/{component}:v{version}"),
            }],
        },
    })
}

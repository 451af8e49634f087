//! Small manifests in the shape of Calico's, for a cluster whose masters hold 3.1.1 while 2.6.3 runs.

use serde_json::{Value, json};

use super::sample;
use super::shape::{Pool, Shape};
use crate::Sample;
use crate::json::Lookup;

/// It is the name of the pipeline that it is for, which makes it that pipeline's default.
pub(super) const NAME: &str = "calico-2.6-to-3";
/// The last that serve the API versions of Calico's own manifests.
pub(super) const VERSIONS: [&str; 2] = ["1.16.15", "1.17.5"];

pub(super) fn calico(versions: [&str; 2]) -> Option<Sample> {
    let mut sample =
        sample(&Shape::plain("calico", "37416573", 1, &[Pool::of("web", 2)]), versions)?;
    let documents = Vec::from_iter(manifest(true).iter().map(Value::to_string));
    sample.give_masters("calico-daemonset.yaml", &documents.join("\n---\n"));
    let policy = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": { "name": "deny-ingress", "namespace": "shop" },
        "spec": { "podSelector": {}, "policyTypes": ["Ingress"] },
    });
    sample.description.objects.extend(manifest(false).into_iter().chain([policy]));
    Some(sample)
}

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    let labels = json!({ "addonmanager.kubernetes.io/mode": "EnsureExists" });
    rest.put(&["apiVersion"], json!(api_version));
    rest.put(&["kind"], json!(kind));
    rest.put(&["metadata"], json!({ "name": name, "labels": labels }));
    if !matches!(kind, "ClusterRole" | "ClusterRoleBinding" | "CustomResourceDefinition") {
        rest.put(&["metadata", "namespace"], json!("kube-system"));
    }
    rest
}

fn definition((kind, plural): (&str, &str)) -> Value {
    let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let spec = json!({
        "group": "crd.projectcalico.org", "scope": "Cluster",
        "names": { "kind": kind, "plural": plural, "singular": kind.to_lowercase() },
        "versions": [{ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
    });
    let name = format!("{plural}.crd.projectcalico.org");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({ "spec": spec }))
}

/// The 3.x one has the default pod CIDR, which is not this cluster's, and its DaemonSet comes before its definitions.
fn manifest(is_v3: bool) -> Vec<Value> {
    let (node, cni, cidr, strategy, own_kind) = match is_v3 {
        false => (
            "v2.6.3",
            "v1.11.1",
            "10.200.0.0/16",
            "OnDelete",
            ("GlobalFelixConfig", "globalfelixconfigs"),
        ),
        true => (
            "v3.1.1",
            "v3.1.1",
            "10.244.0.0/16",
            "RollingUpdate",
            ("ClusterInformation", "clusterinformations"),
        ),
    };
    let kinds = [own_kind, ("GlobalNetworkPolicy", "globalnetworkpolicies")];
    let setting = |name: &str, key: &str| json!({ "name": name, "valueFrom": { "configMapKeyRef": { "name": "calico-config", "key": key } } });
    let mut data =
        json!({ "cni_network_config": json!({ "type": "calico", "for": cni }).to_string() });
    let mut env = vec![
        json!({ "name": "DATASTORE_TYPE", "value": "kubernetes" }),
        json!({ "name": "CALICO_IPV4POOL_CIDR", "value": cidr }),
    ];
    let mut folders = vec![("run", "/var/run/calico")];
    if is_v3 {
        data["typha_service_name"] = json!("none");
        env.push(setting("FELIX_TYPHAK8SSERVICENAME", "typha_service_name"));
        folders.push(("lib", "/var/lib/calico"));
    }
    let mounts = folders.iter().map(|(name, path)| json!({ "name": name, "mountPath": path }));
    let volumes =
        folders.iter().map(|(name, path)| json!({ "name": name, "hostPath": { "path": path } }));
    let pod = json!({
        "hostNetwork": true,
        "terminationGracePeriodSeconds": if is_v3 { 0 } else { 30 },
        "serviceAccountName": "calico-node",
        "tolerations": [{ "operator": "Exists" }],
        "containers": [
            { "name": "calico-node", "image": format!("registry.example/calico/node:{node}"), "env": env, "volumeMounts": Vec::from_iter(mounts) },
            { "name": "install-cni", "image": format!("registry.example/calico/cni:{cni}"), "env": [setting("CNI_NETWORK_CONFIG", "cni_network_config")] },
        ],
        "volumes": Vec::from_iter(volumes),
    });
    let labels = json!({ "k8s-app": "calico-node" });
    let daemons = json!({
        "selector": { "matchLabels": labels },
        "updateStrategy": { "type": strategy },
        "template": { "metadata": { "labels": labels }, "spec": pod },
    });
    let rule = json!({ "apiGroups": ["crd.projectcalico.org"], "resources": kinds.map(|it| it.1), "verbs": ["*"] });
    let binding = json!({
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "calico-node" },
        "subjects": [{ "kind": "ServiceAccount", "name": "calico-node", "namespace": "kube-system" }],
    });
    let objects = [
        object("v1", "ServiceAccount", "calico-node", json!({})),
        object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "calico-node", binding),
        object(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            "calico-node",
            json!({ "rules": [rule] }),
        ),
        object("v1", "ConfigMap", "calico-config", json!({ "data": data })),
        object("apps/v1", "DaemonSet", "calico-node", json!({ "spec": daemons })),
    ];
    objects.into_iter().chain(kinds.map(definition)).collect()
}

//! The test's own view of a cluster: plain JSON, through none of the code under test.

use http::{Method, StatusCode};
use serde_json::{Value, json};

pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const SYSTEM_PODS: &str = "/api/v1/namespaces/kube-system/pods";
pub const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
pub const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/default/daemonsets";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/kube-system/deployments";
pub const VOLUMES: &str = "/api/v1/persistentvolumes";
pub const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";
pub const HEARTBEATS: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
pub const LOCK: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/replank-lock";
pub const STORE: &str = "/api/v1/namespaces/kube-system/configmaps/replank";

#[derive(Clone)]
pub struct Api(pub kube::Client);

impl Api {
    /// The answer, or null for a 404. A PATCH is a merge patch.
    pub async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, String> {
        let problem = |reason: &dyn std::fmt::Debug| format!("{method} {path}: {reason:?}");
        let format = if method == Method::PATCH { "merge-patch+json" } else { "json" };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = (http::Request::builder().method(&method).uri(path))
            .header(http::header::CONTENT_TYPE, format!("application/{format}"))
            .body(body.into_bytes().into())
            .unwrap();
        let (head, body) = self.0.send(request).await.map_err(|it| problem(&it))?.into_parts();
        let body = body.collect_bytes().await.map_err(|it| problem(&it))?;
        match head.status {
            StatusCode::NOT_FOUND => Ok(Value::Null),
            status if status.is_success() => Ok(serde_json::from_slice(&body).unwrap_or_default()),
            status => Err(problem(&(status, body))),
        }
    }

    /// The object, or null.
    pub async fn get(&self, path: &str) -> Value {
        self.send(Method::GET, path, Value::Null).await.unwrap()
    }

    pub async fn list(&self, collection: &str) -> Vec<Value> {
        items(&self.get(collection).await["items"]).to_vec()
    }

    pub async fn create(&self, collection: &str, object: Value) -> Value {
        let created = self.send(Method::POST, collection, object).await.unwrap();
        assert!(!created.is_null(), "there is no {collection}");
        created
    }

    pub async fn patch(&self, path: &str, patch: Value) {
        let patched = self.send(Method::PATCH, path, patch).await.unwrap();
        assert!(!patched.is_null(), "there is no {path}");
    }

    /// Deletes at once, if there is anything to delete.
    pub async fn delete(&self, path: &str) {
        self.send(Method::DELETE, path, json!({"gracePeriodSeconds": 0})).await.unwrap();
    }

    pub async fn node(&self, name: &str) -> Value {
        self.get(&format!("{NODES}/{name}")).await
    }

    pub async fn patch_node(&self, name: &str, patch: Value) {
        self.patch(&format!("{NODES}/{name}"), patch).await;
    }

    pub async fn delete_node(&self, name: &str) {
        self.delete(&format!("{NODES}/{name}")).await;
    }

    /// All that a step may change on a node, without the taints by which a controller mirrors its state.
    pub async fn settings(&self, name: &str) -> Value {
        let node = self.node(name).await;
        assert!(!node.is_null(), "there is no node {name}");
        let mirrors = ["node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready"];
        let taints = items(&node["spec"]["taints"]).iter();
        let taints = taints.filter(|taint| !mirrors.contains(&text(&taint["key"])));
        json!({
            "labels": node["metadata"]["labels"],
            "annotations": node["metadata"]["annotations"],
            "taints": Vec::from_iter(taints),
            "cordoned": node["spec"]["unschedulable"] == true,
        })
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn path_of(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", text(&pod["metadata"]["namespace"]), name(pod))
}

pub fn node_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"])
}

pub fn boot_id(node: &Value) -> &str {
    text(&node["status"]["nodeInfo"]["bootID"])
}

pub fn is_terminating(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

/// Of a pod or a Node.
pub fn is_ready(object: &Value) -> bool {
    let mut conditions = items(&object["status"]["conditions"]).iter();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// The pod template of a controller whose pods are labelled `app`.
pub fn template(app: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": app}},
        "spec": {
            "containers": [{"name": "main", "image": "registry.example/main:1"}],
            "terminationGracePeriodSeconds": 5,
        },
    })
}

//! What the API server fills in where an object is silent.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::cluster::Kind;
use crate::json::Lookup;

/// Some defaults depend on the version under which the object is written.
pub(crate) fn fill_defaults(kind: Kind, api_version: &str, object: &mut Value) {
    let is_early = matches!(api_version, "extensions/v1beta1" | "apps/v1beta1");
    let labels = object["spec"]["template"]["metadata"]["labels"].clone();
    let version = object["spec"]["version"].clone();
    let mut default = |path: &[&str], value: Value| {
        if path.iter().fold(&*object, |at, step| &at[*step]).is_null() {
            object.put(path, value);
        }
    };
    if kind.is_workload() && is_early {
        default(&["spec", "selector"], json!({ "matchLabels": labels }));
    }
    if kind.is_workload() && !matches!(kind, Kind::DaemonSet | Kind::Job) {
        default(&["spec", "replicas"], json!(1));
    }
    match kind {
        Kind::ReplicationController => default(&["spec", "selector"], labels),
        Kind::Deployment => default(&["spec", "strategy", "type"], json!("RollingUpdate")),
        Kind::DaemonSet | Kind::StatefulSet => {
            let strategy = if is_early { "OnDelete" } else { "RollingUpdate" };
            default(&["spec", "updateStrategy", "type"], json!(strategy));
        }
        Kind::Service => default(&["spec", "type"], json!("ClusterIP")),
        Kind::Definition if api_version.ends_with("v1beta1") && version.is_string() => {
            let only = json!([{ "name": version, "served": true, "storage": true }]);
            default(&["spec", "versions"], only);
            default(&["spec", "scope"], json!("Namespaced"));
        }
        Kind::ValidatingWebhooks | Kind::MutatingWebhooks => {
            let policy = if api_version.ends_with("v1beta1") { "Ignore" } else { "Fail" };
            let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut);
            for webhook in webhooks.into_iter().flatten().filter(|it| it["failurePolicy"].is_null())
            {
                webhook.put(&["failurePolicy"], json!(policy));
            }
        }
        Kind::Secret => {
            default(&["type"], json!("Opaque"));
            for (key, value) in object["stringData"].clone().members() {
                // What is not text is left for validation to refuse.
                let encoded = value.as_str().map(|text| json!(BASE64_STANDARD.encode(text)));
                object.put(&["data", key], encoded.unwrap_or_else(|| value.clone()));
            }
            object.put(&["stringData"], Value::Null);
        }
        _ => {}
    }
}

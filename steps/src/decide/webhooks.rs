//! Admission webhooks that fail closed, and have one pod that a drain would move.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use replank_engine::Finding;
use replank_engine::Severity::{Blocker, Warning};
use serde_json::Value;

use super::budgets::selects;
use super::eviction;

pub(crate) const CHECK: &str = "webhooks";

/// The namespace and name of the Service behind a webhook that fails closed. The server fills in the default policy.
pub(crate) fn vital_service(webhook: &Value) -> Option<(&str, &str)> {
    let service = &webhook["clientConfig"]["service"];
    service["namespace"]
        .as_str()
        .zip(service["name"].as_str())
        .filter(|_| webhook["failurePolicy"] != "Ignore")
}

/// `pod` is the only one that serves the webhook, and `namespace_labels` are those of its namespace.
pub(crate) fn judge(
    webhook: &Value,
    pod: &Pod,
    namespace_labels: &BTreeMap<String, String>,
) -> Finding {
    let object = format!("webhook {}", webhook["name"].as_str().unwrap_or_default());
    let admits_itself = admits(webhook, pod, namespace_labels);
    let pod = eviction::name(pod);
    match admits_itself {
        true => Blocker.finding(
            CHECK,
            object,
            format!("it fails closed and must admit the successor of its only pod, {pod}, so once that is evicted no pod can start"),
            "add a replica, or leave its own namespace out of it",
        ),
        false => Warning.finding(
            CHECK,
            object,
            format!("it fails closed, so what it admits is rejected while its only pod, {pod}, moves"),
            "add a replica",
        ),
    }
}

/// Whether a new pod like this one has to pass the webhook.
pub(crate) fn admits(
    webhook: &Value,
    pod: &Pod,
    namespace_labels: &BTreeMap<String, String>,
) -> bool {
    let picks = |field: &str, labels| webhook[field].is_null() || selects(&webhook[field], labels);
    webhook["rules"].as_array().into_iter().flatten().any(covers_new_pods)
        && picks("namespaceSelector", namespace_labels)
        && picks("objectSelector", pod.labels())
}

fn covers_new_pods(rule: &Value) -> bool {
    let has = |field: &str, names: &[&str]| {
        rule[field].as_array().into_iter().flatten().any(|it| names.iter().any(|name| it == name))
    };
    has("apiGroups", &["", "*"])
        && has("resources", &["pods", "*", "*/*"])
        && has("operations", &["CREATE", "*"])
}

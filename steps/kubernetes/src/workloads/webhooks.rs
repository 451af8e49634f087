//! Admission webhooks that fail closed.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

pub(crate) const CHECK: &str = "webhooks";

/// The namespace and name of the Service behind a webhook that fails closed. The server fills in the default policy.
pub(crate) fn vital_service(webhook: &Value) -> Option<(&str, &str)> {
    let service = &webhook["clientConfig"]["service"];
    service["namespace"]
        .as_str()
        .zip(service["name"].as_str())
        .filter(|_| webhook["failurePolicy"] != "Ignore")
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

/// A selector that cannot be read is taken to pick them, so that nothing is overlooked.
fn selects(selector: &Value, labels: &BTreeMap<String, String>) -> bool {
    let selector = serde_json::from_value::<LabelSelector>(selector.clone()).ok();
    selector.and_then(|it| Selector::try_from(it).ok()).is_none_or(|it| it.matches(labels))
}

fn covers_new_pods(rule: &Value) -> bool {
    let has = |field: &str, names: &[&str]| {
        rule[field].as_array().into_iter().flatten().any(|it| names.iter().any(|name| it == name))
    };
    has("apiGroups", &["", "*"])
        && has("resources", &["pods", "*", "*/*"])
        && has("operations", &["CREATE", "*"])
}

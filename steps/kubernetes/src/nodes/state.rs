//! What a Node object says.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Node, Pod, Taint};
use kube::ResourceExt;
use replank_engine::Version;
use serde_json::{Value, json};

use super::marks::Mark;
use crate::versions::release;

const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

fn has_condition(node: &Node, name: &str) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == name && condition.status == "True")
}

/// This can be minutes stale: only a Lease that advances shows a live kubelet.
pub fn is_ready(node: &Node) -> bool {
    has_condition(node, "Ready")
}

/// Why it could take no pods even without a cordon, as words that follow its name.
pub fn obstacle_to_pods(node: &Node) -> Option<&'static str> {
    if !is_ready(node) {
        Some("is not Ready")
    } else if is_uninitialized(node) {
        Some("has the taint `uninitialized`, which a cloud controller has yet to lift")
    } else if has_condition(node, "NetworkUnavailable") {
        Some(
            "has the condition NetworkUnavailable, which its route or network plugin has yet to clear",
        )
    } else {
        None
    }
}

/// Whether this Ready control-plane node runs a cloud controller while another has none yet, given the control plane's `pods`.
///
/// What initialises its Node is then an addon that only the new control-plane nodes have. The addon manager acts beside the
/// leading controller manager alone, so it may not start before the last control-plane node is rebuilt.
pub(crate) fn awaits_other_members(node: &Node, pods: &[Pod]) -> bool {
    let hosts = |component: &str| -> BTreeSet<String> {
        let is_it = |pod: &&Pod| pod.labels().get("component").is_some_and(|it| it == component);
        pods.iter().filter(is_it).filter_map(|pod| pod.spec.as_ref()?.node_name.clone()).collect()
    };
    let external = hosts("cloud-controller-manager");
    is_ready(node)
        && is_uninitialized(node)
        && external.contains(&node.name_any())
        && !hosts("kube-apiserver").is_subset(&external)
}

pub(crate) fn is_uninitialized(node: &Node) -> bool {
    taints(node).iter().any(|taint| taint.key == UNINITIALIZED)
}

pub(crate) fn is_serving(node: &Node) -> bool {
    obstacle_to_pods(node).is_none()
}

/// Whether a drain of replank's has left it cordoned.
pub(crate) fn is_drained(node: &Node) -> bool {
    Mark::Cordoned.is_on(node) && is_cordoned(node)
}

/// By its labels, under any of the names that the role has had.
pub fn is_control_plane(node: &Node) -> bool {
    let labels = node.labels();
    ["master", "control-plane"]
        .iter()
        .any(|role| labels.contains_key(&format!("node-role.kubernetes.io/{role}")))
        || labels.get("kubernetes.azure.com/role").is_some_and(|role| role == "master")
}

/// By its label.
pub fn is_windows(node: &Node) -> bool {
    node.labels().get("kubernetes.io/os").is_some_and(|system| system == "windows")
}

/// Whoever has cordoned it.
pub fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().and_then(|spec| spec.unschedulable) == Some(true)
}

/// The release that its kubelet reports.
pub fn kubelet_version(node: &Node) -> Option<Version> {
    release(&node.status.as_ref()?.node_info.as_ref()?.kubelet_version)
}

/// It changes with each boot.
pub fn boot_id(node: &Node) -> Option<&str> {
    Some(node.status.as_ref()?.node_info.as_ref()?.boot_id.as_str()).filter(|id| !id.is_empty())
}

pub(crate) fn taints(node: &Node) -> &[Taint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

/// The merge patch from one to the other, if they differ. A patch replaces the list of taints
/// whole, so it names the version that it was made from.
pub(crate) fn patch(before: &Node, after: &Node) -> Option<Value> {
    let changes = |before: &BTreeMap<String, String>, after: &BTreeMap<String, String>| -> Value {
        let changed =
            before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key));
        Value::Object(changed.map(|key| (key.clone(), json!(after.get(key)))).collect())
    };
    let mut patch = json!({
        "metadata": {
            "resourceVersion": before.resource_version(),
            "labels": changes(before.labels(), after.labels()),
            "annotations": changes(before.annotations(), after.annotations()),
        },
        "spec": {},
    });
    let nothing =
        patch["metadata"]["labels"] == json!({}) && patch["metadata"]["annotations"] == json!({});
    if taints(before) != taints(after) {
        patch["spec"]["taints"] = json!(taints(after));
    }
    if is_cordoned(before) != is_cordoned(after) {
        patch["spec"]["unschedulable"] = json!(is_cordoned(after).then_some(true));
    }
    (!nothing || patch["spec"] != json!({})).then_some(patch)
}

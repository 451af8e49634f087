//! What a pod and a node say of each other, whatever else runs there.

use serde_json::Value;

use crate::cluster::store::Selector;
use crate::json::Lookup;

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Whether a pod, or a pod template, may be put on the node.
pub(crate) fn fits(pod: &Value, node: &Value) -> bool {
    selects(pod, node) && !is_kept_off(pod, node)
}

pub(super) fn is_kept_off(pod: &Value, node: &Value) -> bool {
    untolerated(pod, node).any(|taint| taint["effect"] != "PreferNoSchedule")
}

pub(super) fn selects(pod: &Value, node: &Value) -> bool {
    Selector::from_labels(&pod["spec"]["nodeSelector"]).matches(node)
        && is_picked(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED], node)
}

/// Whether the node meets one of the `nodeSelectorTerms`, if there are any.
pub(crate) fn is_picked(selector: &Value, node: &Value) -> bool {
    let terms = selector["nodeSelectorTerms"].items();
    terms.is_empty() || terms.iter().any(|term| meets(node, term))
}

pub(super) fn preferences(pod: &Value) -> &[Value] {
    pod["spec"]["affinity"]["nodeAffinity"][PREFERRED].items()
}

/// The sum of the weights of the pod's preferences that the node meets.
pub(super) fn preference(pod: &Value, node: &Value) -> u64 {
    let met = preferences(pod).iter().filter(|it| meets(node, &it["preference"]));
    met.filter_map(|it| it["weight"].as_u64()).fold(0, u64::saturating_add)
}

fn meets(node: &Value, term: &Value) -> bool {
    let metadata = &node["metadata"];
    let mut labels = term["matchExpressions"].items().iter();
    labels.all(|it| holds(it, metadata["labels"][it["key"].text()].as_str()))
        && term["matchFields"].items().iter().all(|it| holds(it, metadata["name"].as_str()))
}

fn holds(expression: &Value, value: Option<&str>) -> bool {
    let is_listed =
        || value.is_some_and(|value| expression["values"].items().iter().any(|it| it == value));
    let number = |text: Option<&str>| text?.parse::<i64>().ok();
    let numbers = || number(value).zip(number(expression["values"][0].as_str()));
    match expression["operator"].text() {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        _ => numbers().is_some_and(|(own, bound)| own < bound),
    }
}

pub(super) fn untolerated<'a>(pod: &'a Value, node: &'a Value) -> impl Iterator<Item = &'a Value> {
    node["spec"]["taints"].items().iter().filter(|taint| toleration_of(pod, taint).is_none())
}

/// The first of the pod's tolerations that covers the taint.
pub(crate) fn toleration_of<'a>(pod: &'a Value, taint: &Value) -> Option<&'a Value> {
    pod["spec"]["tolerations"].items().iter().find(|toleration| {
        let covers = |field: &str| toleration[field].filled().is_none_or(|it| taint[field] == it);
        covers("key")
            && covers("effect")
            && (toleration["operator"] == "Exists"
                || toleration["value"].text() == taint["value"].text())
    })
}

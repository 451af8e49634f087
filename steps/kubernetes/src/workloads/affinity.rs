//! Which nodes a pod's or a volume's node affinity picks.

use k8s_openapi::api::core::v1::{Node, NodeSelector, NodeSelectorRequirement};
use kube::ResourceExt;

/// A term without requirements picks nothing.
pub(crate) fn picks(selector: &NodeSelector, node: &Node) -> bool {
    selector.node_selector_terms.iter().any(|term| {
        let by_label =
            term.match_expressions.iter().flatten().map(|it| (it, node.labels().get(&it.key)));
        let by_name =
            term.match_fields.iter().flatten().map(|it| (it, node.metadata.name.as_ref()));
        let mut all = by_label.chain(by_name).peekable();
        all.peek().is_some() && all.all(|(requirement, value)| meets(requirement, value))
    })
}

/// Whether it picks this node by its name, under whatever key, and no other.
pub(crate) fn is_tied_to(selector: &NodeSelector, node: &Node) -> bool {
    let names = [node.metadata.name.as_ref(), node.labels().get("kubernetes.io/hostname")];
    selector.node_selector_terms.iter().all(|term| {
        let mut all = term.match_expressions.iter().chain(&term.match_fields).flatten();
        all.any(|it| {
            it.operator == "In"
                && matches!(it.values.as_deref(), Some([only]) if names.contains(&Some(only)))
        })
    }) && !selector.node_selector_terms.is_empty()
}

fn meets(requirement: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = requirement.values.as_deref().unwrap_or_default();
    let numbers = || Some((value?.parse::<i64>().ok()?, values.first()?.parse::<i64>().ok()?));
    match requirement.operator.as_str() {
        "In" => value.is_some_and(|it| values.contains(it)),
        "NotIn" => value.is_none_or(|it| !values.contains(it)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        _ => false,
    }
}

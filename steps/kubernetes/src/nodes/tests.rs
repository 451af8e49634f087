//! Taking a node out of service: its marks, and what its successor inherits.

use k8s_openapi::api::core::v1::Node;
use serde_json::json;

use super::own_properties::OwnProperties;

#[test]
fn an_operators_false_exclusion_gives_way_and_comes_back() {
    use super::marks::{EXCLUDED_LABEL, Mark};
    for (own, during) in [("false", "true"), ("", "")] {
        let before: Node =
            serde_json::from_value(json!({"metadata": {"labels": {EXCLUDED_LABEL: own}}})).unwrap();
        let mut node = before.clone();
        Mark::OutOfLoadBalancers.put(&mut node);
        assert_eq!(json!(node)["metadata"]["labels"][EXCLUDED_LABEL], during);
        Mark::OutOfLoadBalancers.remove(&mut node);
        assert_eq!(super::state::patch(&before, &node), None);
    }
}

#[test]
fn a_successor_inherits_an_operators_role_but_no_address_of_the_old_node() {
    let old = json!({"metadata": {
        "labels": {"node-role.kubernetes.io/gpu": "", "node-role.kubernetes.io/agent": "", "topology.kubernetes.io/zone": "1", "team": "old"},
        "annotations": {"projectcalico.org/IPv4Address": "10.0.0.4/16", "replank/cordoned": "true"}},
        "spec": {"unschedulable": true, "taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}});
    let mut new: Node =
        serde_json::from_value(json!({"metadata": {"labels": {"team": "new"}}})).unwrap();
    OwnProperties::of(&serde_json::from_value(old).unwrap(), &["node-role.kubernetes.io/agent"])
        .give_to(&mut new);
    assert_eq!(
        json!(new.metadata),
        json!({"labels": {"node-role.kubernetes.io/gpu": "", "team": "new"}})
    );
    assert_eq!(json!(new.spec), json!({"taints": []}));
}

//! Taking a node out of service: its pods, its marks, and what its successor inherits.

use k8s_openapi::api::core::v1::{Node, Pod};
use serde_json::json;

use crate::decide::budgets::inspect_budgets;
use crate::decide::eviction::{Consent, Verdict, judge};
use crate::decide::node::OwnProperties;

#[test]
fn pods_are_judged_by_kubectls_rules() {
    let judged = |owner: &str, phase: &str, empty_dir: bool, owner_is_gone: bool| {
        let owners = owner.rsplit_once('/').map(|(api, kind)| json!([{"apiVersion": api, "kind": kind, "name": "o", "uid": "u", "controller": true}]));
        let volume = if empty_dir {
            json!({"name": "v", "emptyDir": {}})
        } else {
            json!({"name": "v", "hostPath": {"path": "/"}})
        };
        let pod = json!({"metadata": {"ownerReferences": owners}, "spec": {"containers": [], "volumes": [volume]}, "status": {"phase": phase}});
        judge(&serde_json::from_value::<Pod>(pod).unwrap(), owner_is_gone, Consent::default())
    };
    assert_eq!(judged("apps/v1/ReplicaSet", "Running", false, false), Verdict::Evict);
    assert_eq!(judged("apps/v1/ReplicaSet", "Running", true, false), Verdict::LocalData);
    assert_eq!(judged("extensions/v1beta1/DaemonSet", "Running", true, false), Verdict::Stays);
    assert_eq!(
        judged("apps.kruise.io/v1alpha1/DaemonSet", "Running", false, false),
        Verdict::Evict
    );
    assert_eq!(judged("apps/v1/DaemonSet", "Running", false, true), Verdict::Unmanaged);
    assert_eq!(judged("", "Running", false, false), Verdict::Unmanaged);
    assert_eq!(judged("", "Succeeded", true, false), Verdict::Evict);
}

#[test]
fn a_budget_counts_by_its_present_status_and_its_policy_for_unready_pods() {
    let findings = |ready: &str, policy: &str, observed: u64, desired: u64| {
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]});
        let pod = json!({"metadata": {"name": "p", "namespace": "n"}, "status": status});
        let budget = json!({
            "metadata": {"name": "b", "namespace": "n", "generation": 2},
            "spec": {"selector": {}, "unhealthyPodEvictionPolicy": policy},
            "status": {"observedGeneration": observed, "expectedPods": 2, "currentHealthy": 2, "desiredHealthy": desired},
        });
        let found = inspect_budgets(&[budget], true, &[&serde_json::from_value(pod).unwrap()]);
        String::from_iter(found.into_iter().map(|it| it.problem))
    };
    assert_eq!(findings("True", "IfHealthyBudget", 2, 1), "");
    assert!(findings("True", "IfHealthyBudget", 1, 1).contains("about an earlier spec"));
    assert_eq!(findings("False", "AlwaysAllow", 2, 2), "");
    for (ready, policy) in [("True", "AlwaysAllow"), ("False", "IfHealthyBudget"), ("False", "New")]
    {
        assert!(findings(ready, policy, 2, 2).contains("can never"), "{ready} {policy}");
    }
}

#[test]
fn an_operators_false_exclusion_gives_way_and_comes_back() {
    use crate::decide::marks::{EXCLUDED_LABEL, Mark};
    for (own, during) in [("false", "true"), ("", "")] {
        let before: Node =
            serde_json::from_value(json!({"metadata": {"labels": {EXCLUDED_LABEL: own}}})).unwrap();
        let mut node = before.clone();
        Mark::OutOfLoadBalancers.put(&mut node);
        assert_eq!(json!(node)["metadata"]["labels"][EXCLUDED_LABEL], during);
        Mark::OutOfLoadBalancers.remove(&mut node);
        assert_eq!(crate::decide::node::patch(&before, &node), None);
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
    OwnProperties::of(&serde_json::from_value(old).unwrap()).give_to(&mut new);
    assert_eq!(
        json!(new.metadata),
        json!({"labels": {"node-role.kubernetes.io/gpu": "", "team": "new"}})
    );
    assert_eq!(json!(new.spec), json!({"taints": []}));
}

//! Reading any kind.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared: objects_are_read_by_any_name_of_their_kind, a_missing_pod_has_no_log, a_service_without_pods_has_no_page);

async fn objects_are_read_by_any_name_of_their_kind(cluster: &impl Cluster) {
    for kind in ["Node", "nodes", "no"] {
        let node =
            &twice(cluster, "kube/get", json!({"kind": kind, "name": AGENTS[0]})).await["object"];
        assert_eq!((name(node), &node["kind"]), (AGENTS[0], &json!("Node")));
    }
    for absent in ["absent", "..", "a/b"] {
        let outcome = once(cluster, "kube/get", json!({"kind": "cm", "name": absent})).await;
        assert!(
            outcome.status == Status::Failed || succeeded(&outcome)["object"].is_null(),
            "{absent}"
        );
    }
    assert_eq!(
        twice(cluster, "kube/get", json!({"kind": "cm", "name": "absent"})).await["object"],
        Value::Null
    );

    let budget = json!({"metadata": {"name": "any"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "none"}}}});
    cluster.api().create(BUDGETS, budget).await;
    for kind in ["pdb", "PodDisruptionBudget", "poddisruptionbudgets.policy"] {
        let found =
            succeeded(&once(cluster, "kube/get", json!({"kind": kind, "name": "any"})).await);
        assert_eq!(found["object"]["apiVersion"], "policy/v1", "{kind}");
    }
    ended(
        &once(cluster, "kube/list", json!({"kind": "Leese"})).await,
        Status::Failed,
        &["no kind `Leese`", "`Lease`?"],
    );

    cluster.api().patch_node(AGENTS[1], json!({"metadata": {"labels": {"chosen": "yes"}}})).await;
    let by_name = format!("metadata.name={}", AGENTS[1]);
    for with in [
        json!({"kind": "Node", "labels": "chosen in (yes)"}),
        json!({"kind": "Node", "fields": by_name}),
    ] {
        let list = twice(cluster, "kube/list", with).await;
        assert_eq!(Vec::from_iter(items(&list["items"]).iter().map(name)), [AGENTS[1]]);
    }
}

async fn a_missing_pod_has_no_log(cluster: &impl Cluster) {
    ended(
        &once(cluster, "kube/logs", json!({"pod": "absent"})).await,
        Status::Failed,
        &["404", "/pods/absent/log"],
    );
}

async fn a_service_without_pods_has_no_page(cluster: &impl Cluster) {
    let (api, root) = (cluster.api(), "/api/v1/namespaces/default");
    let metadata = json!({"name": "empty"});
    let spec = json!({"selector": {"app": "none"}, "ports": [{"port": 80}]});
    api.create(&format!("{root}/services"), json!({"metadata": metadata, "spec": spec})).await;
    if api.get(&format!("{root}/endpoints/empty")).await.is_null() {
        api.create(&format!("{root}/endpoints"), json!({"metadata": metadata})).await;
    }
    for (with, words) in [
        (json!({"name": "empty", "path": "/a b?c=d"}), &["503", "no endpoints available"][..]),
        (json!({"name": "absent"}), &["404", "\"absent\" not found"]),
        (json!({"name": "empty", "path": "../../../secrets"}), &["not a path within the Service"]),
    ] {
        ended(&once(cluster, "kube/proxy", with).await, Status::Failed, words);
    }
}

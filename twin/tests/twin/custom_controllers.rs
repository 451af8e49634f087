//! The twin's operator, which stands in for the custom controllers of loaded pods.

use serde_json::{Value, json};

use crate::objects::*;
use crate::operator::*;

const BUDGET: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/orders";

fn owned(object: Value) -> Value {
    let owner = json!({ "apiVersion": "bases.example/v1", "kind": "Base", "name": "orders", "uid": "1", "controller": true });
    with(object, json!({ "metadata": { "ownerReferences": [owner] } }))
}

fn instance(name: &str, node: &str, role: &str) -> Value {
    let labels = json!({ "app": "orders", "role": role, "bases.example/role": role });
    with(owned(pod(name, json!({ "nodeName": node }))), json!({ "metadata": { "labels": labels } }))
}

fn primarys_budget() -> Value {
    let labels = json!({ "spec": { "selector": { "matchLabels": { "role": "primary" } } } });
    owned(with(budget("orders", json!({ "minAvailable": 1 })), labels))
}

#[tokio::test(start_paused = true)]
async fn a_cordon_moves_the_primarys_role_to_a_ready_replica() {
    let operator = cluster([
        instance("one", WEB_0, "primary"),
        instance("two", WEB_1, "replica"),
        primarys_budget(),
    ]);
    let first = &operator.pods_of("orders").await[0];
    operator.cordon(WEB_0).await;
    assert_eq!(operator.evict(first).await.status, 429);
    sleep(30).await;
    let second = &operator.pods_of("orders").await[1];
    assert_eq!(second["metadata"]["labels"]["bases.example/role"], "primary");
    assert_eq!(
        [operator.evict(first).await.status, operator.evict(second).await.status],
        [201, 429]
    );
    sleep(75).await;
    let again = operator.read(&pod_path(first)).await;
    assert_eq!(
        (node_of(&again), readiness(&again), operator.twin.outages()),
        (WEB_1, "True", vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn a_lone_pods_budget_is_lifted_until_the_pod_has_moved() {
    let operator = cluster([instance("one", WEB_0, "primary"), primarys_budget()]);
    operator.cordon(WEB_0).await;
    sleep(30).await;
    assert_eq!(operator.evict(&operator.only_pod("orders").await).await.status, 201);
    sleep(75).await;
    assert_eq!(operator.evict(&operator.only_pod("orders").await).await.status, 429);
    let outage = &operator.twin.outages()[0];
    assert_eq!(
        (outage.workload.to_string(), outage.length.as_secs(), outage.by_drain),
        ("Base default/orders".into(), 75, true)
    );
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_is_only_named_after_the_pod_and_its_owner_is_lifted_and_a_users_is_not() {
    for (name, pod, status) in
        [("orders", "orders", 201), ("orders", "one", 429), ("mine", "orders", 429)]
    {
        let manager =
            with(instance(pod, WEB_0, "primary"), json!({ "spec": { "restartPolicy": "Never" } }));
        let named = json!({ "metadata": { "name": name } });
        let operator =
            cluster([manager, with(budget("orders", json!({ "minAvailable": 1 })), named)]);
        operator.cordon(WEB_0).await;
        sleep(30).await;
        assert_eq!(operator.evict(&operator.only_pod("orders").await).await.status, status);
        sleep(600).await;
        assert_eq!(operator.pods_of("orders").await.len(), usize::from(status == 429));
        let budget = operator.read(&BUDGET.replace("orders", name)).await;
        assert_eq!((budget["code"] == 404, operator.twin.outages()), (status == 201, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn no_pod_is_made_if_someone_else_was_quicker_or_the_operator_is_idle() {
    let idle = annotated(instance("one", WEB_0, "primary"), "twin.replank/operator", "idle");
    for (first, successor) in [(instance("one", WEB_0, "primary"), Some("other")), (idle, None)] {
        let operator = cluster([first]);
        operator.evict(&operator.only_pod("orders").await).await;
        sleep(40).await;
        if let Some(name) = successor {
            operator
                .kube("POST", "/api/v1/namespaces/default/pods", instance(name, WEB_1, "primary"))
                .await;
        }
        sleep(600).await;
        let pods = operator.pods_of("orders").await;
        assert_eq!(
            Vec::from_iter(pods.iter().map(|it| text(&it["metadata"]["name"]))),
            Vec::from_iter(successor)
        );
    }
}

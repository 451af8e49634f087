//! Pods that leave their ReplicaSet, and come back to it.

use serde_json::{Value, json};

use crate::objects::*;
use crate::operator::*;

const HASH: &str = "pod-template-hash";

async fn set_hash(operator: &Operator, pod: &Value, hash: &Value) {
    operator.patch_pod(pod, json!({ "metadata": { "labels": { HASH: hash } } })).await;
}

#[tokio::test(start_paused = true)]
async fn a_pod_without_its_hash_is_released_and_replaced_and_still_serves() {
    let spec = json!({ "selector": { "app": "shop" }, "ports": [{ "port": 80 }] });
    let operator = cluster([deployment("shop", 1), object("v1", "Service", "shop", spec)]);
    let pod = operator.only_pod("shop").await;
    let name = format!("shop-{}", text(&pod["metadata"]["labels"][HASH]));
    let set = operator.read(&format!("/apis/apps/v1/namespaces/default/replicasets/{name}")).await;
    assert_eq!(pod["metadata"]["ownerReferences"][0]["uid"], set["metadata"]["uid"]);
    assert_ne!(set["metadata"]["ownerReferences"][0]["uid"], set["metadata"]["uid"]);
    assert_eq!([&set["spec"]["replicas"], &set["status"]["readyReplicas"]], [1, 1]);

    set_hash(&operator, &pod, &NONE).await;
    assert_eq!(operator.read(&pod_path(&pod)).await["metadata"]["ownerReferences"], NONE);
    sleep(15).await;
    let endpoints = operator.read("/api/v1/namespaces/default/endpoints/shop").await;
    assert_eq!(items(&endpoints["subsets"][0]["addresses"]).len(), 2);
    assert_eq!(operator.evict(&pod).await.status, 201);
    assert_eq!((operator.twin.outages(), operator.twin.harm()), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_orphan_with_its_hash_back_is_adopted_and_the_later_pod_goes() {
    for wait in [0, 60] {
        let operator = cluster([deployment("shop", 1)]);
        let pod = operator.only_pod("shop").await;
        set_hash(&operator, &pod, &NONE).await;
        sleep(wait).await;
        set_hash(&operator, &pod, &pod["metadata"]["labels"][HASH]).await;
        let left = operator.only_pod("shop").await;
        for part in ["uid", "ownerReferences"] {
            assert_eq!(left["metadata"][part], pod["metadata"][part]);
        }
        assert_eq!((operator.twin.outages(), operator.twin.harm()), (vec![], vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn before_1_22_an_orphan_stops_a_budget_that_needs_the_scale() {
    for (version, spec, status) in [
        ("1.21.14", json!({ "minAvailable": "50%" }), 429),
        ("1.21.14", json!({ "minAvailable": 1 }), 201),
        ("1.22.17", json!({ "minAvailable": "50%" }), 201),
    ] {
        let operator = cluster_at(version, [deployment("shop", 1), budget("shop", spec)]);
        let pod = operator.only_pod("shop").await;
        set_hash(&operator, &pod, &NONE).await;
        sleep(15).await;
        let eviction = json!({ "metadata": { "name": pod["metadata"]["name"] } });
        let answer = operator.kube("POST", &format!("{}/eviction", pod_path(&pod)), eviction).await;
        assert_eq!(answer.status, status, "{version}");
    }
}

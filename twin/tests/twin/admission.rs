//! New pods and evictions that the API server refuses.

use std::time::Duration;

use replank_twin::Fault;
use serde_json::json;

use crate::objects::*;
use crate::operator::*;

const SHOP: &str = "/apis/apps/v1/namespaces/default/deployments/shop";
const QUOTA: &str = "/api/v1/namespaces/default/resourcequotas/few";
const GROUP: &str = "admissionregistration.k8s.io/v1";

#[tokio::test(start_paused = true)]
async fn a_quota_refuses_a_pod_until_it_has_room() {
    let quota = object("v1", "ResourceQuota", "few", json!({ "hard": { "pods": "1" } }));
    let operator = cluster([quota, deployment("shop", 1)]);
    assert_eq!(
        operator.read(QUOTA).await["status"],
        json!({ "hard": { "pods": "1" }, "used": { "pods": "1" } })
    );
    assert_eq!(
        operator
            .kube("POST", "/api/v1/namespaces/default/pods", pod("more", json!({})))
            .await
            .status,
        403
    );
    operator.kube("PATCH", SHOP, json!({ "spec": { "replicas": 2 } })).await;
    sleep(10).await;
    let refused = operator.read(SHOP).await;
    let message = text(&condition(&refused, "ReplicaFailure")["message"]);
    assert!(
        message.ends_with("exceeded quota: few, requested: pods=1, used: pods=1, limited: pods=1")
    );
    operator.kube("PATCH", QUOTA, json!({ "spec": { "hard": { "pods": "2" } } })).await;
    sleep(10).await;
    assert_eq!(operator.pods_of("shop").await.len(), 2);
    assert_eq!(*condition(&operator.read(SHOP).await, "ReplicaFailure"), NONE);
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_fails_closed_refuses_the_successor_of_its_only_pod() {
    for (policy, pods) in [("Fail", 0), ("Ignore", 1)] {
        let webhooks = json!([{
            "name": "check.acme.example", "failurePolicy": policy,
            "clientConfig": { "service": { "namespace": "default", "name": "hook" } },
            "rules": [{ "apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"] }],
        }]);
        let operator = cluster([
            with(
                object(GROUP, "ValidatingWebhookConfiguration", "check", NONE),
                json!({ "webhooks": webhooks }),
            ),
            object(
                "v1",
                "Service",
                "hook",
                json!({ "selector": { "app": "hook" }, "ports": [{ "port": 443 }] }),
            ),
            deployment("hook", 1),
        ]);
        operator.evict(&operator.only_pod("hook").await).await;
        sleep(600).await;
        assert_eq!(operator.pods_of("hook").await.len(), pods);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_denies_evictions_for_a_while_from_the_first() {
    let operator = cluster([deployment("shop", 1)]);
    operator
        .twin
        .inject(Fault::EvictionsDenied { pod: "shop".into(), duration: Duration::from_secs(20) });
    let pod = operator.only_pod("shop").await;
    for (pause, status) in [(600, 403), (19, 403), (1, 201)] {
        sleep(pause).await;
        assert_eq!(operator.evict(&pod).await.status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_denies_evictions_while_it_is_bound() {
    let rules =
        json!([{ "apiGroups": [""], "operations": ["CREATE"], "resources": ["pods/eviction"] }]);
    let policy = json!({ "matchConstraints": { "resourceRules": rules }, "validations": [{ "expression": "false" }] });
    let binding = json!({ "policyName": "never", "validationActions": ["Deny"] });
    let operator = cluster([
        object(GROUP, "ValidatingAdmissionPolicy", "never", policy),
        object(GROUP, "ValidatingAdmissionPolicyBinding", "now", binding),
        deployment("shop", 1),
    ]);
    let pod = operator.only_pod("shop").await;
    assert_eq!(operator.evict(&pod).await.refusal(), (422, "Invalid"));
    operator
        .kube("DELETE", &format!("/apis/{GROUP}/validatingadmissionpolicybindings/now"), NONE)
        .await;
    assert_eq!(operator.evict(&pod).await.status, 201);
}

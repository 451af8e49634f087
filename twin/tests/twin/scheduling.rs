//! Where the scheduler puts pods, and what it says when it cannot.

use replank_twin::Fault;
use serde_json::json;

use crate::objects::*;
use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn a_pod_that_tolerates_the_cordon_or_names_its_node_comes_back() {
    for spec in [clinging_to(WEB_1), json!({ "nodeName": WEB_1 })] {
        let operator = cluster([workload("Deployment", "net", 1, spec)]);
        operator.cordon(WEB_1).await;
        operator.evict(&operator.only_pod("net").await).await;
        assert_eq!(node_of(&operator.only_pod("net").await), WEB_1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_names_a_dead_node_is_made_again_only_now_and_then() {
    let operator = cluster([workload("Deployment", "net", 1, json!({ "nodeName": WEB_1 }))]);
    operator.twin.inject(Fault::PowerOff { vm: WEB_1.into() });
    sleep(700).await;
    assert_eq!(operator.pods_of("net").await.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_host_port_is_taken_until_its_pod_is_gone() {
    let containers = json!([{ "name": "main", "image": "a:1", "ports": [{ "containerPort": 80, "hostPort": 80 }] }]);
    let operator =
        cluster([workload("Deployment", "edge", 2, json!({ "containers": containers }))]);
    operator.evict(&operator.pods_of("edge").await[0]).await;
    assert_eq!(
        operator.why_pending("edge").await,
        "0/3 nodes are available: 1 node(s) had untolerated taint {node-role.kubernetes.io/master: true}, \
         2 node(s) didn't have free ports for the requested pod ports."
    );
    sleep(45).await;
    assert_eq!(Vec::from_iter(operator.pods_of("edge").await.iter().map(readiness)), ["True"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_cordoned_node_still_counts_in_a_hard_topology_spread() {
    for (policy, is_placed) in [("Ignore", false), ("Honor", true)] {
        let spread = json!([{
            "maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": policy,
            "labelSelector": { "matchLabels": { "app": "shop" } },
        }]);
        let spec =
            json!({ "topologySpreadConstraints": spread, "nodeSelector": { "agentpool": "web" } });
        let operator = cluster([workload("Deployment", "shop", 2, spec)]);
        operator.drain(WEB_0).await;
        if is_placed {
            assert_eq!(
                Vec::from_iter(operator.pods_of("shop").await.iter().map(node_of)),
                [WEB_1; 2]
            );
        } else {
            assert!(
                operator
                    .why_pending("shop")
                    .await
                    .contains("1 node(s) didn't match pod topology spread")
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_pods_anti_affinity_keeps_a_pod_off_until_that_pod_is_gone() {
    let term = json!({ "topologyKey": "agentpool", "labelSelector": { "matchLabels": { "app": "shop" } } });
    let repels =
        json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term] } });
    let operator = cluster([
        pod("alone", json!({ "nodeName": WEB_0, "affinity": repels })),
        deployment("shop", 1),
    ]);
    operator.cordon(WEB_0).await;
    assert!(operator.why_pending("shop").await.contains("existing pods anti-affinity"));
    operator.evict(&operator.only_pod("alone").await).await;
    sleep(30).await;
    assert_eq!(node_of(&operator.only_pod("shop").await), WEB_1);
}

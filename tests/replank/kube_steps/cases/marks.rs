//! Cordons, and the marks that replank puts on a node for a while.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared:
    a_cordon_stays_until_uncordon,
    cordon_and_uncordon_refuse_a_missing_node,
    unmark_lifts_only_the_marks_that_it_names,
    unmark_leaves_an_operators_own,
    nodes_are_outdated_until_the_block_ends,
    a_node_is_out_of_load_balancers_until_the_block_ends,
    an_operators_exclusion_outlasts_the_block,
);

const NODE: &str = AGENTS[0];
const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const ALL: [&str; 4] = ["cordoned", "outdated", "out_of_load_balancers", "no_scale_down"];

fn own_taint() -> Value {
    json!({"key": "shop.example/dedicated", "value": "reports", "effect": "NoSchedule"})
}

async fn a_cordon_stays_until_uncordon(cluster: &impl Cluster) {
    let api = cluster.api();
    let open = api.settings(NODE).await;
    let mut cordoned = open.clone();
    cordoned["cordoned"] = json!(true);

    twice(cluster, "kube/cordon", json!({"node": NODE})).await;
    assert_eq!(api.settings(NODE).await, cordoned);
    twice(cluster, "kube/uncordon", json!({"node": NODE})).await;
    assert_eq!(api.settings(NODE).await, open);

    // A drain's cordon becomes one that only `kube/uncordon` lifts.
    succeeded(&once(cluster, "kube/drain", json!({"node": NODE})).await);
    twice(cluster, "kube/cordon", json!({"node": NODE})).await;
    twice(cluster, "kube/unmark", json!({"node": NODE, "marks": ALL})).await;
    assert_eq!(api.settings(NODE).await, cordoned);
}

async fn cordon_and_uncordon_refuse_a_missing_node(cluster: &impl Cluster) {
    for step in ["kube/cordon", "kube/uncordon"] {
        for node in ["nobody", "No Such Name"] {
            let outcome = once(cluster, step, json!({"node": node})).await;
            ended(&outcome, Status::Refused, &[&format!("there is no node `{node}`")]);
        }
    }
}

async fn unmark_lifts_only_the_marks_that_it_names(cluster: &impl Cluster) {
    let (api, other) = (cluster.api(), AGENTS[1]);
    let before = [api.settings(NODE).await, api.settings(other).await];
    let workflow = twice_then_gate("kube/mark-outdated", &json!({"nodes": [NODE, other]}));
    Operator::new(cluster, "ada").run_to_gate(&workflow).await.crash().await;
    let outdated = api.settings(NODE).await;
    assert_ne!(outdated, before[0]);
    for node in [NODE, other] {
        succeeded(&once(cluster, "kube/drain", json!({"node": node})).await);
    }

    twice(cluster, "kube/unmark", json!({"node": NODE, "marks": ["cordoned"]})).await;
    assert_eq!(api.settings(NODE).await, outdated);
    assert_eq!(api.settings(other).await["cordoned"], true);

    twice(cluster, "kube/unmark", json!({"marks": ALL})).await;
    assert_eq!([api.settings(NODE).await, api.settings(other).await], before);
    twice(cluster, "kube/unmark", json!({"node": "nobody", "marks": ALL})).await;
}

async fn unmark_leaves_an_operators_own(cluster: &impl Cluster) {
    let api = cluster.api();
    let metadata = json!({
        "labels": {EXCLUDED: "true"},
        "annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
    });
    let spec = json!({"unschedulable": true, "taints": [own_taint()]});
    api.patch_node(NODE, json!({"metadata": metadata, "spec": spec})).await;
    let before = api.settings(NODE).await;

    succeeded(&once(cluster, "kube/drain", json!({"node": NODE})).await);
    twice(cluster, "kube/unmark", json!({"marks": ALL})).await;

    assert_eq!(api.settings(NODE).await, before);
}

async fn nodes_are_outdated_until_the_block_ends(cluster: &impl Cluster) {
    let (api, other) = (cluster.api(), AGENTS[1]);
    api.patch_node(NODE, json!({"spec": {"taints": [own_taint()]}})).await;
    let (before, bystander) = (api.settings(NODE).await, api.settings(other).await);
    let workflow = twice_then_gate("kube/mark-outdated", &json!({"nodes": [NODE, "nobody"]}));

    let run = Operator::new(cluster, "ada").run_to_gate(&workflow).await;
    let outdated = json!({"key": "replank/outdated", "effect": "PreferNoSchedule"});
    assert_eq!(api.settings(NODE).await["taints"], json!([own_taint(), outdated]));
    assert_eq!(api.settings(other).await, bystander);

    succeeded(&run.go_on().await);
    assert_eq!(api.settings(NODE).await, before);
}

async fn a_node_is_out_of_load_balancers_until_the_block_ends(cluster: &impl Cluster) {
    let (api, step) = (cluster.api(), "kube/exclude-from-load-balancers");
    let before = api.settings(NODE).await;
    let workflow = twice_then_gate(step, &json!({"node": NODE}));

    for fails in [false, true] {
        let run = Operator::new(cluster, "ada").run_to_gate(&workflow).await;
        assert_eq!(api.settings(NODE).await["labels"][EXCLUDED], "true");
        match fails {
            false => drop(succeeded(&run.go_on().await)),
            true => ended(&run.fail().await, Status::Failed, &["the gate failed"]),
        }
        assert_eq!(api.settings(NODE).await, before);
    }
    twice(cluster, step, json!({"node": "nobody", "pause": "2h"})).await;
}

async fn an_operators_exclusion_outlasts_the_block(cluster: &impl Cluster) {
    let api = cluster.api();
    api.patch_node(NODE, json!({"metadata": {"labels": {EXCLUDED: "true"}}})).await;
    let before = api.settings(NODE).await;

    twice(cluster, "kube/exclude-from-load-balancers", json!({"node": NODE})).await;

    assert_eq!(api.settings(NODE).await, before);
}

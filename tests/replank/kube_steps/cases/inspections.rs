//! The checks before and after a run.

use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared: a_pod_that_a_drain_would_lose_is_found, the_outcome_is_held_to_the_baseline, no_removed_api_is_in_use);

/// Each as `severity check`.
async fn findings(cluster: &impl Cluster, uses: &str, with: Value) -> Vec<String> {
    let outputs = twice(cluster, uses, with).await;
    items(&outputs["findings"])
        .iter()
        .map(|it| format!("{} {}", text(&it["severity"]), text(&it["check"])))
        .collect()
}

async fn a_pod_that_a_drain_would_lose_is_found(cluster: &impl Cluster) {
    let mut pod = template("debug");
    (pod["metadata"]["name"], pod["spec"]["nodeName"]) = (json!("debug"), json!(AGENTS[0]));
    cluster.api().create(PODS, pod).await;
    assert_eq!(
        findings(cluster, "kube/inspect-workloads", json!({"nodes": [AGENTS[0]]})).await,
        ["blocker lost_pods"]
    );
    assert_eq!(
        findings(cluster, "kube/inspect-workloads", json!({"nodes": [AGENTS[1], MASTERS[0]]}))
            .await,
        [""; 0]
    );
}

async fn the_outcome_is_held_to_the_baseline(cluster: &impl Cluster) {
    let (api, agent) = (cluster.api(), AGENTS[0]);
    let old_boot = boot_id(&api.node(agent).await).to_owned();
    let baseline = twice(
        cluster,
        "kube/record-baseline",
        json!({"version": VERSION, "old_boots": [old_boot]}),
    )
    .await;
    assert_eq!(
        baseline["cluster_uid"],
        api.get("/api/v1/namespaces/kube-system").await["metadata"]["uid"]
    );
    assert_eq!(findings(cluster, "kube/inspect-outcome", json!({})).await, ["blocker new_boots"]);
    cluster.reboot(agent).await;
    until("it has a new boot", async || boot_id(&api.node(agent).await) != old_boot).await;
    assert_eq!(findings(cluster, "kube/inspect-outcome", json!({})).await, [""; 0]);
}

/// Its own reads must not count as a use.
async fn no_removed_api_is_in_use(cluster: &impl Cluster) {
    assert_eq!(
        findings(cluster, "kube/inspect-apis", json!({"from": "1.33.4", "to": VERSION})).await,
        [""; 0]
    );
}

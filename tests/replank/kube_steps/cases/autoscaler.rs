//! Pausing the cluster autoscaler, and resuming it.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared:
    it_is_paused_until_the_block_ends,
    a_rerun_after_a_crash_restores_the_first_count,
    resume_undoes_the_pause_of_a_crashed_run,
    scaled_up_behind_its_back_it_is_scaled_down_again,
    a_cluster_without_one_is_no_error,
);

const NAME: &str = "cluster-autoscaler";
const PAUSE: &str = "kube/pause-autoscaler";
const RESUME: &str = "kube/resume-autoscaler";
const KEEP: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

fn path() -> String {
    format!("{DEPLOYMENTS}/{NAME}")
}

fn pausing() -> String {
    twice_then_gate(PAUSE, &json!({}))
}

/// Two replicas, so that a count which is restored differs from the default.
async fn install(api: &Api, addon_mode: &str) {
    let metadata = json!({"name": NAME, "labels": {"addonmanager.kubernetes.io/mode": addon_mode}});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": {"app": NAME}}, "template": template(NAME)});
    api.create(DEPLOYMENTS, json!({"metadata": metadata, "spec": spec})).await;
    until("the autoscaler runs", async || running_pods(api).await == 2).await;
}

async fn running_pods(api: &Api) -> usize {
    let pods = api.list(&format!("{SYSTEM_PODS}?labelSelector=app%3D{NAME}")).await;
    pods.iter().filter(|pod| is_ready(pod) && !is_terminating(pod)).count()
}

/// Its count, and the one that is noted on it.
async fn counts(api: &Api) -> Value {
    let it = api.get(&path()).await;
    json!([it["spec"]["replicas"], it["metadata"]["annotations"]["replank/paused-from"]])
}

async fn protected_nodes(api: &Api) -> usize {
    let nodes = api.list(NODES).await;
    nodes.iter().filter(|node| node["metadata"]["annotations"][KEEP] == "true").count()
}

async fn it_is_paused_until_the_block_ends(cluster: &impl Cluster) {
    let api = cluster.api();
    install(api, "EnsureExists").await;

    let run = Operator::new(cluster, "ada").run_to_gate(&pausing()).await;
    assert_eq!(running_pods(api).await, 0);
    assert_eq!((counts(api).await, protected_nodes(api).await), (json!([0, "2"]), 0));
    ended(&run.fail().await, Status::Failed, &["the gate failed"]);
    assert_eq!(counts(api).await, json!([2, null]));

    assert_eq!(twice(cluster, PAUSE, json!({})).await, json!({"replicas": 2}));
    assert_eq!(counts(api).await, json!([2, null]));
}

async fn a_rerun_after_a_crash_restores_the_first_count(cluster: &impl Cluster) {
    let api = cluster.api();
    install(api, "EnsureExists").await;
    let (ada, bob) = (Operator::new(cluster, "ada"), Operator::new(cluster, "bob"));

    // With the journal of the crashed run, and then without it.
    for next in [&ada, &bob] {
        ada.run_to_gate(&pausing()).await.crash().await;
        assert_eq!(counts(api).await, json!([0, "2"]));

        succeeded(&next.run_to_gate(&pausing()).await.go_on().await);
        assert_eq!(counts(api).await, json!([2, null]));
    }
}

async fn resume_undoes_the_pause_of_a_crashed_run(cluster: &impl Cluster) {
    let api = cluster.api();
    install(api, "Reconcile").await;
    api.patch_node(AGENTS[0], json!({"metadata": {"annotations": {KEEP: "true"}}})).await;
    Operator::new(cluster, "ada").run_to_gate(&pausing()).await.crash().await;
    assert_eq!((counts(api).await, protected_nodes(api).await), (json!([0, "2"]), 8));

    twice(cluster, RESUME, json!({})).await;

    assert_eq!((counts(api).await, protected_nodes(api).await), (json!([2, null]), 1));
    assert_eq!(api.settings(AGENTS[0]).await["annotations"][KEEP], "true");
}

async fn scaled_up_behind_its_back_it_is_scaled_down_again(cluster: &impl Cluster) {
    let api = cluster.api();
    install(api, "EnsureExists").await;
    let run = Operator::new(cluster, "ada").run_to_gate(&pausing()).await;

    api.patch(&path(), json!({"spec": {"replicas": 1}})).await;
    until("it is paused again", async || counts(api).await == json!([0, "2"])).await;
    until("no node may be scaled in", async || protected_nodes(api).await == 8).await;

    succeeded(&run.go_on().await);
    assert_eq!((counts(api).await, protected_nodes(api).await), (json!([2, null]), 0));
}

async fn a_cluster_without_one_is_no_error(cluster: &impl Cluster) {
    assert_eq!(twice(cluster, PAUSE, json!({})).await, json!({"replicas": null}));
    twice(cluster, RESUME, json!({})).await;
    assert_eq!(cluster.api().get(&path()).await, Value::Null);
}

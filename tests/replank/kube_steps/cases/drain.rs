//! Draining a node.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared:
    evicts_all_but_daemon_set_and_mirror_pods,
    a_bare_pod_blocks_until_consent,
    an_empty_dir_blocks_until_consent,
    the_pod_of_a_deleted_daemon_set_counts_as_bare,
    a_spent_budget_fails_it_and_lifts_its_cordon,
    a_failure_leaves_an_operators_cordon,
    takes_only_what_a_budget_allows,
    two_budgets_on_one_pod_fail_it_at_once,
    waits_for_a_pod_to_stop,
    a_missing_node_needs_missing_ok,
);

const DRAIN: &str = "kube/drain";
const NODE: &str = AGENTS[0];

fn bare_pod(name: &str, app: &str, node: &str) -> Value {
    let mut pod = template(app);
    pod["metadata"]["name"] = json!(name);
    pod["spec"]["nodeName"] = json!(node);
    pod
}

fn owned(mut pod: Value, kind: &str, owner: &str, uid: &str) -> Value {
    pod["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": uid, "controller": true},
    ]);
    pod
}

/// A pod of the application `web`. Its ReplicaSet does not exist, so nothing replaces it.
fn web_pod(name: &str, node: &str) -> Value {
    owned(bare_pod(name, "web", node), "ReplicaSet", "web", "uid-of-web")
}

async fn start(api: &Api, pods: impl IntoIterator<Item = Value>) {
    for pod in pods {
        api.create(PODS, pod).await;
    }
    until("the pods are ready", async || api.list(PODS).await.iter().all(is_ready)).await;
}

async fn budget(api: &Api, name: &str, min_available: u32) {
    let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": {"app": "web"}}});
    api.create(BUDGETS, json!({"metadata": {"name": name}, "spec": spec})).await;
    let (path, pods) = (format!("{BUDGETS}/{name}"), api.list(PODS).await.len());
    until("the budget has a status", async || {
        api.get(&path).await["status"]["currentHealthy"] == pods
    })
    .await;
}

async fn pods(api: &Api) -> Vec<String> {
    let describe = |pod: &Value| match is_terminating(pod) {
        true => format!("{} (terminating)", name(pod)),
        false => name(pod).to_owned(),
    };
    api.list(PODS).await.iter().map(describe).collect()
}

async fn evicts_all_but_daemon_set_and_mirror_pods(cluster: &impl Cluster) {
    let (api, node) = (cluster.api(), MASTERS[1]);
    // It selects only a node whose taint it does not tolerate, so that its only pod is the one made here.
    api.patch_node(node, json!({"metadata": {"labels": {"shop.example/logs": "true"}}})).await;
    let mut spec =
        json!({"selector": {"matchLabels": {"app": "logs"}}, "template": template("logs")});
    spec["template"]["spec"]["nodeSelector"] = json!({"shop.example/logs": "true"});
    let set = api.create(DAEMON_SETS, json!({"metadata": {"name": "logs"}, "spec": spec})).await;
    let uid = text(&set["metadata"]["uid"]);
    let daemon = owned(bare_pod("logs", "logs", node), "DaemonSet", "logs", uid);
    start(api, [daemon, web_pod("a", node), web_pod("b", node), web_pod("elsewhere", NODE)]).await;
    let mirror = format!("{SYSTEM_PODS}/kube-apiserver-{node}");
    let before = api.get(&mirror).await;
    assert!(is_ready(&before));

    twice(cluster, DRAIN, json!({"node": node})).await;

    assert_eq!(pods(api).await, ["elsewhere", "logs"]);
    assert_eq!(api.get(&mirror).await, before);
    assert_eq!(api.settings(node).await["cordoned"], true);
}

const LOSES_POD: &str = "would lose pod default/precious";

/// `pod` is called `precious`.
async fn blocks_until(
    cluster: &impl Cluster,
    pod: Value,
    loss: &str,
    consent: &str,
    other_consent: &str,
) {
    let api = cluster.api();
    start(api, [web_pod("harmless", NODE), pod]).await;
    let before = api.settings(NODE).await;

    for with in [json!({"node": NODE}), json!({"node": NODE, other_consent: true})] {
        let outcome = once(cluster, DRAIN, with).await;
        ended(&outcome, Status::Failed, &[loss, consent]);
        assert_eq!(pods(api).await, ["harmless", "precious"]);
        assert_eq!(api.settings(NODE).await, before);
    }

    twice(cluster, DRAIN, json!({"node": NODE, consent: true})).await;
    assert_eq!(pods(api).await, [""; 0]);
}

async fn a_bare_pod_blocks_until_consent(cluster: &impl Cluster) {
    let pod = bare_pod("precious", "job", NODE);
    blocks_until(cluster, pod, LOSES_POD, "evict_unmanaged_pods", "delete_emptydir_data").await;
}

async fn an_empty_dir_blocks_until_consent(cluster: &impl Cluster) {
    let mut pod = web_pod("precious", NODE);
    pod["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    let loss = "would lose the data of ReplicaSet default/web in the emptyDir `scratch`";
    blocks_until(cluster, pod, loss, "delete_emptydir_data", "evict_unmanaged_pods").await;
}

async fn the_pod_of_a_deleted_daemon_set_counts_as_bare(cluster: &impl Cluster) {
    let pod = owned(bare_pod("precious", "logs", NODE), "DaemonSet", "gone", "uid-of-gone");
    blocks_until(cluster, pod, LOSES_POD, "evict_unmanaged_pods", "delete_emptydir_data").await;
}

async fn a_spent_budget_fails_it_and_lifts_its_cordon<C: Cluster>(cluster: &C) {
    let api = cluster.api();
    start(api, [web_pod("only", NODE)]).await;
    budget(api, "keep-one", 1).await;
    let before = api.settings(NODE).await;

    let outcome = once(cluster, DRAIN, json!({"node": NODE, "timeout": C::A_WHILE})).await;

    let gave_up = format!("gave up after {}", C::A_WHILE);
    let cause = "budget keep-one needs 1 healthy pods and has 1 currently";
    ended(&outcome, Status::Failed, &[&gave_up, "pod default/only", cause]);
    assert_eq!(outcome.owed, []);
    assert_eq!(pods(api).await, ["only"]);
    assert_eq!(api.settings(NODE).await, before);
}

async fn a_failure_leaves_an_operators_cordon(cluster: &impl Cluster) {
    let api = cluster.api();
    start(api, [web_pod("only", NODE)]).await;
    budget(api, "keep-one", 1).await;
    api.patch_node(NODE, json!({"spec": {"unschedulable": true}})).await;
    let before = api.settings(NODE).await;

    let outcome = once(cluster, DRAIN, json!({"node": NODE, "timeout": "1s"})).await;

    ended(&outcome, Status::Failed, &["pod default/only", "keep-one"]);
    assert_eq!(api.settings(NODE).await, before);
}

async fn takes_only_what_a_budget_allows(cluster: &impl Cluster) {
    let api = cluster.api();
    start(api, [web_pod("a", NODE), web_pod("b", AGENTS[1])]).await;
    budget(api, "keep-one", 1).await;

    succeeded(&once(cluster, DRAIN, json!({"node": NODE})).await);
    let outcome = once(cluster, DRAIN, json!({"node": AGENTS[1], "timeout": "1s"})).await;
    ended(&outcome, Status::Failed, &["pod default/b", "keep-one"]);
    assert_eq!(pods(api).await, ["b"]);

    start(api, [web_pod("c", AGENTS[2])]).await;
    succeeded(&once(cluster, DRAIN, json!({"node": AGENTS[1]})).await);
    assert_eq!(pods(api).await, ["c"]);
}

async fn two_budgets_on_one_pod_fail_it_at_once(cluster: &impl Cluster) {
    let api = cluster.api();
    start(api, [web_pod("only", NODE)]).await;
    budget(api, "one", 0).await;
    budget(api, "two", 0).await;
    let before = api.settings(NODE).await;

    let outcome = once(cluster, DRAIN, json!({"node": NODE})).await;

    let phrases = ["pod default/only cannot be evicted", "more than one PodDisruptionBudget"];
    ended(&outcome, Status::Failed, &phrases);
    assert_eq!(pods(api).await, ["only"]);
    assert_eq!(api.settings(NODE).await, before);
}

async fn waits_for_a_pod_to_stop<C: Cluster>(cluster: &C) {
    let api = cluster.api();
    start(api, [web_pod("slow", NODE)]).await;
    cluster.power_off(NODE).await;

    let outcome = once(cluster, DRAIN, json!({"node": NODE, "timeout": C::A_WHILE})).await;

    ended(&outcome, Status::Failed, &["pod default/slow to stop"]);
    assert_eq!(pods(api).await, ["slow (terminating)"]);
}

async fn a_missing_node_needs_missing_ok(cluster: &impl Cluster) {
    let outcome = once(cluster, DRAIN, json!({"node": "nobody"})).await;
    ended(&outcome, Status::Refused, &["there is no node `nobody`"]);

    twice(cluster, DRAIN, json!({"node": "nobody", "missing_ok": true})).await;
    assert_eq!(cluster.api().node("nobody").await, Value::Null);
}

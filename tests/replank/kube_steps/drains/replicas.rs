//! Several replicas with no budget.

use replank_engine::Status;

use super::*;

on_both!(sites:
    half_of_the_replicas_stay_ready_rounded_up,
    two_drains_at_once_keep_one_of_two_replicas,
    a_replica_that_a_quota_refuses_is_not_back,
    a_workload_that_was_not_ready_holds_nothing_up,
    a_budget_that_says_never_blocks_several_replicas,
    a_pod_that_its_stateful_set_would_not_make_again_stays,
    a_stateful_set_makes_no_pod_while_an_earlier_one_is_not_ready,
);

async fn half_of_the_replicas_stay_ready_rounded_up(site: &Site) {
    let [node, ..] = site.nodes();
    site.deploy("web", &[node; 3]).await;

    succeeded(&site.operator().run(&site.drain(json!({"node": node}))).await);

    assert_moved_off(site, node, "web", 3).await;
    assert_eq!(site.pods.extremes("web").await, Extremes { fewest_ready: 2, made: 3 });
}

async fn two_drains_at_once_keep_one_of_two_replicas(site: &Site) {
    let [first, second, third] = site.nodes();
    site.deploy("web", &[first, second]).await;

    succeeded(&site.operator().run(&site.drain_at_once(&[first, second])).await);

    assert!(site.wait_for_pods("web", 2).await.iter().all(|pod| node_of(pod) == third));
    assert_eq!(site.pods.extremes("web").await.fewest_ready, 1);
}

async fn a_replica_that_a_quota_refuses_is_not_back(site: &Site) {
    let [node, ..] = site.nodes();
    site.deploy("web", &[node; 2]).await;
    site.create("resourcequotas", "pods", json!({"hard": {"pods": "1"}})).await;
    until("the quota is in force", async || {
        site.get("resourcequotas/pods").await["status"]["used"]["pods"] == "2"
    })
    .await;

    let mut run = site.operator().start(&site.drain(json!({"node": node})));
    run.waits_for("exceeded quota").await;
    assert_eq!(site.pods.extremes("web").await, Extremes { fewest_ready: 1, made: 0 });
    site.api.delete(&site.path("resourcequotas/pods")).await;

    succeeded(&run.ends().await);
    assert_moved_off(site, node, "web", 2).await;
    assert_eq!(site.pods.extremes("web").await.fewest_ready, 1);
}

async fn a_workload_that_was_not_ready_holds_nothing_up(site: &Site) {
    let ([node, ..], mut spec) = (site.nodes(), site.spec("web"));
    site.keep_pods_from_starting().await;
    tie_to(&mut spec["template"], node);
    spec["replicas"] = json!(2);
    site.create("deployments", "web", spec).await;
    let on_node =
        async || site.pods.now("web").await.iter().filter(|it| node_of(it) == node).count();
    until("its pods have a node", async || on_node().await == 2).await;

    succeeded(
        &site.operator().run(&site.drain(json!({"node": node, "workload_timeout": "10m"}))).await,
    );

    assert_eq!(on_node().await, 0);
}

async fn a_budget_that_says_never_blocks_several_replicas(site: &Site) {
    let [node, other, _] = site.nodes();
    site.deploy("web", &[node, other]).await;
    site.budget("web", json!({"maxUnavailable": 0})).await;
    assert_plan_blocks(site, node).await;

    let with =
        json!({"node": node, "timeout": site.a_while(), "skip_checks": ["budgets", "outages"]});
    let outcome = site.operator().run(&site.drain(with)).await;

    ended(&outcome, Status::Failed, &["budget web needs 2 healthy pods and has 2"]);
    assert_untouched(site, "web", 2).await;
    assert_in_service(site, node).await;
}

/// Gives the node of `db-1`, which is the only ready pod.
async fn stateful_set_whose_first_pod_cannot_start(site: &Site) -> &str {
    let [first, second, _] = site.nodes();
    site.start("statefulsets", site.spec("db"), &[first, second]).await;
    site.keep_pods_from_starting().await;
    let path = site.path("pods/db-0");
    let old = site.get("pods/db-0").await["metadata"]["uid"].clone();
    site.api.delete(&path).await;
    let is_new = |pod: &Value| name(pod) == "db-0" && pod["metadata"]["uid"] != old;
    site.pods.once("db", "a new first pod", |pods| pods.iter().any(is_new)).await;
    second
}

async fn a_pod_that_its_stateful_set_would_not_make_again_stays(site: &Site) {
    let node = stateful_set_whose_first_pod_cannot_start(site).await;
    assert_plan_only_warns(site, node, &["outages"]).await;

    let mut run = site.operator().start(&site.drain(json!({"node": node})));
    run.waits_for("db-0 to be ready, since StatefulSet").await;
    site.let_pods_start().await;

    succeeded(&run.ends().await);
    assert_moved_off(site, node, "db", 2).await;
    assert_eq!(site.pods.extremes("db").await.fewest_ready, 1);
}

async fn a_stateful_set_makes_no_pod_while_an_earlier_one_is_not_ready(site: &Site) {
    let node = stateful_set_whose_first_pod_cannot_start(site).await;

    let with = json!({"node": node, "skip_checks": ["outages"]});
    succeeded(&site.operator().run(&site.drain(with)).await);

    until("its controller has seen the pod go", async || {
        site.get("statefulsets/db").await["status"]["replicas"] == 1
    })
    .await;
    site.let_pods_start().await;
    assert_moved_off(site, node, "db", 2).await;
}

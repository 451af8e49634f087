//! A pod whose successor cannot run beside it, or has no other node to go to.

use replank_engine::Status;

use super::*;

on_both!(sites:
    a_true_singleton_goes_first_and_its_outage_is_announced,
    a_budget_blocks_a_true_singleton,
    a_pod_with_nowhere_to_go_is_evicted_and_its_outage_announced,
    a_budget_blocks_a_pod_with_nowhere_to_go,
    a_pod_that_tolerates_the_cordon_is_evicted_once,
);

async fn a_true_singleton_goes_first_and_its_outage_is_announced(site: &Site) {
    let ([node, ..], operator) = (site.nodes(), site.operator());
    let apps = ["recreated", "no-surge", "one-disk", "stateful"];
    let [mut recreated, mut no_surge, mut one_disk, stateful] = apps.map(|app| site.spec(app));
    recreated["strategy"] = json!({"type": "Recreate"});
    no_surge["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}});
    site.create("persistentvolumeclaims", "disk", disk_of(site.class_of_disks().await)).await;
    mount(
        &mut one_disk["template"],
        json!({"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}),
    );
    for spec in [recreated, no_surge, one_disk] {
        site.start("deployments", spec, &[node]).await;
    }
    site.start("statefulsets", stateful, &[node]).await;
    assert_plan_only_warns(site, node, &["outages"]).await;

    succeeded(&operator.run(&site.drain(json!({"node": node}))).await);

    for app in apps {
        assert_moved_off(site, node, app, 1).await;
        assert_eq!(site.pods.extremes(app).await, Extremes { fewest_ready: 0, made: 1 }, "{app}");
    }
    assert_eq!(
        announced(&operator),
        [
            "Deployment no-surge",
            "Deployment one-disk",
            "Deployment recreated",
            "StatefulSet stateful"
        ]
    );
}

async fn a_budget_blocks_a_true_singleton(site: &Site) {
    let [node, ..] = site.nodes();
    site.start("statefulsets", site.spec("ledger"), &[node]).await;
    site.budget("ledger", json!({"minAvailable": 1})).await;
    assert_plan_blocks(site, node).await;

    let outcome =
        site.operator().run(&site.drain(json!({"node": node, "timeout": site.a_while()}))).await;

    ended(&outcome, Status::Failed, &["ledger-0", "budget ledger needs 1 healthy pods and has 1"]);
    assert_untouched(site, "ledger", 1).await;
    assert_in_service(site, node).await;
}

/// The Deployment `kiosk`, whose one pod fits only on the node that it gives.
async fn tied_to_a_node(site: &Site, tolerations: Value) -> &str {
    let ([node, ..], mut spec) = (site.nodes(), site.spec("kiosk"));
    tie_to(&mut spec["template"], node);
    spec["template"]["spec"]["tolerations"] = tolerations;
    site.start("deployments", spec, &[node]).await;
    node
}

async fn a_pod_with_nowhere_to_go_is_evicted_and_its_outage_announced(site: &Site) {
    let (node, operator) = (tied_to_a_node(site, json!([])).await, site.operator());
    assert_plan_only_warns(site, node, &["outages"]).await;

    succeeded(&operator.run(&site.drain(json!({"node": node}))).await);

    assert_eq!(announced(&operator), ["Deployment kiosk"]);
    assert_eq!(Vec::from_iter(site.pods.now("kiosk").await.iter().map(node_of)), [""]);
    succeeded(&operator.run(&alone("kube/uncordon", &json!({"node": node}))).await);
    site.wait_for_pods("kiosk", 1).await;
    assert_eq!(site.pods.extremes("kiosk").await, Extremes { fewest_ready: 0, made: 1 });
}

async fn a_budget_blocks_a_pod_with_nowhere_to_go(site: &Site) {
    let node = tied_to_a_node(site, json!([])).await;
    site.budget("kiosk", json!({"minAvailable": 1})).await;
    assert_plan_blocks(site, node).await;
    let before = site.pods.now("kiosk").await.remove(0);

    let mut run = site.operator().start(&site.drain(json!({"node": node})));
    run.waits_for("budget kiosk needs 1 healthy pods and has 1").await;
    run.crash().await;
    succeeded(&site.operator().run(&alone("kube/uncordon", &json!({"node": node}))).await);

    let after = site.wait_for_pods("kiosk", 1).await.remove(0);
    assert_eq!(after["metadata"]["labels"], before["metadata"]["labels"]);
    assert_eq!(site.pods.extremes("kiosk").await.fewest_ready, 1);
    assert_in_service(site, node).await;
}

async fn a_pod_that_tolerates_the_cordon_is_evicted_once(site: &Site) {
    let node = tied_to_a_node(site, json!([{"operator": "Exists"}])).await;
    let (before, operator) = (site.pods.now("kiosk").await.remove(0), site.operator());

    succeeded(&operator.run(&site.drain(json!({"node": node}))).await);

    let after = site.wait_for_pods("kiosk", 1).await.remove(0);
    assert!(node_of(&after) == node && name(&after) != name(&before));
    assert_eq!(site.pods.extremes("kiosk").await, Extremes { fewest_ready: 1, made: 1 });
    let warnings = operator.warnings();
    assert!(warnings.contains(&format!("{} has come back", name(&after))), "{warnings}");
}

//! Pods of a custom controller, which the case plays, and evictions that are denied.

use http::Method;
use replank_engine::Status;

use super::*;

on_both!(sites:
    an_operator_lifts_its_budget_and_its_successor_is_awaited,
    an_eviction_that_admission_denies_is_tried_again,
    an_eviction_that_admission_denies_fails_at_the_deadline,
    an_eviction_that_rbac_denies_is_final,
);

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const DENIAL: &str = "its volume is being moved";

fn owners() -> Value {
    json!([{"apiVersion": "bases.example/v1", "kind": "Base", "name": "orders", "uid": "uid-of-orders", "controller": true}])
}

async fn make_instance(site: &Site, name: &str, node: &str) {
    let mut pod = site.template("orders");
    (pod["metadata"]["name"], pod["metadata"]["ownerReferences"]) = (json!(name), owners());
    pod["spec"]["nodeName"] = json!(node);
    site.api.create(&site.path("pods"), pod).await;
}

/// Gives the node of `orders-1`. The other instance is on the next.
async fn two_instances(site: &Site) -> &str {
    let [first, second, _] = site.nodes();
    make_instance(site, "orders-1", first).await;
    make_instance(site, "orders-2", second).await;
    site.wait_for_pods("orders", 2).await;
    site.pods.start_counting("orders").await;
    first
}

async fn an_operator_lifts_its_budget_and_its_successor_is_awaited(site: &Site) {
    let (node, budget) = (two_instances(site).await, "poddisruptionbudgets/orders");
    site.budget("orders", json!({"minAvailable": 2})).await;
    site.patch(budget, json!({"metadata": {"ownerReferences": owners()}})).await;
    assert_plan_only_warns(site, node, &["budgets"]).await;

    let mut run =
        site.operator().start(&site.drain(json!({"node": node, "workload_timeout": "10m"})));
    run.waits_for("budget orders needs 2 healthy pods").await;
    assert_eq!(site.api.settings(node).await["cordoned"], true);
    site.patch(budget, json!({"spec": {"minAvailable": 1}})).await;
    run.waits_for("which replaces an evicted one").await;
    make_instance(site, "orders-3", site.nodes()[2]).await;

    succeeded(&run.ends().await);
    let pods = site.pods.now("orders").await;
    assert_eq!(
        Vec::from_iter(pods.iter().filter(|it| serves(it)).map(name)),
        ["orders-2", "orders-3"]
    );
}

/// Gives the path of the policy's binding.
async fn deny_evictions(site: &Site) -> String {
    let metadata = json!({"name": site.name});
    let evictions = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]});
    let policy = json!({
        "matchConstraints": {"resourceRules": [evictions]},
        "validations": [{"expression": "false", "message": DENIAL}],
    });
    let binding = json!({
        "policyName": site.name,
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": site.selector()},
    });
    for (kind, spec) in [("policies", policy), ("policybindings", binding)] {
        let collection = format!("{ADMISSION}/validatingadmission{kind}");
        site.api.create(&collection, json!({"metadata": metadata, "spec": spec})).await;
    }
    let trial = site.path("pods/orders-1/eviction?dryRun=All");
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "orders-1"}});
    until("the policy is in force", async || {
        let answer = site.api.send(Method::POST, &trial, eviction.clone()).await;
        answer.is_err_and(|it| it.contains(DENIAL))
    })
    .await;
    format!("{ADMISSION}/validatingadmissionpolicybindings/{}", site.name)
}

async fn an_eviction_that_admission_denies_is_tried_again(site: &Site) {
    let (node, binding) = (two_instances(site).await, deny_evictions(site).await);

    let mut run = site.operator().start(&site.drain(json!({"node": node})));
    run.waits_for(DENIAL).await;
    assert_untouched(site, "orders", 2).await;
    site.api.delete(&binding).await;

    succeeded(&run.ends().await);
    assert_moved_off(site, node, "orders", 1).await;
}

async fn an_eviction_that_admission_denies_fails_at_the_deadline(site: &Site) {
    let node = two_instances(site).await;
    deny_evictions(site).await;

    let outcome =
        site.operator().run(&site.drain(json!({"node": node, "timeout": site.a_while()}))).await;

    ended(&outcome, Status::Failed, &["gave up after", "orders-1", DENIAL]);
    assert_untouched(site, "orders", 2).await;
    assert_in_service(site, node).await;
}

async fn an_eviction_that_rbac_denies_is_final(site: &Site) {
    let (node, operator) = (two_instances(site).await, site.operator_who_may_not_evict().await);

    let outcome = operator.run(&site.drain(json!({"node": node}))).await;

    ended(&outcome, Status::Failed, &["orders-1 cannot be evicted"]);
    assert_untouched(site, "orders", 2).await;
    assert_in_service(site, node).await;
}

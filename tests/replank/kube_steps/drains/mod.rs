//! What a drain owes to each kind of workload, among controllers and a scheduler that act on what it does.

mod holds;
mod operators;
mod replicas;
mod singletons;
mod successors;
mod vital;
mod volumes;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::harness::*;

/// Leaves the pods of a template one node to run on.
fn tie_to(template: &mut Value, node: &str) {
    template["spec"]["nodeSelector"]["kubernetes.io/hostname"] = json!(node);
}

fn mount(template: &mut Value, volume: Value) {
    template["spec"]["volumes"].as_array_mut().unwrap().push(volume);
}

/// The spec of a claim of one node's disk.
fn disk_of(class: &str) -> Value {
    json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

/// The workloads whose outage the run has announced, each as `Kind name`.
fn announced(operator: &Operator) -> Vec<String> {
    let forecasts =
        Vec::from_iter(operator.readings("forecast").iter().map(|it| it.to_plain_json()));
    let outages = forecasts.iter().flat_map(|it| items(&it["outages"]));
    let mut named =
        Vec::from_iter(outages.map(|it| format!("{} {}", text(&it["kind"]), text(&it["name"]))));
    named.sort();
    named
}

/// Reports, as its kubelet would, that a pod has done its work.
async fn finish(site: &Site, pod: &Value) {
    let status =
        json!({"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "False"}]});
    site.api.patch(&format!("{}/status", path_of(pod)), json!({"status": status})).await;
}

/// What a plan that restarts this node says of the site's workloads, each finding as `severity check`.
async fn foreseen(site: &Site, node: &str) -> BTreeSet<String> {
    let drains = json!([[{"nodes": [{"name": node, "way": "restarted"}], "window": 1}]]);
    let workflow = alone("kube/inspect-workloads", &json!({"nodes": [node], "drains": drains}));
    let outputs = succeeded(&site.operator().run(&workflow).await);
    let is_ours = |it: &&Value| text(&it["object"]).contains(&format!("{}/", site.namespace));
    let findings = items(&outputs["findings"]).iter().filter(is_ours);
    findings.map(|it| format!("{} {}", text(&it["severity"]), text(&it["check"]))).collect()
}

async fn assert_plan_blocks(site: &Site, node: &str) {
    let findings = foreseen(site, node).await;
    assert!(findings.contains("blocker budgets"), "{findings:?}");
}

async fn assert_plan_only_warns(site: &Site, node: &str, checks: &[&str]) {
    let warnings = checks.iter().map(|check| format!("warning {check}"));
    assert_eq!(foreseen(site, node).await, warnings.collect());
}

async fn assert_untouched(site: &Site, app: &str, replicas: usize) {
    assert_eq!(site.pods.extremes(app).await, Extremes { fewest_ready: replicas, made: 0 });
}

/// It has no cordon, and no note of a drain's.
async fn assert_in_service(site: &Site, node: &str) {
    let settings = site.api.settings(node).await;
    assert!(
        settings["cordoned"] == false && !settings.to_string().contains("replank/"),
        "{settings}"
    );
}

/// The application has no pod on `node`, and comes to have `count` ready ones.
async fn assert_moved_off(site: &Site, node: &str, app: &str, count: usize) {
    assert!(site.pods.now(app).await.iter().all(|pod| node_of(pod) != node));
    site.wait_for_pods(app, count).await;
}

//! Whether the cluster can stand it.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use replank::rehearsal::twin::{Amount, Budget, Fault, Workload, samples};
use serde_json::{Value, json};

use super::{found_with, passes, trips};
use crate::fixture::{Fixture, sleep};

fn running(workload: Workload) -> Fixture {
    Fixture::with("minimal", |sample| sample.description.workloads = vec![workload])
}

fn hop(from: &str, to: &str) -> Fixture {
    Fixture::with("minimal", |sample| *sample = samples::get_at("minimal", from, to).unwrap())
}

#[tokio::test(start_paused = true)]
async fn nodes_of_the_same_names_in_another_group_are_another_cluster() {
    let fixture = Fixture::of("minimal");
    let (name, mut node) = (fixture.vm("master-0"), fixture.node("master-0").await);
    let elsewhere = node["spec"]["providerID"].as_str().unwrap().replace("/minimal/", "/staging/");
    node["spec"]["providerID"] = json!(elsewhere);
    fixture.kube("DELETE", &format!("/api/v1/nodes/{name}"), Value::Null).await;
    fixture.twin().load([node]).unwrap();
    trips(
        &fixture,
        "cluster_identity",
        "blocker",
        &format!("{name}: the kubeconfig's node is the VM {elsewhere}"),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn f5_a_minor_is_not_skipped() {
    trips(&hop("1.32.7", "1.34.3"), "version_skew", "blocker", "1.32.7").await;
    passes(&hop("1.34.1", "1.34.3"), "version_skew").await;
}

#[tokio::test(start_paused = true)]
async fn one_sick_member_is_a_warning_and_no_margin_is_a_blocker() {
    let fixture = Fixture::of("five-masters");
    for vm in ["master-3", "master-4"] {
        fixture.inject(Fault::EtcdMemberDown { vm: fixture.vm(vm) });
    }
    trips(&fixture, "etcd_health", "warning", &fixture.vm("master-4")).await;
    passes(&fixture, "quorum").await;

    // A master that cannot be asked may be a member that is down.
    let fixture = Fixture::of("minimal");
    for vm in ["master-1", "master-2"] {
        super::forbid(&fixture, &format!("{}:2480", fixture.vm(vm)));
    }
    trips(&fixture, "quorum", "blocker", &fixture.vm("master-2")).await;
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_not_ready_is_reported() {
    let fixture = Fixture::of("one-master");
    fixture.inject(Fault::PowerOff { vm: fixture.vm("web-1") });
    sleep(120).await;
    trips(&fixture, "nodes_ready", "warning", &fixture.vm("web-1")).await;
}

#[tokio::test(start_paused = true)]
async fn vms_without_nodes_and_nodes_without_vms_are_reported() {
    let fixture = Fixture::of("one-master");
    fixture.kube("DELETE", &format!("/api/v1/nodes/{}", fixture.vm("web-1")), Value::Null).await;
    fixture
        .twin()
        .load([json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "on-premises"}})])
        .unwrap();
    trips(&fixture, "orphans", "warning", "on-premises: this Node has no VM").await;
    assert!(
        fixture
            .findings()
            .iter()
            .any(|it| it.starts_with(&format!("warning [orphans] {}", fixture.vm("web-1"))))
    );
}

#[tokio::test(start_paused = true)]
async fn f20_a_budget_that_can_never_allow_an_eviction_blocks() {
    let under =
        |replicas, budget| running(Workload::deployment("ledger", replicas).with_budget(budget));
    for (replicas, budget, words) in [
        (3, Budget::MinAvailable(Amount::Percent(90)), "it needs 3 of 3 pods"),
        (1, Budget::MinAvailable(Amount::Percent(100)), "it allows no disruption"),
        (2, Budget::MaxUnavailable(Amount::Count(0)), "it allows no disruption"),
    ] {
        let fixture = under(replicas, budget);
        trips(&fixture, "budgets", "blocker", &format!("budget default/ledger: {words}")).await;
        assert_eq!(
            found_with(&fixture, "budgets", &[("control_plane_only", "true")]).await,
            [""; 0]
        );
    }
    passes(&under(1, Budget::MinAvailable(Amount::Count(1))), "budgets").await;
    let fixture = under(2, Budget::MinAvailable(Amount::Count(1)));
    passes(&fixture, "budgets").await;
    let second = json!({"metadata": {"name": "other"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "ledger"}}}});
    fixture.kube("POST", "/apis/policy/v1/namespaces/default/poddisruptionbudgets", second).await;
    trips(&fixture, "budgets", "blocker", "evicts no pod that has two").await;
}

#[tokio::test(start_paused = true)]
async fn pods_that_a_drain_would_lose_block_unless_the_loss_is_accepted() {
    let fixture = running(Workload::bare_pod("debug"));
    trips(&fixture, "lost_pods", "blocker", "pod default/debug: no controller").await;
    let accepted = found_with(&fixture, "lost_pods", &[("evict_unmanaged_pods", "true")]).await;
    assert!(accepted.len() == 1 && accepted[0].starts_with("warning"), "{accepted:?}");

    let fixture = running(Workload { empty_dir: true, ..Workload::deployment("cache", 1) });
    passes(&fixture, "local_data").await;
    let refused = [("delete_emptydir_data", "false")];
    assert!(found_with(&fixture, "local_data", &refused).await[0].starts_with("blocker"));
    let fixture = running(Workload { empty_dir: true, ..Workload::daemon_set("logs") });
    assert_eq!(found_with(&fixture, "local_data", &refused).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_fails_closed_needs_a_second_node() {
    let with = |replicas, policy: &str, resource: &str| {
        let fixture = running(Workload::deployment("policy", replicas));
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "policy", "namespace": "default"},
            "spec": {"selector": {"app": "policy"}, "ports": [{"port": 443}]}});
        let webhook = json!({"name": "policy.example", "failurePolicy": policy,
            "clientConfig": {"service": {"namespace": "default", "name": "policy"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}]});
        let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "policy"}, "webhooks": [webhook]});
        fixture.twin().load([service, configuration]).unwrap();
        fixture
    };
    for (resource, start) in [
        ("pods", "blocker [webhooks] webhook policy.example: it fails closed and must admit"),
        (
            "services",
            "warning [webhooks] webhook policy.example: it fails closed, so what it admits",
        ),
    ] {
        let found = found_with(&with(2, "Fail", resource), "webhooks", &[("max_surge", "0")]).await;
        assert!(found.len() == 1 && found[0].starts_with(start), "{found:?}");
    }
    trips(&with(1, "Fail", "pods"), "webhooks", "warning", "only one node serves it").await;
    passes(&with(1, "Ignore", "pods"), "webhooks").await;
}

#[tokio::test(start_paused = true)]
async fn f34_a_removed_api_blocks_while_it_is_called_or_written() {
    let budgets =
        |version: &str| format!("/apis/policy/{version}/namespaces/default/poddisruptionbudgets");
    let write = async |fixture: &Fixture, version| {
        let budget = json!({"metadata": {"name": "old"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "none"}}}});
        fixture.kube("POST", &format!("{}?fieldManager=pipeline", budgets(version)), budget).await;
    };
    let fixture = hop("1.24.17", "1.25.16");
    write(&fixture, "v1").await;
    passes(&fixture, "removed_apis").await;
    fixture.kube("GET", &budgets("v1beta1"), Value::Null).await;
    trips(
        &fixture,
        "removed_apis",
        "blocker",
        "a client has called policy/v1beta1 PodDisruptionBudget",
    )
    .await;

    let (early, late) = (hop("1.23.17", "1.24.17"), hop("1.24.17", "1.25.16"));
    for fixture in [&early, &late] {
        write(fixture, "v1beta1").await;
    }
    passes(&early, "removed_apis").await;
    trips(
        &late,
        "removed_apis",
        "blocker",
        "PodDisruptionBudget default/old: pipeline wrote it as policy/v1beta1",
    )
    .await;
    late.twin().load([json!({"apiVersion": "policy/v1beta1", "kind": "PodSecurityPolicy", "metadata": {"name": "strict"}})]).unwrap();
    trips(&late, "removed_apis", "blocker", "PodSecurityPolicy strict").await;
    late.assert_upgraded(&late.upgrade(&[("skip_checks", "removed_apis")]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_helm_release_counts_by_its_deployed_manifest_and_its_values_stay_secret() {
    let with = |api_version: &str, status: &str| {
        let manifest = format!(
            "---\nkind: Secret\napiVersion: v1\n---\n# Source: jobs.yaml\napiVersion: \"{api_version}\"\nkind: CronJob\n"
        );
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        write!(packer, "{}", json!({"manifest": manifest, "config": {"password": "do-not-log"}}))
            .unwrap();
        let release = BASE64_STANDARD.encode(BASE64_STANDARD.encode(packer.finish().unwrap()));
        let metadata = json!({"name": "sh.helm.release.v1.reports.v1", "namespace": "shop", "labels": {"owner": "helm", "name": "reports", "status": status}});
        let fixture = hop("1.24.17", "1.25.16");
        fixture.twin().load([json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"release": release}})]).unwrap();
        fixture
    };
    let fixture = with("batch/v1beta1", "deployed");
    trips(&fixture, "removed_apis", "blocker", "Helm release shop/reports").await;
    assert!(!fixture.findings().concat().contains("do-not-log"));
    passes(&with("batch/v1", "deployed"), "removed_apis").await;
    passes(&with("batch/v1beta1", "superseded"), "removed_apis").await;
}

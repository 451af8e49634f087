//! Agents, and the workloads on them.

use std::time::Duration;

use replank::engine::Status;
use replank::rehearsal::twin::{Amount, Budget, Fault, NodeSettings, Workload};
use serde_json::{Value, json};

use crate::fixture::{Fixture, OLD, resize, said};

fn with_workload(workload: Workload) -> Fixture {
    Fixture::with("minimal", |sample| sample.description.workloads.push(workload))
}

/// Its one pod is evicted before the next is made.
async fn without_overlap() -> Fixture {
    let (fixture, strategy) =
        (Fixture::of("minimal"), json!({"type": "Recreate", "rollingUpdate": null}));
    let path = "/apis/apps/v1/namespaces/shop/deployments/storefront";
    fixture.kube("PATCH", path, json!({"spec": {"strategy": strategy}})).await;
    fixture
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_allows_nothing_keeps_its_vm_and_is_named() {
    let fixture = with_workload(
        Workload::deployment("ledger", 1).with_budget(Budget::MaxUnavailable(Amount::Count(0))),
    );
    let outcome = fixture.upgrade(&[("drain_timeout", "5m"), ("skip_checks", "budgets")]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["gave up after 5m", "pod default/ledger-", "disruption budget ledger"],
    );
    assert_eq!(fixture.node("web-0").await["spec"]["unschedulable"], Value::Null);
    fixture.assert_unmarked().await;

    fixture
        .kube(
            "DELETE",
            "/apis/policy/v1/namespaces/default/poddisruptionbudgets/ledger",
            Value::Null,
        )
        .await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(fixture.twin().vms_made(), 4, "the successor is used, not made again");
}

#[tokio::test(start_paused = true)]
async fn f20_no_flag_overrides_a_budget_and_a_step_that_deletes_the_pod_does() {
    let fixture = with_workload(
        Workload::deployment("ledger", 1).with_budget(Budget::MaxUnavailable(Amount::Count(0))),
    );
    let pod = async || {
        fixture.kube("GET", "/api/v1/namespaces/default/pods", Value::Null).await["items"][0]
            .clone()
    };
    let name = pod().await["metadata"]["name"].clone();
    let consents = [
        ("force", "true"),
        ("skip_checks", "budgets"),
        ("evict_unmanaged_pods", "true"),
        ("delete_emptydir_data", "true"),
    ];
    fixture.assert_stopped(&fixture.upgrade(&consents).await, Status::Failed, &["budget ledger"]);
    assert_eq!(pod().await["metadata"]["name"], name);

    let node = fixture.vm("web-0");
    let steps = format!(
        "  cordon: {{ uses: kube/cordon, with: {{ node: {node} }} }}
  delete: {{ uses: kube/delete, needs: [cordon], with: {{ kind: Pod, namespace: default, name: {name} }} }}
  drain: {{ uses: kube/drain, needs: [delete], with: {{ node: {node} }} }}"
    );
    let outcome = fixture.steps(&steps).await;
    assert_eq!(outcome.status, Status::Succeeded, "{}", said(&outcome));
    assert_eq!(pod().await["spec"]["nodeName"], fixture.vm("web-1"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_nothing_would_make_again_needs_consent() {
    let fixture = with_workload(Workload::bare_pod("one-off"));
    fixture.assert_stopped(
        &fixture.upgrade(&[("skip_checks", "lost_pods")]).await,
        Status::Failed,
        &["would lose pod default/one-off", "evict_unmanaged_pods"],
    );
    fixture.assert_upgraded(&fixture.upgrade(&[("evict_unmanaged_pods", "true")]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_pod_and_its_volume_are_waited_for() {
    let fixture = Fixture::with("minimal", |sample| {
        let archive = Workload {
            grace_period: Duration::from_secs(600),
            volume: true,
            ..Workload::deployment("archive", 1)
        };
        sample.description.workloads.push(archive);
        sample.description.delays.volume_detach = Duration::from_secs(240);
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    let first = |method: &str, end: &str| {
        fixture
            .twin()
            .requests()
            .into_iter()
            .find(|it| it.method == method && it.path.ends_with(end))
            .unwrap()
            .at
    };
    assert!(
        first("DELETE", &fixture.vm("web-0")) - first("POST", "/eviction")
            >= Duration::from_secs(840)
    );
    assert!(fixture.said("1 volume(s) to detach"));
}

#[tokio::test(start_paused = true)]
async fn a_dead_node_goes_first_and_its_pods_are_not_waited_for() {
    for surge in ["1", "0"] {
        let fixture = Fixture::of("three-masters");
        fixture.inject(Fault::PowerOff { vm: fixture.vm("web-1") });
        crate::fixture::sleep(400).await;
        fixture.assert_upgraded(&fixture.upgrade(&[("max_surge", surge)]).await).await;
        assert_eq!(fixture.twin().fewest_ready("web"), 2, "no healthy node goes while it is down");
    }
}

#[tokio::test(start_paused = true)]
async fn successors_inherit_labels_annotations_taints_and_cordons_across_a_crash() {
    let fixture = Fixture::with("three-masters", |sample| {
        sample.description.nodes.push(NodeSettings {
            node: "k8s-web-31415926-2".into(),
            cordoned: true,
            ..Default::default()
        });
    });
    fixture.crash_when(&[], |fixture| fixture.machine("web-3").is_some()).await;
    let pods_land_only_after_the_taint = async {
        fixture
            .until(|fixture| fixture.machine("web2-3").is_some_and(|machine| machine.ready))
            .await;
        assert_eq!(
            fixture.node("web2-3").await["spec"]["taints"][0]["key"],
            "shop.example/dedicated"
        );
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), pods_land_only_after_the_taint);
    fixture.assert_upgraded(&outcome).await;
    let metadata = &fixture.node("web-3").await["metadata"];
    assert_eq!(metadata["labels"]["shop.example/tier"], "gold");
    assert_eq!(metadata["labels"]["kubernetes.io/hostname"], fixture.vm("web-3"));
    assert_eq!(metadata["annotations"]["shop.example/owner"], "storefront-team");
    for (vm, cordoned) in [("web-3", Value::Null), ("web-4", Value::Null), ("web-5", json!(true))] {
        assert_eq!(fixture.node(vm).await["spec"]["unschedulable"], cordoned);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_never_joins_is_removed_and_the_pool_goes_no_further() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 6));
    let outcome = fixture.inject(Fault::NodeNeverJoins { vm: "web".into() }).upgrade(&[]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &[&format!("{} to register", fixture.vm("web-6"))],
    );
    assert_eq!(
        (
            fixture.twin().vms_made(),
            fixture.twin().machines().len(),
            fixture.twin().fewest_ready("web")
        ),
        (4, 9, 6)
    );
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn the_old_vm_stays_if_its_pods_do_not_come_up_elsewhere() {
    let fixture = without_overlap().await;
    let leave_no_room = async {
        fixture.until(|fixture| fixture.has_started("/exclude")).await;
        fixture
            .kube(
                "PATCH",
                &format!("/api/v1/nodes/{}", fixture.vm("web-1")),
                json!({"spec": {"unschedulable": true}}),
            )
            .await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), leave_no_room);
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["pod shop/storefront-", "which replaces an evicted one, to be ready"],
    );
    assert_eq!(fixture.version_of("web-0").as_deref(), Some(OLD));
}

#[tokio::test(start_paused = true)]
async fn a_rerun_still_waits_for_the_pods_that_an_earlier_drain_displaced() {
    let fixture = without_overlap().await;
    fixture.crash_when(&[], |fixture| fixture.has_started("/exclude")).await;
    fixture
        .kube(
            "PATCH",
            &format!("/api/v1/nodes/{}", fixture.vm("web-1")),
            json!({"spec": {"unschedulable": true}}),
        )
        .await;
    fixture.crash_when(&[], |fixture| fixture.said("which replaces an evicted one")).await;
    fixture.assert_stopped(
        &fixture.elsewhere().upgrade(&[]).await,
        Status::Failed,
        &["which replaces an evicted one"],
    );
    assert_eq!(fixture.version_of("web-0").as_deref(), Some(OLD));
}

#[tokio::test(start_paused = true)]
async fn a_pool_that_has_been_begun_follows_a_changed_surge() {
    let fixture = Fixture::of("three-masters");
    let outcome = fixture
        .inject(Fault::FailDeployment { vm: fixture.vm("web-4"), times: 99 })
        .upgrade(&[])
        .await;
    fixture.assert_stopped(&outcome, Status::Failed, &[&fixture.vm("web-4")]);
    fixture.assert_upgraded(&fixture.upgrade(&[("max_surge", "0")]).await).await;
    assert!(fixture.machine("web-1").is_some() && fixture.machine("web-2").is_some());
}

#[tokio::test(start_paused = true)]
async fn a_node_leaves_the_load_balancers_before_its_drain_and_its_successor_does_not() {
    const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
    let fixture = Fixture::of("minimal");
    let watch = async {
        fixture.until(|fixture| fixture.has_started("/exclude")).await;
        crate::fixture::sleep(80).await;
        let node = fixture.node("web-0").await;
        assert_eq!(
            (&node["metadata"]["labels"][EXCLUDED], &node["spec"]["unschedulable"]),
            (&json!("true"), &Value::Null)
        );
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[("settle", "90s")]), watch);
    fixture.assert_upgraded(&outcome).await;
    assert_eq!(fixture.node("web-1").await["metadata"]["labels"][EXCLUDED], Value::Null);
}

#[tokio::test(start_paused = true)]
async fn f21_a_volume_that_stays_attached_past_its_limit_fails_the_drain() {
    let fixture = Fixture::with("minimal", |sample| {
        sample.description.workloads =
            vec![Workload { volume: true, ..Workload::deployment("archive", 1) }];
        sample.description.delays.volume_detach = Duration::from_secs(240);
    });
    let with = format!("node: {}, volume_timeout: 2m", fixture.vm("web-0"));
    let outcome =
        fixture.steps(&format!("  drain: {{ uses: kube/drain, with: {{ {with} }} }}")).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["gave up after 2m", "1 volume(s) to detach"],
    );
    fixture.assert_unmarked().await;
}

#[tokio::test(start_paused = true)]
async fn f21_an_upgrade_takes_that_limit_too() {
    let fixture = Fixture::of("three-masters");
    let outcome = fixture.upgrade(&[("volume_timeout", "1s")]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["gave up after 1s", "1 volume(s) to detach"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_drains_no_agent_while_the_controller_manager_is_silent() {
    let fixture = Fixture::of("minimal");
    let lease = json!({"metadata": {"name": "kube-controller-manager"}, "spec": {"holderIdentity": "gone"}});
    fixture.kube("POST", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", lease).await;
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Failed, &["to renew its lease"]);
    assert!(fixture.changes().iter().all(|change| !change.contains("/shop/pods/")));
}

#[tokio::test(start_paused = true)]
async fn f24_a_pod_that_was_down_before_is_reported_apart_and_holds_nothing_up() {
    let fixture = Fixture::of("minimal");
    let labels = json!({"app": "half"});
    let containers = json!([{"name": "main", "image": "registry.example/half:1"}]);
    let mut pod = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let set = json!({"metadata": {"name": "half"}, "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": pod}});
    let sets = "/apis/apps/v1/namespaces/default/replicasets";

    fixture.kube("POST", sets, set).await;
    crate::fixture::sleep(60).await;
    // Its third pod asks for a node that there will never be.
    pod["spec"]["nodeSelector"] = json!({"shop.example/tier": "none"});
    let path = format!("{sets}/half");
    fixture.kube("PATCH", &path, json!({"spec": {"replicas": 3, "template": pod}})).await;
    crate::fixture::sleep(60).await;
    let anywhere = json!({"spec": {"template": {"spec": {"nodeSelector": null}}}});
    fixture.kube("PATCH", &path, anywhere).await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said("was not ready before the drain, and is not waited for"));
}

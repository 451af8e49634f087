//! The whole pipeline: its order, its scope, its failures and its reruns.

use replank::engine::Status;
use replank::rehearsal::twin::{Amount, Budget, Fault, Workload};
use serde_json::{Value, json};

use super::{MASTERS, WORKERS, stage};
use crate::desk::Desk;
use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage};

const APPLY: &str = "kubeadm upgrade apply";
const NODE: &str = "kubeadm upgrade node";

#[tokio::test(start_paused = true)]
async fn the_snapshot_comes_first_then_every_api_server_then_the_kubelets() {
    let stage = stage();
    let outcome = stage.kubeadm_upgrade(&[]).await;
    stage.assert_upgraded(&outcome).await;
    assert_eq!(stage.ran(APPLY), ["control-plane-0"]);
    assert_eq!(stage.ran(NODE), [&MASTERS[1..], &WORKERS].concat());
    assert_eq!(stage.ran("systemctl restart"), [MASTERS, WORKERS].concat());
    let commands = stage.twin().commands();
    let first = |name: &str| commands.iter().position(|it| it.name == name).unwrap();
    assert!(first("kubectl") < first("apt-get install") && first("apt-get install") < first(APPLY));
    assert_eq!([stage.twin().fewest_ready("master"), stage.twin().fewest_ready("worker")], [2, 2]);
    assert_eq!((stage.twin().vms_made(), stage.azure_requests()), (0, 0));

    let snapshot = outcome.outputs.get("etcd_snapshot").unwrap();
    let path = snapshot.get("path").unwrap().to_string();
    assert!(stage.on("control-plane-0", &format!("test -s {path}")).is_some(), "{snapshot}");
    let store =
        stage.kube("GET", "/api/v1/namespaces/kube-system/configmaps/replank", Value::Null).await;
    assert!(store["data"].as_object().is_none_or(|data| data.is_empty()), "{store}");
    let unit =
        stage.on("control-plane-0", "systemctl show --property=LoadState replank-kubeadm.service");
    assert!(unit.unwrap().contains("not-found"));

    let before = stage.twin().commands().iter().filter(|it| it.changes).count();
    stage.assert_upgraded(&stage.kubeadm_upgrade(&[]).await).await;
    assert_eq!(stage.twin().commands().iter().filter(|it| it.changes).count(), before);
}

#[tokio::test(start_paused = true)]
async fn workers_go_so_many_at_a_time_after_a_canary() {
    let stage = stage();
    stage.assert_upgraded(&stage.kubeadm_upgrade(&[("max_unavailable", "2")]).await).await;
    let commands = stage.twin().commands();
    let at = |name: &str, short: &str| {
        commands.iter().find(|it| it.name == name && it.machine == stage.vm(short)).unwrap().at
    };
    assert!(at("systemctl restart", "worker-0") < at(NODE, "worker-1"));
    assert!(at(NODE, "worker-2") < at("systemctl restart", "worker-1"));
}

#[tokio::test(start_paused = true)]
async fn the_control_plane_one_night_and_chosen_workers_the_next() {
    let stage = stage();
    let outcome = stage.kubeadm_upgrade(&[("control_plane_only", "true")]).await;
    stage.assert_succeeded(&outcome);
    assert!(
        outcome.outputs.get("left_outdated").unwrap().to_string().contains(&stage.vm("worker-2"))
    );
    assert!(stage.twin().commands().iter().all(|it| it.machine.contains("control-plane")));

    stage.assert_succeeded(&stage.kubeadm_upgrade(&[("except", &stage.vm("worker-1"))]).await);
    assert_eq!(WORKERS.map(|it| stage.version_of(it).unwrap()), [NEW, OLD, NEW]);
    stage.assert_upgraded(&stage.kubeadm_upgrade(&[("nodes", &stage.vm("worker-1"))]).await).await;
    assert_eq!((stage.ran(APPLY).len(), stage.ran("kubectl").len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_rerun_follows_the_kubeadm_that_runs_with_the_journal_or_without() {
    for (command, count) in [(APPLY, 1), (NODE, 1)] {
        for has_journal in [true, false] {
            let stage = stage();
            stage.kill("kubeadm-upgrade", |stage| stage.ran(command).len() == count).await;
            let rerun = if has_journal { stage.clone() } else { stage.elsewhere() };
            stage.assert_upgraded(&rerun.kubeadm_upgrade(&[]).await).await;
            assert!(rerun.said("was started earlier"));
            assert_eq!((stage.ran(APPLY).len(), stage.ran(NODE).len()), (1, 5));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_canary_that_stays_down_stops_this_run_and_the_next() {
    let stage = stage();
    stage.inject(Fault::NodeNeverJoins { vm: "worker-0".into() });
    let outcome = stage.kubeadm_upgrade(&[("max_unavailable", "3")]).await;
    stage.assert_stopped(&outcome, Status::Failed, &["worker-0", "journalctl -u kubelet"]);
    let elsewhere = stage.elsewhere();
    assert_ne!(
        elsewhere.kubeadm_upgrade(&[("max_unavailable", "3")]).await.status,
        Status::Succeeded
    );
    assert_eq!(WORKERS[1..].iter().filter(|it| stage.version_of(it).unwrap() == OLD).count(), 2);

    stage.twin().clear_faults();
    stage.assert_upgraded(&elsewhere.kubeadm_upgrade(&[("max_unavailable", "3")]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_canary_whose_pods_never_come_up_stops_a_rerun_without_the_journal_too() {
    let stage = stage();
    stage.assert_succeeded(&stage.kubeadm_upgrade(&[("control_plane_only", "true")]).await);
    // Its next pods fit nowhere, and those that run stay.
    let selector =
        json!({"spec": {"template": {"spec": {"nodeSelector": {"shop.example/tier": "none"}}}}});
    let labels = json!({"app": "picky"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "picky:1"}]}});
    let set = json!({"metadata": {"name": "picky"}, "spec": {"replicas": 6, "selector": {"matchLabels": labels}, "template": pod}});
    let sets = "/apis/apps/v1/namespaces/default/replicasets";
    stage.kube("POST", sets, set).await;
    crate::stage::sleep(60).await;
    stage.kube("PATCH", &format!("{sets}/picky"), selector).await;
    for stage in [stage.elsewhere(), stage.elsewhere()] {
        stage.assert_stopped(
            &stage.kubeadm_upgrade(&[]).await,
            Status::Failed,
            &["which replaces an evicted one"],
        );
        assert_eq!(WORKERS.map(|it| stage.version_of(it).unwrap()), [NEW, OLD, OLD]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_kubeadm_that_failed_and_changed_nothing_relaxes_no_later_check() {
    let stage = stage();
    stage.inject(Fault::FailDeployment { vm: "master-0".into(), times: 1 });
    stage.assert_stopped(
        &stage.kubeadm_upgrade(&[]).await,
        Status::Failed,
        &["exited with code 1"],
    );
    let budget = json!({"spec": {"minAvailable": 4}});
    stage
        .kube("PATCH", "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/storefront", budget)
        .await;
    stage.assert_stopped(
        &stage.elsewhere().kubeadm_upgrade(&[]).await,
        Status::Refused,
        &["[budgets]"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_that_comes_back_at_the_old_version_is_no_success() {
    let stage = stage();
    stage.inject(Fault::BootsOldVersion { vm: "worker-1".into() });
    stage.assert_stopped(&stage.kubeadm_upgrade(&[]).await, Status::Failed, &["it runs 1.33.4"]);
    stage.assert_unmarked().await;
}

#[tokio::test(start_paused = true)]
async fn a_blocked_drain_restarts_no_kubelet_under_its_pods() {
    let stage = Stage::with("kubeadm", |sample| {
        let ledger =
            Workload::deployment("ledger", 3).with_budget(Budget::MinAvailable(Amount::Count(3)));
        sample.description.workloads = vec![ledger];
    });
    stage.assert_refused(&stage.kubeadm_upgrade(&[]).await, &["[budgets]", "ledger"]);
    let outcome = stage.kubeadm_upgrade(&[("skip_checks", "budgets")]).await;
    stage.assert_stopped(&outcome, Status::Failed, &["ledger", "to be let go"]);
    assert_eq!(stage.ran("systemctl restart"), MASTERS);
    stage.assert_unmarked().await;
}

#[tokio::test(start_paused = true)]
async fn one_master_and_one_worker_whose_pods_fit_nowhere_else() {
    let stage = Stage::with("kubeadm", |sample| {
        sample.machines_mut().retain(|machine| machine.name.ends_with("-0"));
        sample.description.workloads = vec![Workload::deployment("storefront", 2)];
    });
    stage.assert_upgraded(&stage.kubeadm_upgrade(&[]).await).await;
    assert!(stage.said("The API is away") && stage.said("which replaces an evicted one"));
}

#[test]
fn it_calls_the_hooks_of_upgrade_and_takes_its_flags() {
    let hooks = r#"
fn before_upgrade(ctx) { log(`hook: ${ctx.masters.len()} and ${ctx.agents.len()}`) }
fn before_node(ctx) { log(`hook: before ${ctx.node.pool} ${ctx.node.version}`) }
fn after_node(ctx) { log(`hook: after ${ctx.node.successor}`) }
fn after_control_plane(ctx) { log(`hook: ${ctx.masters.len()} masters`) }
fn after_pool(ctx) { log(`hook: pool ${ctx.pool}`) }
fn after_upgrade(ctx) { log(`hook: left ${ctx.left_outdated.len()}`) }
"#;
    let said = [
        "hook: 3 and 3",
        "before workers 1.33.4",
        "after worker-0",
        "3 masters",
        "pool workers",
        "left 0",
    ];
    let ran = Desk::new()
        .file("hooks.rhai", hooks)
        .run("rehearse kubeadm-upgrade --hooks hooks.rhai --max-unavailable 2");
    let ran = ran.expect(0, &said).expect(0, &["workers 2 at a time", "Harm: none"]);
    assert_eq!(ran.stderr.matches("hook: before master").count(), 6);
    Desk::new()
        .run("run kubeadm-upgrade -k 1.34.3 --max-surge 1")
        .expect(2, &["--max-surge is for aks-engine clusters"]);
}

#[test]
fn it_takes_the_addon_migrations_of_upgrade() {
    let migration = "addon: metrics-server\nscript: m.rhai\n\
        hops: [{ from: '<0.4', to: 0.4.0, phase: after_control_plane, apply: raise, verify: runs }]";
    let script = r#"
fn detect(ctx) { addon::running_version("Deployment", "metrics-server", "metrics-server") }
fn raise(ctx) { addon::set_image("Deployment", "metrics-server", #{ "metrics-server": ":v0.4.0" }); }
fn runs(ctx) { detect(ctx) == ctx.to }
"#;
    let desk = Desk::new().file("m/migration.yaml", migration).file("m/m.rhai", script);
    let old = crate::desk::repository("examples/migrations/metrics-server-0.3.7.yaml");
    let line = format!("rehearse kubeadm-upgrade --load {old} --migrations m --output json");
    let last = desk.run(&line).expect(0, &[]).events().pop().unwrap();
    assert!(last["outputs"]["migrated"].to_string().contains("metrics-server"), "{last}");
}

#[test]
fn upgrade_test_runs_over_it() {
    let line = "rehearse upgrade-test --set upgrade=kubeadm-upgrade --set upgrade.install.folder=after/programs";
    Desk::new().run(line).expect(0, &["nodes_upgraded: 6", "Harm: none"]);
    Desk::new()
        .run(&format!("{line} --fault old-version:vm=worker-2"))
        .expect(1, &["it runs 1.33.4"]);
}

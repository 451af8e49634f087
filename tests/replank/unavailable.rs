//! Nodes that cannot take pods, and how many of those a run allows.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;
use serde_json::json;

use crate::stage::{OLD, Stage, resize, said, sleep};

async fn power_off(stage: &Stage, short: &str) {
    stage.inject(Fault::PowerOff { vm: stage.vm(short) });
    sleep(400).await;
}

fn three_agents() -> Stage {
    Stage::with("minimal", |sample| resize(sample, "web", 3))
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_down_leaves_none_to_spare() {
    let stage = Stage::of("kubeadm");
    power_off(&stage, "worker-2").await;
    let down = stage.vm("worker-2");
    for pipeline in ["kubeadm-upgrade", "rolling-reboot"] {
        let outcome = stage.run(pipeline, &[("except", &down)]).await;
        stage.assert_refused_untouched(&outcome, &["[max_unavailable]", &down]);
    }
    let nodes = format!("{},{}", stage.vm("worker-0"), stage.vm("worker-1"));
    let outcome = stage.run("rolling-reboot", &[("nodes", &nodes), ("max_unavailable", "2")]).await;
    stage.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert!(stage.said("Drain the workers 1 at a time"));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_down_counts_where_agents_are_rebuilt_in_place() {
    let stage = three_agents();
    power_off(&stage, "web-2").await;
    let (serving, down) = (stage.vm("web-0"), stage.vm("web-2"));
    let refresh = async |nodes: &str| {
        stage.run("node-refresh", &[("nodes", nodes), ("max_surge", "0")]).await
    };
    stage
        .assert_refused_untouched(&refresh(&serving).await, &["[max_unavailable] pool web", &down]);
    // Rebuilding the one that is down makes room.
    stage.assert_stopped(&refresh(&format!("{serving},{down}")).await, Status::Succeeded, &[]);
    assert_eq!((stage.twin().vms_made(), stage.twin().fewest_ready("web")), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_goes_down_during_the_run_counts() {
    for (stage, pipeline, pool, input) in [
        (three_agents(), "node-refresh", "web", ("max_surge", "0")),
        (Stage::of("kubeadm"), "rolling-reboot", "worker", ("except", "control-plane-0")),
    ] {
        let [second, last] = [1, 2].map(|index| format!("{pool}-{index}"));
        let fail = async {
            stage.until(|stage| stage.has_started("/exclude")).await;
            stage.inject(Fault::PowerOff { vm: stage.vm(&last) });
        };
        let inputs = [input];
        let (outcome, ()) = tokio::join!(stage.run(pipeline, &inputs), fail);
        let words = format!("{} cannot be spared", stage.vm(&second));
        assert!(
            outcome.status == Status::Failed && said(&outcome).contains(&words),
            "{}",
            said(&outcome)
        );
        stage.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_node_that_cannot_take_pods_does_not_count() {
    let vm = || "web".to_owned();
    for (fault, words) in [
        (Fault::NodeNeverInitialized { vm: vm() }, "the taint `uninitialized`"),
        (Fault::NetworkUnavailable { vm: vm() }, "NetworkUnavailable"),
    ] {
        let stage = Stage::of("minimal");
        let old = stage.machine("web-0").unwrap().vm_id;
        let outcome = stage.inject(fault).run("node-refresh", &[("vm_timeout", "3m")]).await;
        stage.assert_stopped(&outcome, Status::Failed, &[words]);
        assert_eq!(Vec::from_iter(stage.pool("web").into_iter().map(|it| it.vm_id)), [old]);
        assert!(!stage.has_started("surge/drain"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_comes_back_without_a_network_stops_the_next_and_fails_verification() {
    let stage = Stage::of("kubeadm");
    stage.inject(Fault::NetworkUnavailable { vm: "worker-0".into() });
    let nodes = format!("{},{}", stage.vm("worker-0"), stage.vm("worker-1"));
    let outcome = stage.run("rolling-reboot", &[("nodes", &nodes), ("node_timeout", "3m")]).await;
    stage.assert_stopped(&outcome, Status::Failed, &["NetworkUnavailable"]);
    let reboots = stage.twin().commands().into_iter().filter(|it| it.name == "systemctl reboot");
    assert_eq!(reboots.count(), 1);
    let outcome = stage.run("kubeadm-upgrade", &[("version", OLD)]).await;
    assert!(outcome.status == Status::Refused && said(&outcome).contains("NetworkUnavailable"));

    let stage = Stage::of("minimal");
    stage.inject(Fault::NetworkUnavailable { vm: "web".into() }).twin().reboot(&stage.vm("web-0"));
    sleep(300).await;
    assert!(said(&stage.run("verify", &[]).await).contains("NetworkUnavailable"));
}

#[tokio::test(start_paused = true)]
async fn a_master_may_be_uninitialized_only_until_every_master_runs_a_cloud_controller() {
    let stage = Stage::of("minimal");
    let node = stage.vm("master-0");
    let taint = json!({"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"});
    stage
        .kube("PATCH", &format!("/api/v1/nodes/{node}"), json!({"spec": {"taints": [taint]}}))
        .await;
    let wait = format!("  wait: {{ uses: kube/wait-node, with: {{ node: {node}, timeout: 1m }} }}");
    stage.assert_stopped(&stage.steps(&wait).await, Status::Failed, &["`uninitialized`"]);
    for (index, status) in
        [Status::Succeeded, Status::Succeeded, Status::Failed].into_iter().enumerate()
    {
        let master = stage.vm(&format!("master-{index}"));
        let metadata = json!({"name": format!("cloud-controller-manager-{master}"), "namespace": "kube-system",
            "labels": {"component": "cloud-controller-manager"}});
        let spec = json!({"nodeName": master, "containers": [{"name": "c", "image": "registry.example/c:1"}]});
        stage
            .twin()
            .load([json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})])
            .unwrap();
        assert_eq!(stage.steps(&wait).await.status, status, "{master}");
    }
}

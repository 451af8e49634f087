//! Nodes that cannot take pods, and how many of those a run allows.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;
use serde_json::json;

use crate::fixture::{Fixture, OLD, resize, said, sleep};

async fn power_off(fixture: &Fixture, short: &str) {
    fixture.inject(Fault::PowerOff { vm: fixture.vm(short) });
    sleep(400).await;
}

fn three_agents() -> Fixture {
    Fixture::with("minimal", |sample| resize(sample, "web", 3))
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_down_leaves_none_to_spare() {
    let fixture = Fixture::of("kubeadm");
    power_off(&fixture, "worker-2").await;
    let down = fixture.vm("worker-2");
    for pipeline in ["kubeadm-upgrade", "rolling-reboot"] {
        let outcome = fixture.run(pipeline, &[("except", &down)]).await;
        fixture.assert_refused_untouched(&outcome, &["[max_unavailable]", &down]);
    }
    let nodes = format!("{},{}", fixture.vm("worker-0"), fixture.vm("worker-1"));
    let outcome =
        fixture.run("rolling-reboot", &[("nodes", &nodes), ("max_unavailable", "2")]).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert!(fixture.said("Drain the workers 1 at a time"));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_down_counts_where_agents_are_rebuilt_in_place() {
    let fixture = three_agents();
    power_off(&fixture, "web-2").await;
    let (serving, down) = (fixture.vm("web-0"), fixture.vm("web-2"));
    let refresh = async |nodes: &str| {
        fixture.run("node-refresh", &[("nodes", nodes), ("max_surge", "0")]).await
    };
    fixture
        .assert_refused_untouched(&refresh(&serving).await, &["[max_unavailable] pool web", &down]);
    // Rebuilding the one that is down makes room.
    fixture.assert_stopped(&refresh(&format!("{serving},{down}")).await, Status::Succeeded, &[]);
    assert_eq!((fixture.twin().vms_made(), fixture.twin().fewest_ready("web")), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_goes_down_during_the_run_counts() {
    for (fixture, pipeline, pool, input) in [
        (three_agents(), "node-refresh", "web", ("max_surge", "0")),
        (Fixture::of("kubeadm"), "rolling-reboot", "worker", ("except", "control-plane-0")),
    ] {
        let [second, last] = [1, 2].map(|index| format!("{pool}-{index}"));
        let fail = async {
            fixture.until(|fixture| fixture.has_started("/exclude")).await;
            fixture.inject(Fault::PowerOff { vm: fixture.vm(&last) });
        };
        let inputs = [input];
        let (outcome, ()) = tokio::join!(fixture.run(pipeline, &inputs), fail);
        let words = format!("{} cannot be spared", fixture.vm(&second));
        assert!(
            outcome.status == Status::Failed && said(&outcome).contains(&words),
            "{}",
            said(&outcome)
        );
        fixture.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_node_that_cannot_take_pods_does_not_count() {
    let vm = || "web".to_owned();
    for (fault, words) in [
        (Fault::NodeNeverInitialized { vm: vm() }, "the taint `uninitialized`"),
        (Fault::NetworkUnavailable { vm: vm() }, "NetworkUnavailable"),
    ] {
        let fixture = Fixture::of("minimal");
        let old = fixture.machine("web-0").unwrap().vm_id;
        let outcome = fixture.inject(fault).run("node-refresh", &[("vm_timeout", "3m")]).await;
        fixture.assert_stopped(&outcome, Status::Failed, &[words]);
        assert_eq!(Vec::from_iter(fixture.pool("web").into_iter().map(|it| it.vm_id)), [old]);
        assert!(!fixture.has_started("surge/drain"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_comes_back_without_a_network_stops_the_next_and_fails_verification() {
    let fixture = Fixture::of("kubeadm");
    fixture.inject(Fault::NetworkUnavailable { vm: "worker-0".into() });
    let nodes = format!("{},{}", fixture.vm("worker-0"), fixture.vm("worker-1"));
    let outcome = fixture.run("rolling-reboot", &[("nodes", &nodes), ("node_timeout", "3m")]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["NetworkUnavailable"]);
    let reboots = fixture.twin().commands().into_iter().filter(|it| it.name == "systemctl reboot");
    assert_eq!(reboots.count(), 1);
    let outcome = fixture.run("kubeadm-upgrade", &[("version", OLD)]).await;
    assert!(outcome.status == Status::Refused && said(&outcome).contains("NetworkUnavailable"));

    let fixture = Fixture::of("minimal");
    fixture
        .inject(Fault::NetworkUnavailable { vm: "web".into() })
        .twin()
        .reboot(&fixture.vm("web-0"));
    sleep(300).await;
    assert!(said(&fixture.run("verify", &[]).await).contains("NetworkUnavailable"));
}

#[tokio::test(start_paused = true)]
async fn a_master_may_be_uninitialized_only_until_every_master_runs_a_cloud_controller() {
    let fixture = Fixture::of("minimal");
    let node = fixture.vm("master-0");
    let taint = json!({"key": "node.cloudprovider.kubernetes.io/uninitialized", "value": "true", "effect": "NoSchedule"});
    fixture
        .kube("PATCH", &format!("/api/v1/nodes/{node}"), json!({"spec": {"taints": [taint]}}))
        .await;
    let wait = format!("  wait: {{ uses: kube/wait-node, with: {{ node: {node}, timeout: 1m }} }}");
    fixture.assert_stopped(&fixture.steps(&wait).await, Status::Failed, &["`uninitialized`"]);
    for (index, status) in
        [Status::Succeeded, Status::Succeeded, Status::Failed].into_iter().enumerate()
    {
        let master = fixture.vm(&format!("master-{index}"));
        let metadata = json!({"name": format!("cloud-controller-manager-{master}"), "namespace": "kube-system",
            "labels": {"component": "cloud-controller-manager"}});
        let spec = json!({"nodeName": master, "containers": [{"name": "c", "image": "registry.example/c:1"}]});
        fixture
            .twin()
            .load([json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})])
            .unwrap();
        assert_eq!(fixture.steps(&wait).await.status, status, "{master}");
    }
}

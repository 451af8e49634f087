//! Machines that fail after a run has finished them, and masters that are unhealthy in any way.

use std::time::Duration;

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Harm, Outcome, PlainMachine};
use serde_json::json;

use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage, resize, said};

fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

fn api_servers_die(after: u64) -> Fault {
    Fault::UnhealthyAfter { vm: "master".into(), after: minutes(after) }
}

/// Every master serves. It asks the product, whose look the twin answers.
async fn assert_control_plane_is_healthy(stage: &Stage) {
    let outcome = stage.steps("  check: { uses: kube/check-control-plane }").await;
    assert_eq!(outcome.status, Status::Succeeded, "{}", said(&outcome));
}

#[tokio::test(start_paused = true)]
async fn a_master_that_dies_after_it_settled_stops_the_run_and_is_brought_back() {
    for (sample, after) in [("minimal", 4), ("minimal", 8), ("minimal", 15), ("five-masters", 10)] {
        let stage = Stage::of(sample);
        let outcome = stage.inject(api_servers_die(after)).upgrade(&[]).await;
        let first = stage.vm("master-0");
        stage.assert_stopped(&outcome, Status::Failed, &["after it was rebuilt", &first]);
        assert_eq!(outcome.restored[0], format!("{first} was brought back at {OLD}."));
        assert_control_plane_is_healthy(&stage).await;
        assert!(stage.pool("web").iter().all(|it| it.version.as_deref() == Some(OLD)));
        stage.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_command_finishes_once_the_cause_is_mended() {
    let stage = Stage::of("minimal");
    let once = Fault::UnhealthyAfter { vm: stage.vm("master-0"), after: minutes(4) };
    assert_eq!(stage.inject(once).upgrade(&[]).await.restored.len(), 1);
    stage.twin().clear_faults();
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_as_a_master_is_brought_back_does_not_leave_it_down_for_another_that_has_failed() {
    let stage = Stage::of("minimal");
    stage.inject(api_servers_die(4));
    let is_deleted =
        |it: &Stage| it.said("removing the failed") && it.machine("master-0").is_none();
    stage.crash_when(&[], is_deleted).await;
    stage.twin().clear_faults();
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_that_dies_after_it_settled_is_brought_back() {
    let stage = Stage::of("one-master");
    let outcome = stage.inject(api_servers_die(4)).upgrade(&[]).await;
    assert_eq!(outcome.status, Status::Failed);
    assert_eq!(outcome.restored, [format!("{} was brought back at {OLD}.", stage.vm("master-0"))]);
    assert_eq!(outcome.owed, [], "{}", said(&outcome));
    assert_control_plane_is_healthy(&stage).await;
    stage.twin().clear_faults();
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn no_healthy_master_is_taken_while_another_lacks_its_scheduler_or_controller_manager() {
    for (component, words) in
        [("kube-scheduler", "its scheduler"), ("kube-controller-manager", "its controller manager")]
    {
        let stage = Stage::of("minimal");
        let sabotage = async {
            stage.until(|stage| stage.has_started("rebuild/discard")).await;
            let (vm, component) = (stage.vm("master-2"), component.to_owned());
            stage.inject(Fault::ComponentDown { vm, component });
        };
        let (outcome, ()) = tokio::join!(stage.upgrade(&[]), sabotage);
        stage.assert_stopped(&outcome, Status::Failed, &[words, &stage.vm("master-2")]);
        assert_eq!(stage.version_of("master-1").as_deref(), Some(OLD));
        stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_whose_finished_nodes_fail_keeps_its_other_nodes() {
    for surge in ["1", "0"] {
        let stage = Stage::with("minimal", |sample| resize(sample, "web", 6));
        stage.inject(Fault::KubeletDiesAfter { vm: "web".into(), after: minutes(4) });
        let outcome = stage.upgrade(&[("max_surge", surge)]).await;
        assert_eq!(outcome.status, Status::Failed);
        assert!(said(&outcome).contains("after it was rebuilt"), "{}", said(&outcome));
        assert!(!outcome.restored.is_empty(), "{}", said(&outcome));
        let ready = stage.pool("web").into_iter().filter(|it| it.ready).count();
        assert!(ready >= 5 && stage.twin().fewest_ready("web") >= 4, "{:#?}", stage.pool("web"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_gateways_error_or_a_tunnels_refusal_is_no_reason_to_delete_a_lone_master() {
    let stage = Stage::of("one-master");
    let break_the_gateway = async {
        stage.until(|stage| stage.has_started("/create")).await;
        let (method, path_contains) = ("GET".into(), "/api/v1/nodes".into());
        let outcome = Outcome::Status(502);
        stage.inject(Fault::Request { method, path_contains, skip: 0, times: u32::MAX, outcome });
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[]), break_the_gateway);
    assert_eq!((outcome.status, outcome.restored), (Status::Failed, vec![]));
    assert_eq!(stage.version_of("master-0").as_deref(), Some(NEW));

    let mut stage = Stage::of("one-master");
    stage.rehearsal.cluster_settings().api_is_relayed = true;
    let outcome = stage.inject(api_servers_die(4)).upgrade(&[]).await;
    assert_eq!((outcome.status, outcome.restored), (Status::Failed, vec![]));
    assert!(stage.said("cannot tell whether the new"));
    assert_eq!(stage.version_of("master-0").as_deref(), Some(NEW));
}

#[tokio::test(start_paused = true)]
async fn a_stopped_master_is_only_named_and_a_verified_run_rebuilds_nothing() {
    for (step, status) in
        [("after_control_plane", Status::Failed), ("after_upgrade", Status::Succeeded)]
    {
        let stage = Stage::of("minimal");
        let stop = async {
            stage.until(|stage| stage.has_started(step)).await;
            stage.inject(Fault::PowerOff { vm: stage.vm("master-0") });
            stage.machine("master-0").unwrap().vm_id
        };
        let (outcome, vm_id) = tokio::join!(stage.upgrade(&[]), stop);
        assert_eq!((outcome.status, outcome.restored), (status, vec![]));
        assert_eq!(stage.machine("master-0").unwrap().vm_id, vm_id);
    }
}

#[tokio::test(start_paused = true)]
async fn after_the_masters_night_an_agent_goes_back_to_its_own_version_with_its_labels() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 3));
    assert_eq!(said(&stage.upgrade(&[("control_plane_only", "true")]).await), "");
    let node = format!("/api/v1/nodes/{}", stage.vm("web-0"));
    stage.kube("PATCH", &node, json!({"metadata": {"labels": {"team": "books"}}})).await;
    stage.inject(Fault::KubeletDiesAfter { vm: stage.vm("web-0"), after: minutes(4) });
    let cloud_controller = async {
        stage.until(|stage| stage.said("removing the failed")).await;
        stage.kube("DELETE", &node, json!(null)).await;
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[("max_surge", "0")]), cloud_controller);
    assert_eq!(outcome.restored, [format!("{} was brought back at {OLD}.", stage.vm("web-0"))]);
    assert_eq!(stage.node("web-0").await["metadata"]["labels"]["team"], "books");
}

#[tokio::test(start_paused = true)]
async fn a_resumed_refresh_still_watches_the_nodes_that_it_had_finished() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 5));
    stage.inject(Fault::KubeletDiesAfter { vm: stage.vm("web-0"), after: minutes(8) });
    let inputs = [("max_surge", "0")];
    tokio::select! {
        () = stage.until(|stage| stage.machine("web-1").is_none()) => {}
        outcome = stage.run("node-refresh", &inputs) => panic!("it ended before the crash: {outcome:?}"),
    }
    let outcome = stage.elsewhere().run("node-refresh", &inputs).await;
    assert!(said(&outcome).contains("no further node is taken"), "{}", said(&outcome));
    assert!(stage.rehearsal.replaced().len() < 5);
}

#[tokio::test(start_paused = true)]
async fn kubeadm_stops_once_an_upgraded_api_server_or_worker_has_died() {
    let stage = Stage::of("kubeadm");
    let dies = Fault::UnhealthyAfter { vm: stage.vm("control-plane-0"), after: minutes(3) };
    let outcome = stage.inject(dies).run("kubeadm-upgrade", &[]).await;
    stage.assert_stopped(&outcome, Status::Failed, &[&stage.vm("control-plane-0"), "API server"]);
    assert!(stage.pool("worker").iter().all(|it| it.version.as_deref() == Some(OLD)));

    let stage = Stage::with("kubeadm", |sample| {
        let worker = |index| PlainMachine::worker(&format!("worker-{index}"), "worker", OLD);
        sample.machines_mut().extend((3..8).map(worker));
    });
    stage.inject(Fault::KubeletDiesAfter { vm: "worker".into(), after: minutes(1) });
    let outcome = stage.run("kubeadm-upgrade", &[]).await;
    assert_eq!(outcome.status, Status::Failed);
    assert!(said(&outcome).contains("its Node is not Ready"), "{}", said(&outcome));
    let upgraded = stage.pool("worker").into_iter().filter(|it| it.version.as_deref() == Some(NEW));
    assert!(upgraded.count() <= 3, "{}", said(&outcome));
    assert!(!stage.harm().iter().any(|it| matches!(it, Harm::QuorumLost { .. })));
}

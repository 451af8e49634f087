//! Machines that fail after a run has finished them, and masters that are unhealthy in any way.

use std::time::Duration;

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Harm, Outcome, PlainMachine};
use serde_json::json;

use crate::fixture::{Fixture, NEW, OLD, resize, said};
use crate::samples::SampleParts;

fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

fn api_servers_die(after: u64) -> Fault {
    Fault::UnhealthyAfter { vm: "master".into(), after: minutes(after) }
}

/// Every master serves. It asks the product, whose look the twin answers.
async fn assert_control_plane_is_healthy(fixture: &Fixture) {
    let outcome = fixture.steps("  check: { uses: kube/check-control-plane }").await;
    assert_eq!(outcome.status, Status::Succeeded, "{}", said(&outcome));
}

#[tokio::test(start_paused = true)]
async fn a_master_that_dies_after_it_settled_stops_the_run_and_is_brought_back() {
    for (sample, after) in [("minimal", 4), ("minimal", 8), ("minimal", 15), ("five-masters", 10)] {
        let fixture = Fixture::of(sample);
        let outcome = fixture.inject(api_servers_die(after)).upgrade(&[]).await;
        let first = fixture.vm("master-0");
        fixture.assert_stopped(&outcome, Status::Failed, &["after it was rebuilt", &first]);
        assert_eq!(outcome.restored[0], format!("{first} was brought back at {OLD}."));
        assert_control_plane_is_healthy(&fixture).await;
        assert!(fixture.pool("web").iter().all(|it| it.version.as_deref() == Some(OLD)));
        fixture.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_command_finishes_once_the_cause_is_mended() {
    let fixture = Fixture::of("minimal");
    let once = Fault::UnhealthyAfter { vm: fixture.vm("master-0"), after: minutes(4) };
    assert_eq!(fixture.inject(once).upgrade(&[]).await.restored.len(), 1);
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_as_a_master_is_brought_back_does_not_leave_it_down_for_another_that_has_failed() {
    let fixture = Fixture::of("minimal");
    fixture.inject(api_servers_die(4));
    let is_deleted =
        |it: &Fixture| it.said("removing the failed") && it.machine("master-0").is_none();
    fixture.crash_when(&[], is_deleted).await;
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_that_dies_after_it_settled_is_brought_back() {
    let fixture = Fixture::of("one-master");
    let outcome = fixture.inject(api_servers_die(4)).upgrade(&[]).await;
    assert_eq!(outcome.status, Status::Failed);
    assert_eq!(
        outcome.restored,
        [format!("{} was brought back at {OLD}.", fixture.vm("master-0"))]
    );
    assert_eq!(outcome.owed, [], "{}", said(&outcome));
    assert_control_plane_is_healthy(&fixture).await;
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn no_healthy_master_is_taken_while_another_lacks_its_scheduler_or_controller_manager() {
    for (component, words) in
        [("kube-scheduler", "its scheduler"), ("kube-controller-manager", "its controller manager")]
    {
        let fixture = Fixture::of("minimal");
        let sabotage = async {
            fixture.until(|fixture| fixture.has_started("rebuild/discard")).await;
            let (vm, component) = (fixture.vm("master-2"), component.to_owned());
            fixture.inject(Fault::ComponentDown { vm, component });
        };
        let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), sabotage);
        fixture.assert_stopped(&outcome, Status::Failed, &[words, &fixture.vm("master-2")]);
        assert_eq!(fixture.version_of("master-1").as_deref(), Some(OLD));
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_pool_whose_finished_nodes_fail_keeps_its_other_nodes() {
    for surge in ["1", "0"] {
        let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 6));
        fixture.inject(Fault::KubeletDiesAfter { vm: "web".into(), after: minutes(4) });
        let outcome = fixture.upgrade(&[("max_surge", surge)]).await;
        assert_eq!(outcome.status, Status::Failed);
        assert!(said(&outcome).contains("after it was rebuilt"), "{}", said(&outcome));
        assert!(!outcome.restored.is_empty(), "{}", said(&outcome));
        let ready = fixture.pool("web").into_iter().filter(|it| it.ready).count();
        assert!(
            ready >= 5 && fixture.twin().fewest_ready("web") >= 4,
            "{:#?}",
            fixture.pool("web")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_gateways_error_or_a_tunnels_refusal_is_no_reason_to_delete_a_lone_master() {
    let fixture = Fixture::of("one-master");
    let break_the_gateway = async {
        fixture.until(|fixture| fixture.has_started("/create")).await;
        let (method, path_contains) = ("GET".into(), "/api/v1/nodes".into());
        let outcome = Outcome::Status(502);
        fixture.inject(Fault::Request { method, path_contains, skip: 0, times: u32::MAX, outcome });
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), break_the_gateway);
    assert_eq!((outcome.status, outcome.restored), (Status::Failed, vec![]));
    assert_eq!(fixture.version_of("master-0").as_deref(), Some(NEW));

    let mut fixture = Fixture::of("one-master");
    fixture.rehearsal.cluster_settings().api_is_relayed = true;
    let outcome = fixture.inject(api_servers_die(4)).upgrade(&[]).await;
    assert_eq!((outcome.status, outcome.restored), (Status::Failed, vec![]));
    assert!(fixture.said("cannot tell whether the new"));
    assert_eq!(fixture.version_of("master-0").as_deref(), Some(NEW));
}

#[tokio::test(start_paused = true)]
async fn a_stopped_master_is_only_named_and_a_verified_run_rebuilds_nothing() {
    for (step, status) in
        [("after_control_plane", Status::Failed), ("after_upgrade", Status::Succeeded)]
    {
        let fixture = Fixture::of("minimal");
        let stop = async {
            fixture.until(|fixture| fixture.has_started(step)).await;
            fixture.inject(Fault::PowerOff { vm: fixture.vm("master-0") });
            fixture.machine("master-0").unwrap().vm_id
        };
        let (outcome, vm_id) = tokio::join!(fixture.upgrade(&[]), stop);
        assert_eq!((outcome.status, outcome.restored), (status, vec![]));
        assert_eq!(fixture.machine("master-0").unwrap().vm_id, vm_id);
    }
}

#[tokio::test(start_paused = true)]
async fn after_the_masters_night_an_agent_goes_back_to_its_own_version_with_its_labels() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 3));
    assert_eq!(said(&fixture.upgrade(&[("control_plane_only", "true")]).await), "");
    let node = format!("/api/v1/nodes/{}", fixture.vm("web-0"));
    fixture.kube("PATCH", &node, json!({"metadata": {"labels": {"team": "books"}}})).await;
    fixture.inject(Fault::KubeletDiesAfter { vm: fixture.vm("web-0"), after: minutes(4) });
    let cloud_controller = async {
        fixture.until(|fixture| fixture.said("removing the failed")).await;
        fixture.kube("DELETE", &node, json!(null)).await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[("max_surge", "0")]), cloud_controller);
    assert_eq!(outcome.restored, [format!("{} was brought back at {OLD}.", fixture.vm("web-0"))]);
    assert_eq!(fixture.node("web-0").await["metadata"]["labels"]["team"], "books");
}

#[tokio::test(start_paused = true)]
async fn a_resumed_refresh_still_watches_the_nodes_that_it_had_finished() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 5));
    fixture.inject(Fault::KubeletDiesAfter { vm: fixture.vm("web-0"), after: minutes(8) });
    let inputs = [("max_surge", "0")];
    tokio::select! {
        () = fixture.until(|fixture| fixture.machine("web-1").is_none()) => {}
        outcome = fixture.run("node-refresh", &inputs) => panic!("it ended before the crash: {outcome:?}"),
    }
    let outcome = fixture.elsewhere().run("node-refresh", &inputs).await;
    assert!(said(&outcome).contains("no further node is taken"), "{}", said(&outcome));
    assert!(fixture.rehearsal.replaced().len() < 5);
}

#[tokio::test(start_paused = true)]
async fn kubeadm_stops_once_an_upgraded_api_server_or_worker_has_died() {
    let fixture = Fixture::of("kubeadm");
    let dies = Fault::UnhealthyAfter { vm: fixture.vm("control-plane-0"), after: minutes(3) };
    let outcome = fixture.inject(dies).run("kubeadm-upgrade", &[]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &[&fixture.vm("control-plane-0"), "API server"],
    );
    assert!(fixture.pool("worker").iter().all(|it| it.version.as_deref() == Some(OLD)));

    let fixture = Fixture::with("kubeadm", |sample| {
        let worker = |index| PlainMachine::worker(&format!("worker-{index}"), "worker", OLD);
        sample.machines_mut().extend((3..8).map(worker));
    });
    fixture.inject(Fault::KubeletDiesAfter { vm: "worker".into(), after: minutes(1) });
    let outcome = fixture.run("kubeadm-upgrade", &[]).await;
    assert_eq!(outcome.status, Status::Failed);
    assert!(said(&outcome).contains("its Node is not Ready"), "{}", said(&outcome));
    let upgraded =
        fixture.pool("worker").into_iter().filter(|it| it.version.as_deref() == Some(NEW));
    assert!(upgraded.count() <= 3, "{}", said(&outcome));
    assert!(!fixture.harm().iter().any(|it| matches!(it, Harm::QuorumLost { .. })));
}

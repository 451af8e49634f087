//! `rolling-reboot`.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;

use super::stage;
use crate::stage::Stage;

const ALL: [&str; 6] =
    ["control-plane-0", "control-plane-1", "control-plane-2", "worker-0", "worker-1", "worker-2"];
const PIPELINE: &str = "rolling-reboot";
const REBOOT: &str = "systemctl reboot";

#[tokio::test(start_paused = true)]
async fn every_node_reboots_once_in_order_and_again_in_the_next_run() {
    let stage = stage();
    stage.assert_succeeded(&stage.run(PIPELINE, &[]).await);
    assert_eq!(stage.ran(REBOOT), ALL);
    assert_eq!([stage.twin().fewest_ready("master"), stage.twin().fewest_ready("worker")], [2, 2]);
    assert!(stage.said("to renew its lease"));
    stage.assert_unmarked().await;
    stage.assert_succeeded(&stage.run(PIPELINE, &[("nodes", &stage.vm("worker-1"))]).await);
    assert_eq!(stage.ran(REBOOT)[6..], ["worker-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_without_the_journal_reboots_no_node_twice() {
    let stage = stage();
    stage.kill(PIPELINE, |stage| stage.ran(REBOOT).len() == 2).await;
    let rerun = stage.elsewhere();
    stage.assert_succeeded(&rerun.run(PIPELINE, &[]).await);
    assert!(rerun.said("[earlier_run] control-plane-0: rebooted since"));
    assert_eq!(stage.ran(REBOOT), ALL);
    stage.assert_unmarked().await;
}

#[tokio::test(start_paused = true)]
async fn a_node_that_does_not_come_back_stops_this_run_and_the_next() {
    let stage = stage();
    stage.inject(Fault::NodeNeverJoins { vm: "worker-0".into() });
    stage.assert_stopped(&stage.run(PIPELINE, &[]).await, Status::Failed, &["worker-0"]);
    assert_ne!(stage.elsewhere().run(PIPELINE, &[]).await.status, Status::Succeeded);
    assert_eq!(stage.ran(REBOOT), ALL[..4]);
}

#[tokio::test(start_paused = true)]
async fn it_serves_an_aks_engine_cluster_too() {
    let stage = Stage::of("three-masters");
    stage.assert_succeeded(&stage.run(PIPELINE, &[]).await);
    assert_eq!(stage.ran(REBOOT).len(), 8);
}

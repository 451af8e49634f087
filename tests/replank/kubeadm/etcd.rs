//! etcd, asked over SSH.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;

use super::stage;
use crate::stage::Stage;

#[tokio::test(start_paused = true)]
async fn f13_a_dead_member_behind_a_ready_node_stops_the_upgrade() {
    let stage = stage();
    stage.inject(Fault::EtcdMemberDown { vm: "master-2".into() });
    stage.assert_refused(
        &stage.kubeadm_upgrade(&[]).await,
        &["[quorum]", "master-34641016-2: its etcd member"],
    );
    // The step that would restart etcd guards itself.
    let outcome = stage.kubeadm_upgrade(&[("skip_checks", "quorum")]).await;
    assert_ne!(outcome.status, Status::Succeeded);
    stage.assert_stopped(&outcome, outcome.status, &["cannot be taken down"]);
    assert_eq!(stage.ran("kubeadm upgrade apply"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn f13_a_fourth_member_that_never_started_counts_towards_quorum() {
    let stage = Stage::with("kubeadm", |sample| sample.description.unstarted_etcd_members = 1);
    stage.assert_refused(
        &stage.kubeadm_upgrade(&[]).await,
        &["2 of 4 etcd members", "unstarted-etcd-member"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_old_acs_engine_cluster_is_asked_over_ssh_only_if_that_is_set_up() {
    let mut stage = Stage::with("minimal", |sample| sample.description.etcd_metrics_port = false);
    stage.assert_refused(&stage.upgrade(&[]).await, &["cannot be reached on port 2480"]);
    assert_eq!(stage.twin().commands(), []);

    stage.rehearsal.configure_ssh();
    stage.inject(Fault::EtcdMemberDown { vm: "master-2".into() });
    let check =
        "  check: { uses: kube/check-control-plane, with: { spare: k8s-master-14142135-0 } }";
    stage.assert_refused(&stage.steps(check).await, &["1 of 3 etcd members", "Failed to connect"]);
    stage.twin().clear_faults();
    stage.twin().add_etcd_member();
    stage.assert_refused(&stage.steps(check).await, &["2 of 4 etcd", "unstarted-etcd-member-f0"]);
    stage.twin().remove_etcd_member();
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

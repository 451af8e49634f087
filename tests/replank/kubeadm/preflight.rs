//! What is refused before any host is touched.

use replank::engine::Status;
use replank::rehearsal::twin::Fault;

use super::{MANIFESTS, stage};
use crate::stage::{NEW, OLD, Stage};

#[tokio::test(start_paused = true)]
async fn a_version_or_a_scope_that_cannot_be_is_refused() {
    let stage = stage();
    for (input, words) in [
        (("version", "1.35.0"), &["[version_skew]", "skip a minor version"][..]),
        (("version", "1.32.9"), &["[version_skew]", "no downgrade"]),
        (("version", "1.34"), &["lacks its patch number"]),
        (("nodes", "worker-9"), &["there is no node"]),
        (("except", "control-plane-1"), &["upgraded whole"]),
        (("max_unavailable", "0"), &["no worker could ever go"]),
        (("skip_checks", "stray_manifest"), &["stray_manifests"]),
    ] {
        stage.assert_refused(&stage.elsewhere().kubeadm_upgrade(&[input]).await, words);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_finds_nothing_on_a_sound_cluster_and_changes_nothing() {
    for pipeline in ["kubeadm-upgrade", "rolling-reboot"] {
        let stage = stage();
        let (outcome, _) = stage.prepare(pipeline, &[]).preview().await.unwrap();
        stage.assert_succeeded(&outcome);
        assert_eq!(stage.findings(), [""; 0]);
        assert!(stage.said("Drain the workers 1 at a time"));
        assert!(stage.twin().requests().iter().all(|request| !request.changes()));
        stage.assert_hosts_untouched();
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_kubeadm_did_not_make_is_refused() {
    let stage = Stage::of("minimal");
    stage.assert_refused(
        &stage.kubeadm_upgrade(&[]).await,
        &["kubeadm did not make", "replank upgrade"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_node_that_cannot_be_reached_blocks_until_it_is_left_out() {
    let stage = stage();
    stage.inject(Fault::PowerOff { vm: "worker-1".into() });
    crate::stage::sleep(600).await;
    stage.assert_refused(
        &stage.kubeadm_upgrade(&[]).await,
        &["[ssh] worker-1", "cannot be reached"],
    );
    let inputs = [("except", &*stage.vm("worker-1")), ("max_unavailable", "2")];
    stage.assert_succeeded(&stage.elsewhere().kubeadm_upgrade(&inputs).await);
    assert!(stage.twin().fewest_ready("worker") >= 1, "the dead one did not count");
}

#[tokio::test(start_paused = true)]
async fn an_address_that_leads_to_another_machine_is_refused() {
    let stage = stage();
    // Its kubelet has yet to report the new boot, which is what a stranger would look like.
    stage.twin().reboot(&stage.vm("worker-2"));
    stage.assert_refused(&stage.kubeadm_upgrade(&[]).await, &["[host_identity] worker-2"]);
}

#[tokio::test(start_paused = true)]
async fn f19_a_backup_among_the_manifests_is_reported_and_its_node_is_taken_up_again() {
    let stage = stage();
    let copy = |to: &str| {
        stage.on("control-plane-1", &format!("cp {MANIFESTS}/kube-apiserver.yaml {MANIFESTS}/{to}"))
    };
    copy(".kube-apiserver.yaml.swp").and(copy("kube-apiserver.yaml.bak")).unwrap();
    let outcome = stage.kubeadm_upgrade(&[]).await;
    stage.assert_refused_untouched(
        &outcome,
        &["1 blocker", "[stray_manifests] control-plane-1", "yaml.bak"],
    );

    let outcome = stage.kubeadm_upgrade(&[("skip_checks", "stray_manifests")]).await;
    let words =
        ["old manifests have been put back", "kube-scheduler v1.33.4", "takes up this node first"];
    stage.assert_stopped(&outcome, Status::Failed, &words);
    let api_server = |short| stage.machine(short).unwrap().api_server_version.unwrap();
    assert_eq!(
        ["control-plane-0", "control-plane-1", "control-plane-2"].map(api_server),
        [NEW, OLD, OLD]
    );

    stage.on("control-plane-1", &format!("rm -f -- {MANIFESTS}/kube-apiserver.yaml.bak")).unwrap();
    stage.assert_upgraded(&stage.elsewhere().kubeadm_upgrade(&[]).await).await;
    assert_eq!(
        stage.ran("kubeadm upgrade node")[..3],
        ["control-plane-1", "control-plane-1", "control-plane-2"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_worker_two_minor_versions_behind_blocks_and_one_that_would_be_left_so_is_a_warning() {
    let stage = stage();
    stage.assert_succeeded(&stage.kubeadm_upgrade(&[("except", &stage.vm("worker-1"))]).await);
    let words = ["1 blocker", "[version_skew] worker-1", "2 minor versions behind", "-k 1.34.3"];
    stage.assert_blocked(&[("version", "1.35.0")], &words).await;

    let inputs = [("version", "1.35.0"), ("control_plane_only", "true")];
    stage.assert_succeeded(&stage.prepare("kubeadm-upgrade", &inputs).preview().await.unwrap().0);
    let findings = stage.findings();
    let is_told =
        findings[0].starts_with("warning [version_skew] worker-1: it would stay at 1.33.4");
    assert!(findings.len() == 1 && is_told, "{findings:?}");
}

//! What keeps apt or dnf from installing.

use replank::rehearsal::twin::PackageManager;

use super::stage;
use crate::samples::SampleParts;
use crate::stage::Stage;

#[tokio::test(start_paused = true)]
async fn apts_lock_is_waited_for_but_not_for_ever() {
    let stage = stage();
    stage.on("worker-1", "flock /var/lib/dpkg/lock-frontend sleep 1800").unwrap();
    stage.assert_stops_early(&[], &["waited 20m for its lock", "unattended-upgr"]).await;
    stage.assert_upgraded(&stage.kubeadm_upgrade(&[]).await).await;
    assert!(stage.said("the package manager's lock on worker-1"));
}

#[tokio::test(start_paused = true)]
async fn an_expired_signing_key_comes_with_the_command_that_renews_it() {
    let stage = stage();
    stage.put("control-plane-2", "/etc/apt/keyrings/kubernetes-apt-keyring.gpg", "expired");
    let command = "curl -fsSL https://packages.example/core:/stable:/v1.34/deb/Release.key | sudo gpg --dearmor";
    stage.assert_stops_early(&[], &["control-plane-2", "signing key", command]).await;
}

#[tokio::test(start_paused = true)]
async fn dnfs_repository_may_have_any_id() {
    let stage = Stage::with("kubeadm", |sample| sample.use_packages(PackageManager::Dnf));
    stage.replace("worker-0", "/etc/yum.repos.d/kubernetes.repo", "[kubernetes]", "[site-k8s]");
    stage.assert_upgraded(&stage.kubeadm_upgrade(&[]).await).await;
}

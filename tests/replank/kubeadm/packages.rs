//! What keeps apt or dnf from installing.

use replank::rehearsal::twin::PackageManager;

use super::fixture;
use crate::fixture::Fixture;
use crate::samples::SampleParts;

#[tokio::test(start_paused = true)]
async fn apts_lock_is_waited_for_but_not_for_ever() {
    let fixture = fixture();
    fixture.on("worker-1", "flock /var/lib/dpkg/lock-frontend sleep 1800").unwrap();
    fixture.assert_stops_early(&[], &["waited 20m for its lock", "unattended-upgr"]).await;
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&[]).await).await;
    assert!(fixture.said("the package manager's lock on worker-1"));
}

#[tokio::test(start_paused = true)]
async fn an_expired_signing_key_comes_with_the_command_that_renews_it() {
    let fixture = fixture();
    fixture.put("control-plane-2", "/etc/apt/keyrings/kubernetes-apt-keyring.gpg", "expired");
    let command = "curl -fsSL https://packages.example/core:/stable:/v1.34/deb/Release.key | sudo gpg --dearmor";
    fixture.assert_stops_early(&[], &["control-plane-2", "signing key", command]).await;
}

#[tokio::test(start_paused = true)]
async fn dnfs_repository_may_have_any_id() {
    let fixture = Fixture::with("kubeadm", |sample| sample.use_packages(PackageManager::Dnf));
    fixture.replace("worker-0", "/etc/yum.repos.d/kubernetes.repo", "[kubernetes]", "[site-k8s]");
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&[]).await).await;
}

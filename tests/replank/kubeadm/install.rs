//! How the programs reach the nodes.

use std::path::Path;

use replank::engine::Status;
use replank::rehearsal::twin::PackageManager;

use super::{FOLDER, fixture};
use crate::fixture::Fixture;
use crate::samples::SampleParts;
use crate::workdir::Workdir;

#[tokio::test(start_paused = true)]
async fn by_dnf_where_there_is_no_apt() {
    let fixture = Fixture::with("kubeadm", |sample| sample.use_packages(PackageManager::Dnf));
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&[]).await).await;
    assert_eq!((fixture.ran("dnf install").len(), fixture.ran("apt-get install").len()), (18, 0));
}

#[tokio::test(start_paused = true)]
async fn from_a_folder_with_its_images_and_nothing_left_behind() {
    let fixture = fixture();
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&FOLDER).await).await;
    assert_eq!((fixture.ran("ctr").len(), fixture.ran("apt-get install").len()), (6, 0));
    assert_eq!(fixture.on("worker-0", "test -s /var/lib/replank/1.34.3/kubelet"), None);
}

#[tokio::test(start_paused = true)]
async fn workers_get_the_images_of_the_new_kube_proxy_even_if_they_stay_as_they_are() {
    let fixture = fixture();
    fixture.assert_succeeded(
        &fixture.kubeadm_upgrade(&[FOLDER[0], ("control_plane_only", "true")]).await,
    );
    assert_eq!(fixture.ran("ctr").len(), 6);
    assert_eq!(fixture.on("worker-0", "kubeadm version --output=short").unwrap(), "v1.33.4\n");
}

#[tokio::test(start_paused = true)]
async fn a_wrong_kubelet_in_the_folder_is_found_before_any_node_goes_down() {
    let (fixture, kubelet) = (fixture(), Path::new("after/programs/kubelet"));
    let put =
        |text: &str| fixture.rehearsal.files().replace(kubelet, text.as_bytes(), kubelet).unwrap();
    put("kubelet v1.34.1");
    let outcome = fixture.kubeadm_upgrade(&FOLDER).await;
    assert_ne!(outcome.status, Status::Succeeded);
    fixture.assert_stopped(&outcome, outcome.status, &["is not 1.34.3"]);
    assert_eq!(fixture.ran("kubeadm upgrade apply"), [""; 0]);
    put("kubelet v1.34.3");
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&FOLDER).await).await;
}

#[test]
fn by_a_workflow_of_ones_own_whose_unknown_commands_get_stubs() {
    let own = r#"
inputs:
  node: { type: string }
  version: { type: version }
  part: { type: string }
  ticket: { type: string, default: none }
steps:
  note: { uses: ssh/run, with: { node: "${{ inputs.node }}", command: [logger, "${{ inputs.ticket }}"], sudo: true, detach: true } }
  upload:
    uses: ssh/upload
    with: { node: "${{ inputs.node }}", from: "after/programs/${{ inputs.part }}", to: "/usr/bin/${{ inputs.part }}", sudo: true }
"#;
    let line = "rehearse kubeadm-upgrade --set install=own.yaml --set install.ticket=CHG-7";
    let workdir = Workdir::new().file("own.yaml", own);
    workdir.run(line).expect(1, &[r#"command: ["ssh", "control-plane-0", "logger", "CHG-7"]"#]);
    let workdir =
        workdir.file("stubs.yaml", "exec: [{ command: [ssh, '*', logger, CHG-7], stdout: noted }]");
    workdir
        .run(&format!("{line} --stubs stubs.yaml"))
        .expect(0, &["stubs answered 12 call(s)", "-0: noted"]);
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_lacks_a_program_is_found_before_any_node_goes_down() {
    let (fixture, only) = (fixture(), Path::new("partial/kubeadm"));
    fixture
        .rehearsal
        .files()
        .replace(only, b"kubeadm v1.34.3", Path::new("after/programs/kubeadm"))
        .unwrap();
    let outcome = fixture.kubeadm_upgrade(&[("install.folder", "partial")]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["partial has to hold kubeadm, kubelet and kubectl"],
    );
    assert!(!fixture.has_started("pause_autoscaler"));
}

//! Hosts that the new version would not run on, and hosts that are laid out in another way.

use replank::engine::Status;
use serde_json::json;

use super::{FOLDER, MASTERS, WORKERS, fixture};
use crate::fixture::Fixture;
use crate::samples::SampleParts;

const UNIT: &str = "/etc/systemd/system/kubelet.service";
const FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
const EXTRA_FLAGS: &str = "/etc/default/kubelet";
const NEXT: (&str, &str) = ("version", "1.35.0");

#[tokio::test(start_paused = true)]
async fn cgroup_v1_blocks_from_1_35_until_both_the_kubelet_and_kubeadm_allow_it() {
    let fixture = fixture();
    fixture.on("worker-1", "rm -f -- /sys/fs/cgroup/cgroup.controllers").unwrap();
    fixture.assert_succeeded(&fixture.kubeadm_upgrade(&[]).await);
    fixture
        .assert_blocked(&[NEXT], &["1 blocker", "[cgroups] worker-1", "failCgroupV1: false"])
        .await;

    fixture.configure("kubelet-config", |config| config["failCgroupV1"] = json!(false)).await;
    let words = ["[kubeadm_preflight] worker-1", "[ERROR SystemVerification]"];
    fixture.assert_stopped(&fixture.kubeadm_upgrade(&[NEXT]).await, Status::Failed, &words);
    assert_eq!(fixture.ran("kubeadm upgrade apply").len(), 1, "the control plane has not moved");

    let inputs = [NEXT, ("ignore_preflight_errors", "SystemVerification")];
    fixture.assert_succeeded(&fixture.kubeadm_upgrade(&inputs).await);
    assert_eq!(fixture.version_of("worker-1").unwrap(), "1.35.0");
}

#[tokio::test(start_paused = true)]
async fn a_flag_that_the_new_kubelet_lacks_is_found_before_the_control_plane_moves() {
    use replank::rehearsal::twin::PackageManager::{Apt, Dnf};
    for (manager, inputs) in [(Apt, &[][..]), (Dnf, &[]), (Apt, &FOLDER)] {
        let fixture = Fixture::with("kubeadm", |sample| sample.use_packages(manager));
        fixture.put(
            "worker-2",
            EXTRA_FLAGS,
            "KUBELET_EXTRA_ARGS=\"--v=2 --keep-terminated-pod-volumes\"\n",
        );
        let words =
            ["[kubelet_flags] worker-2", "no flag --keep-terminated-pod-volumes", EXTRA_FLAGS];
        fixture.assert_stops_early(inputs, &words).await;
    }
}

#[tokio::test(start_paused = true)]
async fn no_kubelet_is_restarted_with_a_flag_that_it_lacks_even_if_that_was_waived() {
    let fixture = fixture();
    fixture.put("worker-0", EXTRA_FLAGS, "KUBELET_EXTRA_ARGS=--network-plugin=cni\n");
    let outcome = fixture.kubeadm_upgrade(&[("skip_checks", "kubelet_flags")]).await;
    fixture.assert_stopped(&outcome, outcome.status, &["no flag --network-plugin"]);
    assert!(fixture.machine("worker-0").unwrap().ready);

    fixture.put("worker-0", EXTRA_FLAGS, "");
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn programs_outside_sudos_path_are_found_and_replaced_where_they_are() {
    let fixture = fixture();
    for short in [MASTERS, WORKERS].concat() {
        for program in ["kubeadm", "kubelet", "kubectl"] {
            fixture
                .on(short, &format!("mv -f -T -- /usr/bin/{program} /opt/bin/{program}"))
                .unwrap();
        }
        fixture.replace(short, UNIT, "/usr/bin/kubelet", "/opt/bin/kubelet");
    }
    fixture
        .assert_stops_early(&[], &["is in /opt/bin, and neither apt nor dnf", "install.folder"])
        .await;
    assert_eq!(fixture.ran("sed"), [""; 0]);
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&FOLDER).await).await;
    assert_eq!(fixture.on("worker-0", "test -x /usr/bin/kubelet"), None);
}

#[tokio::test(start_paused = true)]
async fn kubespray_is_refused_by_name() {
    let fixture = fixture();
    let unit =
        "EnvironmentFile=-/etc/kubernetes/kubelet.env\nExecStart=/usr/bin/kubelet $KUBELET_ARGS\n";
    fixture.put("worker-0", UNIT, unit);
    fixture.put(
        "worker-0",
        "/etc/kubernetes/kubelet.env",
        "KUBELET_ARGS=\"--v=2 \\\n--config=/etc/kubernetes/kubelet-config.yaml\"\n",
    );
    fixture
        .assert_blocked(&[], &["1 blocker", "[host_layout]", "Kubespray", "upgrade-cluster.yml"])
        .await;
}

#[tokio::test(start_paused = true)]
async fn cri_o_gets_its_images_through_podman_and_is_named_where_that_is_missing() {
    let fixture = fixture();
    fixture.replace("worker-0", FLAGS, "containerd/containerd.sock", "crio/crio.sock");
    fixture.assert_stops_early(&FOLDER, &["runs CRI-O, and lacks `podman`"]).await;
    fixture.put("worker-0", "/usr/bin/podman", "podman v5");
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&FOLDER).await).await;
    assert_eq!(fixture.ran("podman"), ["worker-0"]);
}

//! The operator's arguments for kubeadm, by role.

use super::{MASTERS, fixture};
use crate::workdir::Workdir;

#[tokio::test(start_paused = true)]
async fn an_argument_that_some_node_cannot_take_is_refused_before_any_change() {
    let fixture = fixture();
    MASTERS.iter().for_each(|short| fixture.put(short, "/etc/patches/none", ""));
    for (input, words) in [
        (
            ("kubeadm_arguments", "--force"),
            &["control-plane-1, ", "unknown flag: --force", "apply_arguments"][..],
        ),
        (
            ("kubeadm_arguments", "--patches=/etc/patches"),
            &["1 blocker", "] worker-0, ", "control_plane_arguments"],
        ),
        (("control_plane_arguments", "--patches=patches"), &["no absolute path"]),
        (("worker_arguments", "--dry-run"), &["would upgrade nothing"]),
        (
            ("apply_arguments", "--config=/etc/upgrade.yaml"),
            &["1 blocker", "no UpgradeConfiguration"],
        ),
    ] {
        let said = fixture.assert_blocked(&[input], words).await;
        assert!(said.contains("[kubeadm_arguments]"), "{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_role_gets_its_own_arguments() {
    let fixture = fixture();
    MASTERS.iter().for_each(|short| fixture.put(short, "/etc/patches/none", ""));
    let inputs = [
        ("kubeadm_arguments", "--certificate-renewal=false"),
        ("apply_arguments", "--force"),
        ("control_plane_arguments", "--patches=/etc/patches"),
    ];
    fixture.assert_upgraded(&fixture.kubeadm_upgrade(&inputs).await).await;
}

#[test]
fn a_rehearsal_takes_the_files_that_the_arguments_name_to_be_on_the_hosts() {
    let rehearse =
        |flags: &str| Workdir::new().run(&format!("rehearse upgrade --control-plane-only {flags}"));
    rehearse(
        "--control-plane-arguments=--patches=/etc/patches/ --apply-arguments=--config,/etc/up.yaml",
    )
    .expect(0, &["/etc/patches/* on your hosts", "/etc/up.yaml on your hosts"]);
    rehearse("--kubeadm-arguments=--patches=relative").expect(3, &["no absolute path"]);
}

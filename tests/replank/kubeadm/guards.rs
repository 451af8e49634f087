//! The guards inside the steps, which no workflow can drop.

use replank::rehearsal::twin::{Fault, Harm};

use super::fixture;
use crate::fixture::{Fixture, said};

/// Runs the steps on that machine, one after the other, and gives what failed. Each is its `uses`, and any further inputs.
async fn run(fixture: &Fixture, short: &str, steps: &[&str]) -> String {
    let step = |(at, uses): (usize, &&str)| {
        let needs = if at == 0 { "lock".to_owned() } else { format!("s{}", at - 1) };
        let (uses, with) = uses.split_once(' ').unwrap_or((uses, ""));
        format!(
            "  s{at}: {{ uses: {uses}, needs: {needs}, with: {{ node: {}, {with} }} }}\n",
            fixture.vm(short)
        )
    };
    let steps = format!(
        "steps:\n  lock: {{ uses: kube/lock }}\n{}",
        String::from_iter(steps.iter().enumerate().map(step))
    );
    let workdir =
        crate::workdir::Workdir::new().file("w.yaml", steps.replace("INSTALL", "install.yaml"));
    let workdir = workdir.file("install.yaml", INSTALL);
    let outcome =
        fixture.elsewhere().run(workdir.path().join("w.yaml").to_str().unwrap(), &[]).await;
    assert_eq!(fixture.harm(), []);
    said(&outcome)
}

const INSTALL: &str = "
inputs: { node: { type: string } }
steps:
  upload: { uses: ssh/upload, with: { node: '${{ inputs.node }}', from: after/programs, to: /usr/bin, sudo: true } }
";
const UPGRADE: &str = "kubeadm/upgrade version: 1.34.3";
const RESTART: &str = "kubeadm/restart-kubelet version: 1.34.3";

#[tokio::test(start_paused = true)]
async fn each_step_refuses_what_is_out_of_order() {
    for (short, steps, words) in [
        ("control-plane-0", &[UPGRADE][..], "is v1.33.4, not 1.34.3"),
        ("worker-0", &["INSTALL", UPGRADE], "while the control plane is at 1.33.4"),
        ("worker-0", &["kube/drain", RESTART], "is v1.33.4, not 1.34.3"),
        ("worker-0", &["INSTALL", "kube/drain", RESTART], "may not be newer than an API server"),
        ("worker-0", &["ssh/reboot"], "is not drained"),
        ("worker-0", &["kube/cordon", "ssh/reboot"], "runs on it"),
    ] {
        let fixture = fixture();
        let said = run(&fixture, short, steps).await;
        assert!(said.contains(words), "{steps:?}: {said}");
        for command in [
            "kubeadm upgrade apply",
            "kubeadm upgrade node",
            "systemctl restart",
            "systemctl reboot",
        ] {
            assert_eq!(fixture.ran(command), [""; 0]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn kubeadm_by_itself_stalls_the_kubelets_and_the_step_does_not() {
    let (by_hand, by_step) = (fixture(), fixture());
    run(&by_hand, "control-plane-0", &["INSTALL"]).await;
    let unit = "systemd-run --remain-after-exit --unit=u --description=d";
    by_hand
        .on("control-plane-0", &format!("{unit} -- kubeadm upgrade apply v1.34.3 --yes"))
        .unwrap();
    crate::fixture::sleep(600).await;
    let master = || by_hand.vm("control-plane-0");
    assert_eq!(
        by_hand.harm(),
        [Harm::KubeletsStalled { master: master() }, Harm::NodeLeaseLapsed { master: master() }]
    );

    assert_eq!(run(&by_step, "control-plane-0", &["INSTALL", UPGRADE]).await, "");
    assert_eq!(by_step.ran("pkill"), ["control-plane-0"]);
    assert!(lease_unit(&by_step, "control-plane-0").contains("not-found"));
}

fn lease_unit(fixture: &Fixture, short: &str) -> String {
    fixture.on(short, "systemctl show --property=SubState replank-node-lease.service").unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_masters_lease_is_renewed_after_a_kill_and_not_for_ever() {
    for command in ["pkill", "kubeadm upgrade apply"] {
        let fixture = fixture();
        fixture.kill("kubeadm-upgrade", |fixture| !fixture.ran(command).is_empty()).await;
        assert!(lease_unit(&fixture, "control-plane-0").contains("SubState=running"));
        crate::fixture::sleep(3600).await;
        assert!(!lease_unit(&fixture, "control-plane-0").contains("SubState=running"));
        fixture.assert_upgraded(&fixture.elsewhere().kubeadm_upgrade(&[]).await).await;
        assert_eq!(fixture.harm(), []);
        assert!(lease_unit(&fixture, "control-plane-0").contains("not-found"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_master_that_cannot_renew_its_lease_keeps_its_api_server() {
    let fixture = fixture();
    run(&fixture, "control-plane-0", &["INSTALL"]).await;
    fixture.put("control-plane-0", "/usr/bin/kubectl", "half a download");
    let said = run(&fixture, "control-plane-0", &[UPGRADE]).await;
    assert!(said.contains("renewing the node's Lease") && said.contains("kubectl"), "{said}");
    assert_eq!([fixture.ran("pkill"), fixture.ran("kubeadm upgrade apply")], [[""; 0]; 2]);
}

#[tokio::test(start_paused = true)]
async fn no_kubelet_is_restarted_under_its_pods() {
    let fixture = fixture();
    fixture.assert_succeeded(&fixture.kubeadm_upgrade(&[("control_plane_only", "true")]).await);
    let said = run(&fixture, "worker-0", &["INSTALL", UPGRADE, RESTART]).await;
    assert!(said.contains("is not drained"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn no_master_is_rebooted_that_quorum_needs() {
    let fixture = fixture();
    fixture.inject(Fault::EtcdMemberDown { vm: "master-2".into() });
    let said = run(&fixture, "control-plane-0", &["kube/drain", "ssh/reboot"]).await;
    assert!(said.contains("1 of 3 etcd members would be healthy"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn no_second_control_plane_node_starts_while_one_is_half_done() {
    let fixture = fixture();
    fixture.inject(Fault::FailDeployment { vm: "master-0".into(), times: 1 });
    assert!(
        run(&fixture, "control-plane-0", &["INSTALL", UPGRADE])
            .await
            .contains("`kubeadm upgrade apply` exited with code 1")
    );
    let said = run(&fixture, "control-plane-1", &["INSTALL", UPGRADE]).await;
    assert!(said.contains("kubeadm has not finished on control-plane-0"), "{said}");
}

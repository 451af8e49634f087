//! Reading what a command on a machine prints.

#[test]
fn a_unit_has_ended_well_only_if_systemd_says_so() {
    use crate::decide::unit::{State, Status};
    let state = |active: &str, sub: &str, code: u8, status: u8| {
        let shown = format!(
            "LoadState=loaded\nActiveState={active}\nSubState={sub}\nExecMainCode={code}\nExecMainStatus={status}\nInvocationID=1\nDescription=d"
        );
        Status::parse(&shown).unwrap().unwrap().state
    };
    assert_eq!(state("active", "exited", 1, 0), State::Ended(0));
    assert_eq!(state("active", "running", 0, 0), State::Running);
    assert_eq!(state("failed", "failed", 1, 3), State::Ended(3));
    // systemd counts an end by SIGTERM as clean.
    assert_eq!(state("active", "exited", 2, 15), State::Ended(143));
    assert_eq!(Status::parse("LoadState=not-found"), Ok(None));
    assert!(Status::parse("").is_err());
}

#[test]
fn only_files_that_the_kubelet_reads_can_be_strays() {
    let lines = [
        "etcd.yaml:    image: registry.example:5000/etcd:3.5.21-0",
        "etcd.yaml~:    image: \"registry.example/etcd:3.5.16-0@sha256:00\"",
        ".etcd.yaml.swp:    image: etcd:3.5.16-0",
        "old/etcd.yaml:    image: etcd:3.5.16-0",
        "notes.yaml:  # image: etcd:3.5.16-0",
        "kube-vip.yaml:    image: kube-vip:v0.8",
    ];
    let lines = lines.map(|line| format!("/etc/kubernetes/manifests/{line}\n")).concat();
    let images = crate::decide::kubeadm::manifest_images(&lines);
    let found = Vec::from_iter(images.iter().map(|it| (it.file, it.tag, it.is_stray())));
    assert_eq!(found, [("etcd.yaml", "3.5.21-0", false), ("etcd.yaml~", "3.5.16-0", true)]);
}

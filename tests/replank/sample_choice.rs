//! Which sample a rehearsal takes when it is given none.

use crate::workdir::Workdir;

/// The steps are skipped, so that only the choice costs time.
fn pipeline_of(step: &str) -> Workdir {
    Workdir::new().file("w.yaml", format!("steps: {{ it: {{ if: '${{{{ false }}}}', {step} }} }}"))
}

#[test]
fn a_pipeline_is_rehearsed_on_the_kind_whose_steps_it_uses() {
    for (step, sample) in [
        ("uses: kube/lock", "three-masters"),
        ("uses: aks-engine/discover", "three-masters"),
        ("uses: kubeadm/plan, with: { version: 1.34.3 }", "kubeadm"),
        ("uses: rolling-reboot", "kubeadm"),
        ("uses: kubeadm-upgrade, with: { version: 1.34.3 }", "kubeadm"),
        ("uses: upgrade, with: { version: 1.34.3 }", "three-masters"),
        ("uses: upgrade, with: { version: 1.34.3, kubeadm_timeout: 5m }", "kubeadm"),
        ("uses: calico-2.6-to-3", "calico-2.6-to-3"),
        ("uses: migrate-addon, with: { migration: coredns }", "three-masters"),
    ] {
        pipeline_of(step).run("rehearse w.yaml").expect(0, &[&format!(" on {sample}: succeeded")]);
    }
}

#[test]
fn a_pipelines_name_does_not_choose() {
    let workdir = Workdir::new().file("workflows/zones.yaml", "steps: { it: { uses: kube/lock } }");
    workdir.run("rehearse zones").expect(0, &[" on three-masters: "]);
}

#[test]
fn an_input_that_only_one_kind_takes_chooses_that_kind() {
    let flags = "--set raise_etcd=true --stop-after 0s --resume-within 0s";
    Workdir::new().run(&format!("rehearse upgrade {flags}")).expect(4, &[" on kubeadm: "]);
}

#[test]
fn the_flag_kind_chooses_and_must_agree_with_the_cluster() {
    let workdir = pipeline_of("uses: kube/lock");
    workdir.run("rehearse w.yaml --kind kubeadm").expect(0, &[" on kubeadm: "]);
    workdir
        .run("rehearse w.yaml --kind kubeadm --cluster minimal")
        .expect(2, &["--kind is kubeadm, but the kind of --cluster minimal is aks-engine"]);
}

#[test]
fn the_skeletons_are_rehearsed_on_the_kubeadm_sample() {
    for pipeline in ["upgrade", "preflight", "verify"] {
        let ran = Workdir::new().run(&format!("rehearse {pipeline} --cluster kubeadm"));
        let ran = ran.expect(0, &[&format!("Rehearsal of {pipeline} on kubeadm: succeeded")]);
        assert!(!ran.stdout.contains("Azure"), "{}", ran.stdout);
    }
}

#[test]
fn a_profiles_connection_chooses_the_kind_and_outranks_its_inputs() {
    let workdir = Workdir::new()
        .file("kubeadm.yaml", "connection: { context: prod }")
        .file("azure.yaml", "connection: { resource_group: prod }\ninputs: { raise_etcd: true }");
    workdir.run("rehearse preflight --profile kubeadm.yaml").expect(0, &[" on kubeadm: "]);
    workdir.run("rehearse preflight --profile azure.yaml").expect(0, &[" on three-masters: "]);
}

#[test]
fn a_fault_can_name_a_pool_whose_nodes_are_not_named_after_it() {
    let ran =
        Workdir::new().run("rehearse preflight --cluster kubeadm --fault power-off:vm=master");
    ran.expect(1, &["power-off:vm=master: at 0s", "etcd lost quorum"]);
}

#[test]
fn a_shipped_pipeline_for_another_kind_says_so() {
    let workdir = Workdir::new();
    workdir
        .run("rehearse node-refresh --cluster kubeadm")
        .expect(2, &["`node-refresh` is for aks-engine clusters", "kind is kubeadm"]);
    workdir
        .run("rehearse kubeadm-upgrade --kind aks-engine")
        .expect(2, &["is for kubeadm clusters"]);
}

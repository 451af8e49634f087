//! The lists that choose nodes and pools.

use replank::engine::Status;

use crate::fixture::{Fixture, NEW, OLD};
use crate::samples::SampleParts;
use crate::workdir::Workdir;

#[tokio::test(start_paused = true)]
async fn an_empty_list_selects_nothing() {
    let fixture = Fixture::of("minimal");
    for (pipeline, inputs) in [
        ("rolling-reboot", &[("nodes", "")][..]),
        ("node-refresh", &[("nodes", "")]),
        ("node-refresh", &[("pools", "[]")]),
        ("upgrade", &[("nodes", "")]),
        ("upgrade", &[("pools", ""), ("force", "true")]),
    ] {
        fixture.assert_stopped(&fixture.run(pipeline, inputs).await, Status::Succeeded, &[]);
        assert_eq!(fixture.changes(), [""; 0], "{pipeline} {inputs:?}");
    }
    assert!(fixture.twin().commands().iter().all(|command| !command.changes));
    assert!(fixture.said("an empty list selects no node") && fixture.said("selects no machine"));
    assert_eq!(
        fixture.file("before/apimodel.json").as_ref(),
        Some(&fixture.sample.before().apimodel)
    );

    let plan = fixture.run("preflight", &[("pools", "")]).await.outputs;
    assert!(plan.get("plan").unwrap().to_string().contains("no machine is replaced"));
}

#[tokio::test(start_paused = true)]
async fn a_computed_list_that_comes_out_empty_selects_nothing() {
    let fixture = Fixture::of("minimal");
    let steps = "
  due: { uses: kube/list, with: { kind: Node, labels: needs-reboot } }
  reboot: { uses: rolling-reboot, with: { nodes: '${{ steps.due.outputs.items.map(|it| it.metadata.name) }}' } }";
    fixture.assert_stopped(&fixture.steps(steps).await, Status::Succeeded, &[]);
    assert_eq!(fixture.changes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn with_no_worker_named_kubeadm_upgrades_the_control_plane_alone() {
    let fixture = Fixture::of("kubeadm");
    let outcome = fixture.run("kubeadm-upgrade", &[("nodes", "")]).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert_eq!(
        ["control-plane-0", "worker-0"].map(|it| fixture.version_of(it).unwrap()),
        [NEW, OLD]
    );
}

#[test]
fn a_list_in_a_profile_is_none_if_empty_and_refused_if_blank() {
    let line = "rehearse rolling-reboot --cluster minimal --profile p.yaml";
    let workdir = Workdir::new().file("p.yaml", "inputs:\n  nodes: []\n");
    workdir.run(line).expect(0, &["an empty list selects no node"]);
    workdir
        .file("p.yaml", "inputs:\n  nodes:\n  # - a\n")
        .run(line)
        .expect(2, &["`nodes`", "a list"]);
}

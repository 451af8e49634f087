//! The lists that choose nodes and pools.

use replank::engine::Status;

use crate::desk::Desk;
use crate::samples::SampleParts;
use crate::stage::{NEW, OLD, Stage};

#[tokio::test(start_paused = true)]
async fn an_empty_list_selects_nothing() {
    let stage = Stage::of("minimal");
    for (pipeline, inputs) in [
        ("rolling-reboot", &[("nodes", "")][..]),
        ("node-refresh", &[("nodes", "")]),
        ("node-refresh", &[("pools", "[]")]),
        ("upgrade", &[("nodes", "")]),
        ("upgrade", &[("pools", ""), ("force", "true")]),
    ] {
        stage.assert_stopped(&stage.run(pipeline, inputs).await, Status::Succeeded, &[]);
        assert_eq!(stage.changes(), [""; 0], "{pipeline} {inputs:?}");
    }
    assert!(stage.twin().commands().iter().all(|command| !command.changes));
    assert!(stage.said("an empty list selects no node") && stage.said("selects no machine"));
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.before().apimodel));

    let plan = stage.run("preflight", &[("pools", "")]).await.outputs;
    assert!(plan.get("plan").unwrap().to_string().contains("no machine is replaced"));
}

#[tokio::test(start_paused = true)]
async fn a_computed_list_that_comes_out_empty_selects_nothing() {
    let stage = Stage::of("minimal");
    let steps = "
  due: { uses: kube/list, with: { kind: Node, labels: needs-reboot } }
  reboot: { uses: rolling-reboot, with: { nodes: '${{ steps.due.outputs.items.map(|it| it.metadata.name) }}' } }";
    stage.assert_stopped(&stage.steps(steps).await, Status::Succeeded, &[]);
    assert_eq!(stage.changes(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn with_no_worker_named_kubeadm_upgrades_the_control_plane_alone() {
    let stage = Stage::of("kubeadm");
    let outcome = stage.run("kubeadm-upgrade", &[("nodes", "")]).await;
    stage.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert_eq!(["control-plane-0", "worker-0"].map(|it| stage.version_of(it).unwrap()), [NEW, OLD]);
}

#[test]
fn a_list_in_a_profile_is_none_if_empty_and_refused_if_blank() {
    let line = "rehearse rolling-reboot --cluster minimal --profile p.yaml";
    let desk = Desk::new().file("p.yaml", "inputs:\n  nodes: []\n");
    desk.run(line).expect(0, &["an empty list selects no node"]);
    desk.file("p.yaml", "inputs:\n  nodes:\n  # - a\n").run(line).expect(2, &["`nodes`", "a list"]);
}

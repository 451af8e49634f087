//! A user's own changing workflow, before the upgrade and around each node.

use replank::engine::Status;
use serde_json::Value;

use super::path;
use crate::desk::Desk;
use crate::stage::{Inputs, Stage, said};

const LABEL: &str = r#"
inputs:
  node: { type: string }
  pool: { type: string }
  label: { type: string }
steps:
  label:
    uses: kube/patch
    with:
      kind: Node
      name: ${{ inputs.node }}
      patch: '${{ parse_json(`{"metadata": {"labels": {"${inputs.label}": "${inputs.pool}"}}}`) }}'
  tell:
    uses: core/script
    needs: [label]
    with:
      args: { text: "slot ${{ inputs.label }} ${{ inputs.node }}" }
      source: log(args.text)
"#;
const NOTE: &str = "
steps:
  note:
    uses: kube/apply
    with:
      objects: { apiVersion: v1, kind: ConfigMap, metadata: { name: from-the-slot } }
";
const FAIL: &str = "
steps:
  fail: { uses: core/script, with: { source: throw `not now` } }
";

fn desk() -> Desk {
    Desk::new().file("label.yaml", LABEL).file("note.yaml", NOTE).file("fail.yaml", FAIL)
}

/// Runs the pipeline with all three slots, and sees each at work on the nodes that it takes down.
async fn assert_fills_slots(stage: &Stage, pipeline: &str, inputs: Inputs<'_>, count: usize) {
    let desk = desk();
    let (label, note) = (path(&desk, "label.yaml"), path(&desk, "note.yaml"));
    let slots = [
        ("before_upgrade", &*note),
        ("before_node", &label),
        ("before_node.label", "before"),
        ("after_node", &label),
        ("after_node.label", "after"),
    ];
    let (old, earlier) = (stage.twin().machines(), stage.changes().len());
    let outcome = stage.run(pipeline, &[&slots, inputs].concat()).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
    assert_eq!(stage.harm(), []);

    let changes = stage.changes().split_off(earlier);
    assert!(changes[0].contains("/default/configmaps"), "{changes:#?}");
    let began = old.iter().filter(|it| stage.said(&format!("slot before {}", it.name)));
    assert_eq!(began.count(), count);
    let nodes = stage.kube("GET", "/api/v1/nodes", Value::Null).await;
    let is_labelled = |node: &&Value| {
        let metadata = &node["metadata"];
        let pool = metadata["labels"]["after"].as_str();
        let name = metadata["name"].as_str().unwrap();
        let in_control_plane = name.contains("master") || name.contains("control-plane");
        pool.is_some_and(|pool| (pool == "master") == in_control_plane)
    };
    assert_eq!(nodes["items"].as_array().unwrap().iter().filter(is_labelled).count(), count);
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_and_a_rollback_of_vms_run_the_slots() {
    let stage = Stage::of("minimal");
    let all = stage.twin().machines().len();
    assert_fills_slots(&stage, "upgrade", &[], all).await;
    let back = [("version", crate::stage::OLD), ("force", "true"), ("template_dir", "before")];
    assert_fills_slots(&stage.elsewhere(), "rollback", &back, all).await;
}

#[tokio::test(start_paused = true)]
async fn a_refresh_of_a_scale_set_runs_the_slots() {
    let stage = Stage::of("scale-set");
    let machines = stage.twin().machines();
    let workers = machines.iter().filter(|it| !it.name.contains("master") && !it.foreign).count();
    assert_fills_slots(&stage, "node-refresh", &[], workers).await;
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_in_place_and_a_reboot_run_the_slots() {
    for (pipeline, count) in [("upgrade", 4), ("rolling-reboot", 1)] {
        assert_fills_slots(&Stage::of("kubeadm"), pipeline, &[("nodes", "worker-0")], count).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_slot_that_fails_stops_the_run_before_its_node_is_touched() {
    for slot in ["before_upgrade", "before_node"] {
        let (stage, desk) = (Stage::of("minimal"), desk());
        let outcome = stage.upgrade(&[(slot, &path(&desk, "fail.yaml"))]).await;
        stage.assert_stopped(&outcome, Status::Failed, &[&format!("{slot}_slot/fail"), "not now"]);
        assert!(!stage.has_started("/drain") && !stage.has_started("/create"));
    }
}

#[tokio::test(start_paused = true)]
async fn no_slot_keeps_a_half_built_machine_down() {
    let (stage, desk) = (Stage::of("three-masters"), desk());
    stage.crash_when(&[], |stage| stage.machine("master-0").is_none()).await;
    let outcome = stage.elsewhere().upgrade(&[("before_node", &path(&desk, "fail.yaml"))]).await;
    let second = format!("[{}]/before_node_slot", stage.vm("master-1"));
    stage.assert_stopped(&outcome, Status::Failed, &[&second]);
    assert_eq!(stage.version_of("master-0").unwrap(), crate::stage::NEW);
}

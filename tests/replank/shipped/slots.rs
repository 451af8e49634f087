//! A user's own changing workflow, before the upgrade and around each node.

use replank::engine::Status;
use serde_json::Value;

use super::path;
use crate::fixture::{Fixture, Inputs, said};
use crate::workdir::Workdir;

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

fn workdir() -> Workdir {
    Workdir::new().file("label.yaml", LABEL).file("note.yaml", NOTE).file("fail.yaml", FAIL)
}

/// Runs the pipeline with all three slots, and sees each at work on the nodes that it takes down.
async fn assert_fills_slots(fixture: &Fixture, pipeline: &str, inputs: Inputs<'_>, count: usize) {
    let workdir = workdir();
    let (label, note) = (path(&workdir, "label.yaml"), path(&workdir, "note.yaml"));
    let slots = [
        ("before_upgrade", &*note),
        ("before_node", &label),
        ("before_node.label", "before"),
        ("after_node", &label),
        ("after_node.label", "after"),
    ];
    let (old, earlier) = (fixture.twin().machines(), fixture.changes().len());
    let outcome = fixture.run(pipeline, &[&slots, inputs].concat()).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
    assert_eq!(fixture.harm(), []);

    let changes = fixture.changes().split_off(earlier);
    assert!(changes[0].contains("/default/configmaps"), "{changes:#?}");
    let began = old.iter().filter(|it| fixture.said(&format!("slot before {}", it.name)));
    assert_eq!(began.count(), count);
    let nodes = fixture.kube("GET", "/api/v1/nodes", Value::Null).await;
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
    let fixture = Fixture::of("minimal");
    let all = fixture.twin().machines().len();
    assert_fills_slots(&fixture, "upgrade", &[], all).await;
    let back = [("version", crate::fixture::OLD), ("force", "true"), ("template_dir", "before")];
    assert_fills_slots(&fixture.elsewhere(), "rollback", &back, all).await;
}

#[tokio::test(start_paused = true)]
async fn a_refresh_of_a_scale_set_runs_the_slots() {
    let fixture = Fixture::of("scale-set");
    let machines = fixture.twin().machines();
    let workers = machines.iter().filter(|it| !it.name.contains("master") && !it.foreign).count();
    assert_fills_slots(&fixture, "node-refresh", &[], workers).await;
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_in_place_and_a_reboot_run_the_slots() {
    for (pipeline, count) in [("upgrade", 4), ("rolling-reboot", 1)] {
        assert_fills_slots(&Fixture::of("kubeadm"), pipeline, &[("nodes", "worker-0")], count)
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_slot_that_fails_stops_the_run_before_its_node_is_touched() {
    for slot in ["before_upgrade", "before_node"] {
        let (fixture, workdir) = (Fixture::of("minimal"), workdir());
        let outcome = fixture.upgrade(&[(slot, &path(&workdir, "fail.yaml"))]).await;
        fixture.assert_stopped(
            &outcome,
            Status::Failed,
            &[&format!("{slot}_slot/fail"), "not now"],
        );
        assert!(!fixture.has_started("/drain") && !fixture.has_started("/create"));
    }
}

#[tokio::test(start_paused = true)]
async fn no_slot_keeps_a_half_built_machine_down() {
    let (fixture, workdir) = (Fixture::of("three-masters"), workdir());
    fixture.crash_when(&[], |fixture| fixture.machine("master-0").is_none()).await;
    let outcome =
        fixture.elsewhere().upgrade(&[("before_node", &path(&workdir, "fail.yaml"))]).await;
    let second = format!("[{}]/before_node_slot", fixture.vm("master-1"));
    fixture.assert_stopped(&outcome, Status::Failed, &[&second]);
    assert_eq!(fixture.version_of("master-0").unwrap(), crate::fixture::NEW);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_upgrade_repeats_a_slot_that_only_reads() {
    let look = "steps: { look: { uses: kube/get, with: { kind: Namespace, name: kube-system } } }";
    let (fixture, workdir) = (Fixture::of("minimal"), workdir().file("look.yaml", look));
    let inputs = [("before_upgrade", &*path(&workdir, "look.yaml"))];
    fixture.crash_when(&inputs, |fixture| fixture.has_started("/drain")).await;
    fixture.assert_upgraded(&fixture.upgrade(&inputs).await).await;
    assert_eq!(fixture.starts("before_upgrade_slot/look"), 2);
}

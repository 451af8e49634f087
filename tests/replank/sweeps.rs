//! A crash or a failed request at each kind of place. `replank rehearse upgrade --sweep` tries every place.

use std::io::Write;

use replank::rehearsal::twin::samples;
use replank::rehearsal::{Depth, Play, SweepReport, sweep};

fn quick_sweep(sample: &str, pipeline: &str, inputs: &[(&str, &str)]) -> SweepReport {
    let sample = samples::get(sample).unwrap();
    let given = inputs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let play = Play::load(pipeline, given, &sample, replank::App::new().registry()).unwrap();
    sweep(&sample, &play, Depth::Quick, &|_, _| {}).unwrap()
}

fn assert_survives(report: &SweepReport) {
    assert!(report.failures.is_empty(), "{report:#?}");
    assert!(report.crashes > 100 && report.faults > 100, "{report:#?}");
}

#[test]
fn three_masters_and_a_surged_agent_survive() {
    assert_survives(&quick_sweep("minimal", "upgrade", &[]));
}

#[test]
fn a_lone_master_and_agents_rebuilt_in_place_survive() {
    assert_survives(&quick_sweep("one-master", "upgrade", &[("max_surge", "0")]));
}

#[test]
fn the_sweep_catches_a_workflow_that_cannot_be_resumed() {
    // Without the journal, the second run finds one more VM, and so adds another.
    let workflow = r#"
steps:
  templates: { uses: aks-engine/load-templates, with: { dir: after, version: 1.34.3 } }
  pause: { uses: kube/pause-autoscaler }
  cluster: { uses: aks-engine/discover, needs: pause }
  grow:
    uses: aks-engine/create-vm
    with:
      templates: ${{ steps.templates.outputs }}
      name: k8s-web-14142135-${{ steps.cluster.outputs.pools.web.machines.len }}
  note: { uses: kube/remember, needs: grow, with: { key: grown, value: true } }
"#;
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    file.write_all(workflow.as_bytes()).unwrap();
    let report = quick_sweep("minimal", file.path().to_str().unwrap(), &[]);
    assert!(
        report.failures.iter().any(|failure| failure.case.ends_with("resumed without the journal")),
        "{report:#?}"
    );
}

#[test]
fn a_scale_set_survives() {
    assert_survives(&quick_sweep("scale-set", "upgrade", &[("max_surge", "2")]));
}

#[test]
fn a_kubeadm_upgrade_survives() {
    let inputs = [("nodes", "k8s-worker-34641016-0"), ("settle", "1s")];
    assert_survives(&quick_sweep("kubeadm", "kubeadm-upgrade", &inputs));
}

#[test]
fn a_rolling_reboot_survives() {
    let inputs = [("nodes", "k8s-master-34641016-0,k8s-worker-34641016-0"), ("settle", "1s")];
    assert_survives(&quick_sweep("kubeadm", "rolling-reboot", &inputs));
}

#[test]
fn the_two_halves_of_a_sweep_make_the_whole() {
    let desk = crate::desk::Desk::new()
        .file("w.yaml", "steps: { s: { uses: kube/remember, with: { key: a, value: 1 } } }");
    let [crashes, faults, full] = ["crashes", "faults", "full"].map(|depth| {
        let ran =
            desk.run(&format!("rehearse w.yaml --cluster minimal --sweep={depth} --output json"));
        let report = ran.expect(0, &[]).events().pop().unwrap()["sweep"].take();
        ["crashes", "faults"].map(|key| report[key].as_u64().unwrap())
    });
    assert_eq!((crashes, faults), ([full[0], 0], [0, full[1]]));
    assert!(full.iter().all(|count| *count > 0));
}

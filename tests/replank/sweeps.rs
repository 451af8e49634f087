//! A crash or a failed request at a seeded sample of places. `tests/sweeps` tries all of them.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use replank::engine::Given;
use replank::rehearsal::twin::{Sample, samples};
use replank::rehearsal::{
    Depth, FleetMember, FleetScenario, Scenario, SimulatedCluster, Sweep, sweep,
};
use serde_json::json;

use crate::manifests::{budget, controller, plain, pod, template};
use crate::migrations::{CALICO, calico_node};
use crate::samples::SampleParts;

/// `quick` or `full`, to run every case of that depth in place of a sample.
const WHOLE: &str = "REPLANK_TEST_SWEEP";
/// A number that chooses another sample.
const SEED: &str = "REPLANK_TEST_SEED";
/// Of the crashes, and of the failed requests.
const SAMPLE_SIZE: usize = 12;

fn scenario(sample: &Sample, pipeline: &str, inputs: &[(&str, &str)]) -> Scenario {
    let given = inputs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    replank::rehearsal::Play::load(pipeline, given, sample, replank::App::new().registry()).unwrap()
}

fn assert_sweep_holds(sample: &Sample, scenario: &Scenario, places: usize) {
    assert_holds(|depth| Sweep::new(sample, scenario, depth).unwrap(), places);
}

/// The sweep has more than `places` crashes and as many failed requests, and those that are run end well.
fn assert_holds<'a>(sweep: impl Fn(Depth) -> Sweep<'a>, places: usize) {
    let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let whole = setting(WHOLE).map(|depth| match &*depth {
        "quick" => Depth::Quick,
        "full" => Depth::Full,
        other => panic!("{WHOLE} is `{other}`, and not `quick` or `full`"),
    });
    let seed = setting(SEED).map_or(0, |seed| seed.parse().expect("the seed is a whole number"));
    let all = sweep(whole.unwrap_or(Depth::Quick));
    assert!(all.crashes() > places && all.faults() > places, "{}, {}", all.crashes(), all.faults());
    let chosen = if whole.is_some() { all } else { all.choose(SAMPLE_SIZE, seed) };
    let report = chosen.run(&|_, _| {});
    println!("{} kills, {} failed requests", report.crashes, report.faults);
    assert!(report.crashes.min(report.faults) >= SAMPLE_SIZE, "{report:#?}");
    assert!(report.failures.is_empty(), "with {SEED}={seed}: {report:#?}");
}

fn assert_survives(sample: &str, pipeline: &str, inputs: &[(&str, &str)]) {
    let sample = samples::get(sample).unwrap();
    assert_sweep_holds(&sample, &scenario(&sample, pipeline, inputs), 100);
}

#[test]
fn three_masters_and_a_surged_agent_survive() {
    assert_survives("minimal", "upgrade", &[]);
}

#[test]
fn a_lone_master_and_agents_rebuilt_in_place_survive() {
    assert_survives("one-master", "upgrade", &[("max_surge", "0")]);
}

#[test]
fn calico_survives_a_crash_or_a_failed_request_anywhere() {
    let mut sample = samples::get(CALICO).unwrap();
    // Less waiting, and the same places to crash.
    sample.description.delays.pod_start = Duration::from_secs(2);
    calico_node(&mut sample)["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] =
        json!(1);
    assert_sweep_holds(&sample, &scenario(&sample, CALICO, &[]), 50);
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
    let sample = samples::get("minimal").unwrap();
    let scenario = scenario(&sample, file.path().to_str().unwrap(), &[]);
    let report = sweep(&sample, &scenario, Depth::Quick, &|_, _| {}).unwrap();
    assert!(
        report.failures.iter().any(|failure| failure.case.ends_with("resumed without the journal")),
        "{report:#?}"
    );
}

#[test]
fn a_scale_set_survives() {
    assert_survives("scale-set", "upgrade", &[("max_surge", "2")]);
}

#[test]
fn a_kubeadm_upgrade_survives() {
    let inputs = [("nodes", "worker-0"), ("settle", "1s")];
    assert_survives("kubeadm", "kubeadm-upgrade", &inputs);
}

#[test]
fn a_fleet_of_both_kinds_survives() {
    let [kubeadm, aks_engine] = ["kubeadm", "minimal"].map(|name| samples::get(name).unwrap());
    let member = |sample: &Sample, inputs| {
        let scenario = scenario(sample, "upgrade", inputs);
        Arc::new(FleetMember { cluster: sample.into(), scenario, gate: None })
    };
    let stage = |name| json!({"name": name, "clusters": [name], "at_once": 1, "tolerate": 0, "approve": true, "soak": "10m", "gate_timeout": "1h"});
    let stages = json!({"dev": stage("dev"), "prod": stage("prod")}).to_string();
    let inputs = [("work", "upgrade"), ("stage_order", "[dev, prod]"), ("stages", &stages)];
    let pipeline = scenario(&kubeadm, replank_fleet::WORKFLOW, &inputs).pipeline().clone();
    let mut given = Given::default();
    inputs.iter().for_each(|(name, value)| given.set(name, value));
    let members = [
        ("dev".to_owned(), member(&kubeadm, &[("nodes", "worker-0"), ("settle", "1s")])),
        ("prod".to_owned(), member(&aks_engine, &[])),
    ];
    let (inputs, start) = (pipeline.bind(given).unwrap(), kubeadm.description.start);
    let fleet = FleetScenario { pipeline, inputs, start, members: members.into() };
    assert_holds(|depth| Sweep::of_fleet(&fleet, depth).unwrap(), 100);
}

#[test]
fn a_backup_survives() {
    let sample = samples::get("kubeadm").unwrap();
    let scenario = scenario(&sample, "etcd-backup", &[]);
    let cases = Sweep::new(&sample, &scenario, Depth::Quick).unwrap().choose(SAMPLE_SIZE, 0);
    let report = cases.run(&|_, _| {});
    assert!(report.crashes > 0 && report.faults > 0 && report.failures.is_empty(), "{report:#?}");
}

#[test]
fn a_rolling_reboot_survives() {
    let inputs = [("nodes", "control-plane-0,worker-0"), ("settle", "1s")];
    assert_survives("kubeadm", "rolling-reboot", &inputs);
}

#[test]
fn an_action_on_each_node_survives() {
    let example = |name| crate::workdir::repository(&format!("examples/each-node/{name}.yaml"));
    let (action, when) = (example("patch-os"), example("needs-patches"));
    let job = [("action", &*action), ("when", &*when), ("reboot", "if-required")];
    assert_survives(
        "kubeadm",
        "each-node",
        &[&job[..], &[("nodes", "worker-0"), ("settle", "1s")]].concat(),
    );
}

/// The sweep holds each case to the specs and the pods of an undisturbed run, and an outage is harm.
#[test]
fn a_drain_that_starts_successors_first_survives() {
    const NODE: &str = "k8s-web-14142135-0";
    let mut sample = samples::get("minimal").unwrap();
    crate::fixture::resize(&mut sample, "web", 2);
    let toleration = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"});
    let tied =
        json!({"tolerations": [toleration], "nodeSelector": {"kubernetes.io/hostname": NODE}});
    let description = &mut sample.description;
    description.workloads.clear();
    description.objects.push(budget("till", json!({"minAvailable": 1})));
    for (template, replicas) in [
        (plain("solo"), 1),
        (plain("till"), 1),
        (plain("pair"), 2),
        (template("returning", json!({}), tied), 1),
    ] {
        description.objects.push(controller("Deployment", replicas, &template));
        description
            .objects
            .extend((0..replicas).map(|at| pod("Deployment", &template, at, Some(NODE))));
    }
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    write!(file, "steps: {{ drain: {{ uses: kube/drain, with: {{ node: {NODE} }} }} }}").unwrap();
    let scenario = scenario(&sample, file.path().to_str().unwrap(), &[]);
    assert_sweep_holds(&sample, &scenario, SAMPLE_SIZE);
}

#[test]
fn the_two_halves_of_a_sweep_make_the_whole() {
    let workdir = crate::workdir::Workdir::new()
        .file("w.yaml", "steps: { s: { uses: kube/remember, with: { key: a, value: 1 } } }");
    let [crashes, faults, full] = ["crashes", "faults", "full"].map(|depth| {
        let ran = workdir
            .run(&format!("rehearse w.yaml --cluster minimal --sweep={depth} --output json"));
        let report = ran.expect(0, &[]).events().pop().unwrap()["sweep"].take();
        ["crashes", "faults"].map(|key| report[key].as_u64().unwrap())
    });
    assert_eq!((crashes, faults), ([full[0], 0], [0, full[1]]));
    assert!(full.iter().all(|count| *count > 0));
}

#[test]
fn a_renewal_and_a_rescue_of_certificates_survive() {
    let mut sample = samples::get("kubeadm").unwrap();
    sample.machines_mut().retain(|machine| machine.name.ends_with("-0"));
    sample.description.workloads.clear();
    let scenario = scenario(&sample, "renew-certificates", &[("settle", "0s")]);
    assert_sweep_holds(&sample, &scenario, 50);
    let expired = ["expire-certificates".parse().unwrap()];
    let rescue = Sweep::with_faults(&sample, &scenario, Depth::Quick, &expired).unwrap();
    let report = rescue.choose(6, 0).run(&|_, _| {});
    assert!(report.crashes == 6 && report.failures.is_empty(), "{report:#?}");
}

#[test]
fn a_restore_of_a_cluster_that_has_lost_its_data_survives() {
    let mut sample = samples::get("kubeadm").unwrap();
    sample.machines_mut().retain(|it| !it.name.starts_with("worker") || it.name.ends_with("-0"));
    sample.description.workloads.clear();
    let (file, mut cluster) = ("/backups/etcd.tar", SimulatedCluster::from(&sample));
    cluster.run_first(&scenario(&sample, "etcd-backup", &[("to", file)]), None).unwrap();
    let restore = scenario(&sample, "etcd-restore", &[("backup", file)]);
    let lost = ["etcd-data-lost".parse().unwrap()];
    let sweep = Sweep::with_faults(cluster, &restore, Depth::Quick, &lost).unwrap();
    let report = sweep.choose(SAMPLE_SIZE / 2, 0).run(&|_, _| {});
    assert!(report.crashes == SAMPLE_SIZE / 2 && report.failures.is_empty(), "{report:#?}");
}

#[test]
fn a_rollback_of_a_minor_version_survives() {
    let mut sample = samples::get("kubeadm").unwrap();
    sample.machines_mut().retain(|machine| machine.name.ends_with("-0"));
    sample.description.workloads.clear();
    let (hasty, mut cluster) = (("settle", "0s"), SimulatedCluster::from(&sample));
    cluster.run_first(&scenario(&sample, "upgrade", &[hasty]), None).unwrap();
    let rollback = scenario(&sample, "rollback", &[hasty, ("version", crate::fixture::OLD)]);
    let sweep = Sweep::new(cluster, &rollback, Depth::Quick).unwrap();
    let report = sweep.choose(SAMPLE_SIZE, 0).run(&|_, _| {});
    assert!(report.crashes == SAMPLE_SIZE && report.failures.is_empty(), "{report:#?}");
}

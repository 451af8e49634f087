//! `fleet rehearse`, on kubeadm and aks-engine clusters.

use jiff::Timestamp;
use serde_json::Value;

use super::states;
use crate::workdir::{Ran, Workdir};

const SMALL: &str =
    "{ format: 1, version: 1.33.4, pools: [{ name: master, count: 1 }, { name: web, count: 1 }]";
const LABEL: &str = "sequence:
  lock: { uses: kube/lock }
  once: { uses: core/exec, with: { command: [count] } }";
const STUBS: &str = "exec: [{ command: [count], read_only: true, takes: 1h }]\n";

fn fleet(pipeline: &str, rest: &str) -> Workdir {
    let file = format!(
        "pipeline: {pipeline}
clusters:
  dev: {{ snapshot: kubeadm.yaml }}
  prod-a: {{ snapshot: aks.yaml }}
  prod-b: {{ snapshot: kubeadm.yaml }}
{rest}"
    );
    (Workdir::new().file("fleet.yaml", file).file("label.yaml", LABEL).file("stubs.yaml", STUBS))
        .file("aks.yaml", format!("{SMALL} }}"))
        .file("kubeadm.yaml", format!("{SMALL}, kubeadm: true }}"))
}

fn gated(stage: &str) -> String {
    format!(
        "stages:\n  - {{ name: dev, clusters: [dev], {stage} }}\n  - {{ name: prod, clusters: [prod-*], at_once: 2 }}"
    )
}

fn rehearse(workdir: &Workdir, flags: &str) -> Ran {
    workdir.run(&format!("fleet rehearse fleet.yaml --stubs stubs.yaml --output json --at 2027-01-04T00:00:00Z {flags}"))
}

/// How many minutes after the start each run of the cluster began.
fn starts(ran: &Ran, cluster: &str) -> Vec<i64> {
    let start: Timestamp = "2027-01-04T00:00:00Z".parse().unwrap();
    let minutes = |it: &Value| {
        it["time"].as_str().unwrap().parse::<Timestamp>().unwrap().duration_since(start).as_mins()
    };
    ran.events()
        .iter()
        .filter(|it| it["member"] == cluster && it["event"] == "run_started")
        .map(minutes)
        .collect()
}

#[test]
fn a_mixed_fleet_is_upgraded_and_an_input_of_one_kind_is_passed_over_by_the_other() {
    let workdir = fleet(
        "upgrade",
        &format!("inputs: {{ version: 1.34.3, max_surge: 1 }}\n{}", gated("soak: 2h")),
    );
    let ran = rehearse(&workdir, "--report r.html").expect(0, &[]);
    assert_eq!(states(&ran), "dev succeeded, prod-a succeeded, prod-b succeeded");
    assert!(starts(&ran, "prod-a")[0] > 120 && starts(&ran, "prod-a") == starts(&ran, "prod-b"));
    let clusters = ran.events().pop().unwrap()["clusters"].clone();
    assert_eq!(clusters[1]["rehearsal"]["replaced"].as_array().unwrap().len(), 2);
    assert_eq!(workdir.read("r.html").matches("<iframe").count(), 3);
}

#[test]
fn no_cluster_of_a_later_stage_is_touched_after_a_gate_has_failed() {
    for (gate, said) in [
        ("false", "has held the fleet back for 1h"),
        ("now().hour < 2", "has held the fleet back for 1h"),
        ("throw \"too many errors\"", "for dev: too many errors"),
        ("kube::list(\"Node\").len() > 2", "waits for the gate to open in dev"),
        ("http::get(\"https://metrics.example\").json.ok", "add this, with the answer to rehearse"),
        ("\"yes\"", "a gate must give a bool"),
    ] {
        let workdir =
            fleet("label.yaml", &gated("soak: 2h, gate: gate.rhai")).file("gate.rhai", gate);
        let ran = rehearse(&workdir, "").expect(1, &[said]);
        assert_eq!(states(&ran), "dev succeeded, prod-a not_started, prod-b not_started", "{gate}");
        assert_eq!((starts(&ran, "prod-a"), starts(&ran, "prod-b")), (vec![], vec![]));
    }
}

#[test]
fn a_soak_starts_again_when_its_gate_closes_and_survives_a_crash() {
    let dip = "args.cluster == \"dev\" && !now().is_between(\"02:00\", \"02:10\")";
    let workdir = fleet("label.yaml", &gated("soak: 2h, gate: gate.rhai")).file("gate.rhai", dip);
    let ran = rehearse(&workdir, "").expect(0, &["the soak starts again"]);
    assert_eq!(starts(&ran, "prod-a"), [250]);

    let ran = rehearse(&workdir.file("gate.rhai", "true"), "--fault crash:at=100m")
        .expect(0, &["resuming run"]);
    assert_eq!((starts(&ran, "dev"), starts(&ran, "prod-a")), (vec![0], vec![180]));
}

#[test]
fn a_cluster_that_waits_for_its_window_leaves_its_place_to_another() {
    let workdir = fleet("label.yaml", "window: 06:00-12:00 UTC");
    let file =
        workdir.read("fleet.yaml").replace("aks.yaml }", "aks.yaml, window: 02:00-04:00 UTC }");
    let ran = rehearse(&workdir.file("fleet.yaml", file), "").expect(0, &[]);
    assert_eq!(["prod-a", "dev", "prod-b"].map(|it| starts(&ran, it)), [[120], [360], [420]]);
}

#[test]
fn the_fleets_own_run_survives_a_crash_anywhere_and_runs_no_cluster_twice() {
    let workdir =
        fleet("label.yaml", &gated("soak: 1m, gate: gate.rhai")).file("gate.rhai", "true");
    // Each renewal of a lock is a place to crash.
    let workdir = workdir.file("stubs.yaml", STUBS.replace("1h", "5s"));
    let swept = rehearse(&workdir, "--sweep=crashes --except prod-b")
        .expect(0, &[])
        .events()
        .pop()
        .unwrap();
    assert!(swept["sweep"]["crashes"].as_u64() > Some(80), "{swept}");

    let ends = |ran: &Ran| {
        ran.events()
            .iter()
            .filter(|it| it["member"] == "dev" && it["status"] == "succeeded")
            .count()
    };
    let workdir = workdir.file("stubs.yaml", STUBS);
    let ran = rehearse(&workdir, "--fault crash:at=1h,path=/leases/,method=PUT")
        .expect(0, &["resuming run"]);
    assert_eq!(ends(&ran), 1);
}

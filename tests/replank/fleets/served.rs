//! The binary, on clusters behind real sockets.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{Fleet, states};
use crate::windows::{chat, closed_now};
use crate::workdir::{Ran, until};

const TWO_STAGES: &str = "stages:
  - { name: dev, clusters: [dev] }
  - { name: prod, clusters: ['*'] }";

fn block(fleet: &Fleet, position: usize) {
    let (twin, runtime) = &fleet.twins[position];
    let _clock = runtime.enter();
    twin.load([json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "blocker"}})])
        .unwrap();
}

#[test]
fn it_goes_stage_by_stage_and_waits_for_an_approval() {
    let (url, messages) = chat();
    let stages = format!("{}\nwebhook: {url}", TWO_STAGES.replace("['*']", "['*'], approve: true"));
    let fleet = Fleet::of(&["a", "dev", "b"], &stages);
    fleet
        .run("")
        .expect(4, &["[dev]", "Begin the stage prod, with work.yaml on a, b?", "not started"]);
    assert_eq!(fleet.begun(), "dev");
    fleet.workdir.run("approve").expect(0, &["fleet run fleet.yaml"]);
    let ran = fleet.run("--output json --report all.html --report all.xml").expect(0, &[]);
    assert_eq!(
        (states(&ran), fleet.begun()),
        ("dev succeeded, a succeeded, b succeeded".into(), "dev a b".into())
    );

    let page = fleet.workdir.read("all.html");
    assert_eq!((page.matches("<iframe").count(), page.contains("was approved by")), (3, true));
    assert_eq!(fleet.workdir.read("all.xml").matches("<testcase").count(), 4);
    assert_eq!(fleet.workdir.run("report").expect(0, &[]).stdout, page);
    let events = Vec::from_iter(messages.try_iter().map(|it| it["event"].clone()));
    assert_eq!(events, ["started", "message", "suspended", "resumed", "message", "succeeded"]);
}

#[test]
fn one_blocked_or_unreachable_cluster_keeps_every_other_untouched() {
    let mut fleet = Fleet::of(&["dev", "a", "b"], TWO_STAGES);
    block(&fleet, 1);
    for command in ["plan", "run"] {
        let line = format!("fleet {command} fleet.yaml");
        fleet.workdir.run(&line).expect(3, &["a: it has a blocker", "these are blocked: a"]);
    }
    assert_eq!(fleet.begun(), "");

    fleet.twins.pop();
    let table = fleet
        .workdir
        .run("fleet status fleet.yaml")
        .expect(0, &["\na: it has a blocker", "\nb: "])
        .stdout;
    let rows = Vec::from_iter(
        table.lines().skip(1).take(3).map(|it| Vec::from_iter(it.split_whitespace()).join(" ")),
    );
    assert!(
        rows[0].starts_with("dev kubeadm 1.33.4 1.33.4 2026-06-28")
            && rows[0].ends_with("none none"),
        "{table}"
    );
    assert_eq!((rows[1].ends_with("see below"), &*rows[2]), (true, "b unreachable"), "{table}");

    // That leaves the second stage empty.
    fleet.run("--except a,b").expect(0, &[]);
    assert_eq!(fleet.begun(), "dev");
}

#[test]
fn failures_stop_it_past_their_limit_and_only_they_are_tried_again() {
    let stages = "stages:
  - { name: first, clusters: [a, b, c], tolerate: 1 }
  - { name: last, clusters: [d] }";
    let fleet = Fleet::of(&["a", "b", "c", "d"], stages);
    ["a.fails", "b.fails"].iter().for_each(|file| fleet.write(file, ""));
    let ran =
        fleet.run("--output json").expect(1, &["a, b failed, and the stage `first` tolerates 1"]);
    assert_eq!(states(&ran), "a failed, b failed, c not_started, d not_started");

    fleet.remove("b.fails");
    let ran = fleet
        .run("--output json")
        .expect(1, &["every stage is done, but these clusters have failed: a"]);
    assert_eq!(states(&ran), "a failed, b succeeded, c succeeded, d succeeded");

    fleet.remove("a.fails");
    fleet.run("").expect(0, &[]);
    assert_eq!(fleet.begun(), "a b a b c d a");
}

#[test]
fn a_cluster_that_suspends_is_waiting_and_holds_up_only_the_next_stage() {
    let stages = "stages:
  - { name: first, clusters: [a, b, c] }
  - { name: last, clusters: [d] }";
    let fleet = Fleet::of(&["a", "b", "c", "d"], stages);
    fleet.add_to_profile("a", &format!("window: {}", closed_now()));
    fleet.add_to_profile("b", "hooks: ../hooks.rhai");
    fleet.write("hooks.rhai", "fn before_upgrade() { suspend(\"not today\"); }");
    let ran =
        fleet.run("--output json").expect(4, &["the stage `first` waits for a, b", "not today"]);
    assert_eq!(states(&ran), "a waiting, b waiting, c succeeded, d not_started");
    fleet.workdir.run("fleet status fleet.yaml").expect(0, &["work suspended", "work succeeded"]);

    fleet.write("hooks.rhai", "");
    fleet.run("--no-window").expect(0, &[]);
    assert_eq!(fleet.begun(), "c a b d");
}

#[test]
fn one_signal_stops_every_run_in_good_order_and_the_same_command_resumes_them() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let fleet =
            Fleet::of(&["a", "b", "c"], "stages: [{ name: all, clusters: ['*'], at_once: 2 }]");
        ["a.holds", "b.holds"].iter().for_each(|file| fleet.write(file, ""));
        let mut child = fleet.workdir.start("fleet run fleet.yaml");
        until(|| fleet.begun().len() >= 3);
        fleet.run("").expect(5, &["another process on this machine"]);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);
        for name in ["a", "b"] {
            assert_eq!(
                fleet.workdir.path().join(format!("{name}.cleaned")).exists(),
                code.is_some()
            );
            fleet.remove(&format!("{name}.holds"));
        }
        let ran = Ran::of(child);
        assert!(!fleet.begun().contains('c'), "{ran:?}");

        fleet.run("").expect(0, &["[a] resuming run", "[b] resuming run"]);
        assert_eq!(fleet.begun().matches('c').count(), 1);
    }
}

#[test]
fn a_cluster_that_was_left_out_of_a_finished_stage_is_not_forgotten() {
    let stages =
        "stages: [{ name: first, clusters: [a, b] }, { name: last, clusters: [c], approve: true }]";
    let fleet = Fleet::of(&["a", "b", "c"], stages);
    fleet.run("--except a").expect(4, &[]);
    fleet.run("--yes").expect(1, &["the same command now takes them: a"]);
    fleet.run("--yes").expect(0, &[]);
    assert_eq!(fleet.begun(), "b c a");
}

#[test]
fn two_names_for_one_cluster_are_refused() {
    let fleet = Fleet::of(&["a", "b"], "");
    fleet.write("b/profile.yaml", "connection: { kubeconfig: ../a/kubeconfig }");
    fleet.run("").expect(2, &["b: it is the same cluster as `a`"]);
}

#[test]
fn a_rehearsal_takes_the_snapshots_that_the_file_does_not_name() {
    let fleet = Fleet::of(&["a"], "");
    fleet.write("fleet.yaml", "pipeline: rolling-reboot\ninputs: { nodes: [worker-0] }\nclusters: { a: { profile: a/profile.yaml } }");
    fleet
        .workdir
        .run("fleet rehearse fleet.yaml")
        .expect(0, &["a: its snapshot holds", "on a fleet: succeeded"]);
    assert!(fleet.twins[0].0.requests().iter().all(|request| !request.changes()));
}

//! `plan` and `upgrade --dry-run`.

use std::io::Write;
use std::process::{Command, Stdio};

use replank::engine::{Prospect, Status};
use replank::rehearsal::twin::samples;

use crate::fixture::{Fixture, resize};
use crate::loopback::{Group, ServedMachines, serve};
use crate::workdir::{Ran, Workdir, until};

#[tokio::test(start_paused = true)]
async fn no_plan_sends_a_changing_request_not_even_for_the_lock() {
    for (sample, pipeline) in crate::fixture::aks_engine_samples()
        .map(|it| (it, "upgrade"))
        .chain([("minimal", "node-refresh")])
    {
        let fixture = Fixture::of(sample);
        let (outcome, steps) = fixture.prepare(pipeline, &[]).preview().await.unwrap();
        assert_eq!(
            (outcome.status, steps.last().unwrap().prospect == Prospect::Read),
            (Status::Succeeded, false),
            "{sample}"
        );
        assert!(fixture.said("to bring to"), "{sample}");
        assert_eq!(fixture.twin().requests().iter().find(|it| it.changes()), None, "{sample}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_says_who_goes_when_what_is_skipped_and_what_that_costs() {
    let fixture = Fixture::with("three-masters", |sample| resize(sample, "web", 6));
    fixture.upgrade(&[("control_plane_only", "true")]).await;
    fixture.prepare("upgrade", &[("pools", "web")]).preview().await.unwrap();
    for words in [
        "pool web: 6 to replace, 2 at a time, each after its successor is Ready, after a canary: k8s-web-31415926-0, k8s-web-31415926-1,",
        "skipped, since they are healthy at 1.34.3: k8s-master-31415926-0, ",
        "left as they are, since they are out of scope: k8s-web2-31415926-0, k8s-web2-31415926-1",
        "the surge takes 4 more cores at its peak",
        "6 to bring to 1.34.3, in about 38m",
    ] {
        assert!(fixture.said(words), "{words}");
    }
    assert!(!fixture.said("API will be down"));
}

#[tokio::test(start_paused = true)]
async fn the_estimate_is_within_a_fifth_of_the_rehearsed_time() {
    for sample in ["three-masters", "one-master", "scale-set"] {
        let fixture = Fixture::of(sample);
        let outcome = fixture.run("preflight", &[]).await.outputs.to_plain_json();
        let (_, estimate) = outcome["plan"].as_str().unwrap().rsplit_once("in about ").unwrap();
        let estimate: replank::engine::TimeSpan =
            estimate.split_once(" at typical Azure times").unwrap().0.parse().unwrap();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        let ratio = fixture.twin().elapsed().as_secs_f64() / estimate.0.as_secs_f64();
        assert!((0.8..1.2).contains(&ratio), "{sample}: {ratio}");
        assert_eq!(
            fixture.said("API will be down while it is rebuilt, for about 8m"),
            sample != "three-masters"
        );
    }
}

#[test]
fn a_dry_run_prints_the_plan_and_keeps_no_journal() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    let line = format!(
        "upgrade -k 1.34.3 --template-dir after --dry-run --state-dir state {} {}",
        served.flags(),
        served.credential()
    );
    let ran = workdir.run(&line).expect(0, &[]);
    for words in [
        "control-plane nodes: 3 to rebuild, one at a time",
        "Nothing was changed",
        "upgrade (changes): Upgrade the control plane",
        "unknown until run",
    ] {
        assert!(ran.stdout.contains(words), "{words:?} is not in:\n{}", ran.stdout);
    }
    let last = workdir.run(&format!("{line} --output json")).expect(0, &[]).events().pop().unwrap();
    let prospect = |id: &str| {
        last["plan"].as_array().unwrap().iter().find(|it| it["path"] == id).unwrap()["prospect"]
            .clone()
    };
    assert_eq!(["preflight", "lock", "revive"].map(prospect), ["read", "pending", "read"]);
    let revive = last["plan"].as_array().unwrap().iter().find(|it| it["path"] == "revive").unwrap();
    assert_eq!(revive["steps"][1]["prospect"], "skipped", "{revive}");

    crate::generator::edit(&workdir, "after/azuredeploy.json", |it| {
        it["parameters"]["limit"] = serde_json::json!({"type": "string"})
    });
    workdir.run(&line).expect(3, &["[parameters] parameter limit"]);
    assert_eq!(served.twin.requests().iter().find(|it| it.changes()), None);
    assert!(!workdir.path().join("state").exists());
}

#[test]
fn a_users_workflow_is_described_and_no_program_is_started() {
    let workflow = "
inputs:
  token: { type: secret }
steps:
  list: { uses: core/exec, with: { command: [touch, ran], stdin: '${{ inputs.token }}' } }
  each:
    if: ${{ steps.list.outputs.code == 0 }}
    for_each: { items: [a, b] }
    uses: core/exec
    with:
      command: [echo, '${{ item }}']
";
    let workdir = Workdir::new().file("w.yaml", workflow);
    let expected = "Nothing was changed. A run of w would go on with:
  list (changes): core/exec; command=[\"touch\",\"ran\"]; stdin=***
  each (changes): core/exec; for each of [a, b]; unknown until run: if, command
";
    assert_eq!(workdir.run("plan w.yaml --set token=do-not-log").expect(0, &[]).stdout, expected);
    assert!(
        !workdir
            .run("plan w.yaml --set token=do-not-log --output json")
            .stdout
            .contains("do-not-log")
    );
    assert!(!workdir.path().join("ran").exists());
}

/// Runs `upgrade` with `flags` at a terminal: declined, approved, and with `--yes`. Each screen must show `plan`.
fn answer_at_a_terminal(workdir: &Workdir, path: &str, flags: &str, plan: &str) {
    const QUESTION: &str = "Type yes to approve";
    let hooks = r#"fn before_upgrade(ctx) { suspend("far enough") }"#;
    std::fs::write(workdir.path().join("stop.rhai"), hooks).unwrap();
    for (flag, answer, code) in [("", "no", 3), ("", "yes", 4), ("--yes", "", 4)] {
        let (screen, program) = (format!("screen-{answer}"), env!("CARGO_BIN_EXE_replank"));
        let line = format!(
            "'{program}' upgrade -k 1.34.3 --hooks stop.rhai --state-dir state-{answer} {flag} {flags}"
        );
        // util-linux's `script` gives the command a terminal.
        let mut script = Command::new("script");
        script
            .args(["--quiet", "--return", "--flush", "--command", &line, &screen])
            .current_dir(workdir.path());
        script.env_clear().env("HOME", workdir.path()).env("PATH", path);
        let mut child = script
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        if !answer.is_empty() {
            until(|| workdir.read(&screen).contains(QUESTION));
            writeln!(keyboard, "{answer}").unwrap();
        }
        let (ran, screen) = (Ran::of(child), workdir.read(&screen));
        assert_eq!(
            (ran.code, screen.contains(QUESTION)),
            (Some(code), flag.is_empty()),
            "{screen}"
        );
        assert!(screen.contains(plan), "{screen}");
    }
}

#[test]
fn at_a_terminal_a_kubeadm_upgrade_asks_too() {
    let served = ServedMachines::of(samples::get("kubeadm").unwrap());
    let plan = "Drain the workers 1 at a time";
    let path = format!("{}:{}", served.path, std::env::var("PATH").unwrap());
    answer_at_a_terminal(&served.workdir, &path, "--context prod", plan);
    assert_eq!(
        served.twin.requests().iter().find(|it| it.changes() && !it.path.contains("/leases")),
        None
    );
}

#[test]
fn at_a_terminal_an_upgrade_shows_the_plan_and_asks_unless_told_yes() {
    let workdir = Workdir::new();
    let served = serve(workdir.path(), Group::Full);
    let flags = format!("--template-dir after {} {}", served.flags(), served.credential());
    answer_at_a_terminal(
        &workdir,
        &std::env::var("PATH").unwrap(),
        &flags,
        "control-plane nodes: 3 to rebuild",
    );
    assert_eq!(
        served.twin.requests().iter().find(|it| it.changes() && !it.path.contains("/leases")),
        None
    );
}

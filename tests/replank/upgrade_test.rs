//! `upgrade-test` and `upgrade-matrix`.

use std::io::Write;

use replank::engine::{Outcome, Status, TimeSpan};
use replank::rehearsal::twin::Fault;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::fixture::{Fixture, Inputs, NEW, said, sleep};
use crate::workdir::Workdir;

const NAMESPACE: &str = "/api/v1/namespaces/replank-upgrade-test";
const TAKES: &str = "
inputs:
  version: { type: version }
  template_dir: { type: path, optional: true }
  control_plane_only: { type: bool }
steps:
";
const UPGRADE: &str = "
  upgrade:
    uses: upgrade
    with:
      version: ${{ inputs.version }}
      template_dir: ${{ inputs.template_dir }}
      control_plane_only: ${{ inputs.control_plane_only }}
";
const IDLE: &str = "  idle: { uses: core/sleep, with: { duration: 1s } }";

async fn test(fixture: &Fixture, inputs: Inputs<'_>) -> Outcome {
    fixture.run("upgrade-test", inputs).await
}

async fn test_of(fixture: &Fixture, steps: &str, inputs: Inputs<'_>) -> Outcome {
    let mut file = NamedTempFile::with_suffix(".yaml").unwrap();
    write!(file, "{TAKES}{steps}").unwrap();
    test(fixture, &[&[("upgrade", file.path().to_str().unwrap())], inputs].concat()).await
}

async fn assert_torn_down(fixture: &Fixture) {
    sleep(60).await;
    for kind in ["namespaces", "pods", "services", "persistentvolumes"] {
        let all = fixture.kube("GET", &format!("/api/v1/{kind}"), Value::Null).await.to_string();
        assert!(!all.contains("replank-upgrade-test"), "{all}");
    }
}

async fn assert_failed(fixture: &Fixture, outcome: &Outcome, words: &[&str]) {
    fixture.assert_stopped(outcome, Status::Failed, words);
    assert_torn_down(fixture).await;
}

fn seconds(duration: &Value) -> u64 {
    duration.as_str().unwrap().parse::<TimeSpan>().unwrap().0.as_secs()
}

#[test]
fn its_rehearsal_passes_with_no_gap() {
    let words = ["nodes_upgraded: 8", "answered for 100%", "longest gap was 0s", "Harm: none"];
    Workdir::new().run("rehearse upgrade-test").expect(0, &words);
}

#[tokio::test(start_paused = true)]
async fn it_fails_when_the_old_version_boots_under_new_tags() {
    for (vm, phase) in [("master", "watched/control_plane/"), ("web", "watched/nodes/")] {
        let fixture = Fixture::of("minimal");
        fixture.inject(Fault::BootsOldVersion { vm: vm.into() });
        assert_failed(&fixture, &test(&fixture, &[]).await, &[phase, "1.33.4"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_takes_no_pipelines_word_for_an_upgrade() {
    let fixture = Fixture::of("minimal");
    assert_failed(&fixture, &test_of(&fixture, IDLE, &[]).await, &["watched/api_servers", NEW])
        .await;

    let fixture = Fixture::of("minimal");
    let only_masters = UPGRADE.replace("${{ inputs.control_plane_only }}", "true");
    let outcome = test_of(&fixture, &only_masters, &[]).await;
    assert_failed(&fixture, &outcome, &["watched/kubelets", "runs 1.33.4"]).await;
}

#[tokio::test(start_paused = true)]
async fn it_fails_when_the_volume_loses_its_data_and_a_rerun_does_not_hide_that() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::VolumesLoseData);
    let outcome = test(&fixture, &[]).await;
    assert_failed(&fixture, &outcome, &["after/volume/", "the volume no longer holds"]).await;
    assert_failed(&fixture, &test(&fixture, &[]).await, &["no upgrade was tested"]).await;
}

#[tokio::test(start_paused = true)]
async fn it_fails_when_the_secret_or_the_config_map_changes() {
    for (kind, field, source) in [("Secret", "stringData", "secret"), ("cm", "data", "config map")]
    {
        let meddle = format!(
            "{UPGRADE}  meddle:
    uses: kube/patch
    needs: [upgrade]
    with: {{ kind: {kind}, name: page, namespace: replank-upgrade-test, patch: {{ {field}: {{ index.html: other }} }} }}"
        );
        let fixture = Fixture::of("minimal");
        let complaint = format!("the {source} no longer holds");
        assert_failed(&fixture, &test_of(&fixture, &meddle, &[]).await, &["halfway/", &complaint])
            .await;
    }
}

#[tokio::test(start_paused = true)]
async fn parts_are_switched_off_and_a_lone_masters_outage_is_not_the_services() {
    let fixture = Fixture::of("one-master");
    let outcome = test(&fixture, &[("load_balancer", "false"), ("volume", "false")]).await;
    fixture.assert_upgraded(&outcome).await;
    assert_torn_down(&fixture).await;
    let outputs = outcome.outputs.to_plain_json();
    assert_eq!(outputs["skipped"], json!(["load_balancer", "volume"]));
    assert_eq!(outputs["availability"]["gaps"], 0);
    assert!(seconds(&outputs["availability"]["unwatched"]) > 300, "{outputs}");
    let is_off =
        |it: &String| it.contains("persistentvolumeclaims") || it.contains("load-balancer");
    assert!(!fixture.changes().iter().any(is_off));
}

#[tokio::test(start_paused = true)]
async fn the_probe_measures_a_gap() {
    let outage = "
  outage:
    if: ${{ inputs.control_plane_only }}
    steps:
      stop:
        uses: kube/patch
        with: { <<: &it { kind: deploy, name: deployment, namespace: replank-upgrade-test }, patch: { spec: { replicas: 0 } } }
        defer: { uses: kube/patch, with: { <<: *it, patch: { spec: { replicas: 2 } } } }
      rest: { uses: core/sleep, needs: [stop], with: { duration: 45s } }";
    let steps = format!("{outage}{UPGRADE}    needs: [outage]");
    for load_balancer in ["true", "false"] {
        let fixture = Fixture::of("minimal");
        let inputs = [("max_gap", "30s"), ("load_balancer", load_balancer)];
        let outcome = test_of(&fixture, &steps, &inputs).await;
        // The pods take 15 seconds to start again, and the probe first misses them a second in.
        assert_failed(&fixture, &outcome, &["longest gap was 59s, which is more than 30s"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_it_goes_on_with_the_same_workloads() {
    let fixture = Fixture::of("one-master");
    tokio::select! {
        () = fixture.until(|fixture| fixture.machine("master-0").is_none()) => {}
        outcome = test(&fixture, &[]) => panic!("{}", said(&outcome)),
    }
    sleep(3600).await;
    let outcome = test(&fixture, &[]).await;
    fixture.assert_upgraded(&outcome).await;
    let outputs = outcome.outputs.to_plain_json();
    assert_eq!(outputs["nodes_upgraded"], 3);
    assert!((3600..=3660).contains(&seconds(&outputs["availability"]["unwatched"])), "{outputs}");
    assert_torn_down(&fixture).await;
}

#[test]
fn a_crash_at_the_end_does_not_change_the_result() {
    for crash in ["step=watched/after,journal=lost", "step=create:defer"] {
        let line = format!("rehearse upgrade-test --cluster minimal --fault crash:{crash}");
        Workdir::new().run(&line).expect(0, &["nodes_upgraded: 4"]);
    }
}

#[tokio::test(start_paused = true)]
async fn someone_elses_namespace_is_left_alone() {
    let fixture = Fixture::of("minimal");
    let theirs = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "replank-upgrade-test"}});
    fixture.twin().load([theirs]).unwrap();
    fixture.assert_stopped(&test(&fixture, &[]).await, Status::Failed, &["not the test's own"]);
    assert_eq!(fixture.changes(), [""; 0]);
    assert_eq!(fixture.kube("GET", NAMESPACE, Value::Null).await["status"]["phase"], "Active");
}

#[test]
fn the_matrix_tests_every_pair_and_goes_through_the_minors_between() {
    let ran =
        Workdir::new().run("run upgrade-matrix --set versions=1.21.2,1.20.7,1.22.4 --output json");
    let verdict = ran.expect(0, &[]).events().pop().unwrap();
    let pairs = verdict["outputs"]["pairs"].as_object().unwrap().iter().map(|(name, pair)| {
        let runs = pair["runs"].as_array().unwrap().iter();
        let runs = runs.map(|run| format!("{} {}", run["nodes_upgraded"], run["version"]));
        format!("{name}: {}", Vec::from_iter(runs).join(", "))
    });
    assert_eq!(
        Vec::from_iter(pairs),
        [
            r#"1.20.7 to 1.21.2: 4 "1.21.2""#,
            r#"1.20.7 to 1.22.4: 4 "1.21.2", 4 "1.22.4""#,
            r#"1.21.2 to 1.22.4: 4 "1.22.4""#
        ]
    );
}

#[test]
fn the_matrix_reports_every_pair_that_fails() {
    let own = "steps: { again: { uses: twin/rehearse, with: { pipeline: own.yaml, cluster: minimal, from: 1.33.4, to: 1.34.3 } } }
inputs: { version: { type: version, optional: true } }";
    let workdir = Workdir::new().file("idle.yaml", format!("{TAKES}{IDLE}")).file("own.yaml", own);
    for (line, words) in [
        (
            "upgrade-matrix --set upgrade=idle.yaml --set versions=1.33.1,1.33.4,1.34.3",
            &["[1.33.1 to 1.33.4]", "[1.33.1 to 1.34.3]", "[1.33.4 to 1.34.3]", "api_servers"][..],
        ),
        ("upgrade-matrix --set versions=1.31.1,1.33.4", &["add a version of 1.32"]),
        ("upgrade-matrix --set versions=1.33.4,1.33.4", &["two different versions"]),
        ("upgrade-matrix --set versions=1.33,1.34", &["three numbers"]),
        ("upgrade-matrix --set cluster=minimul", &["no sample `minimul`", "`minimal`"]),
        ("own.yaml", &["cannot use it too"]),
    ] {
        workdir.run(&format!("rehearse {line}")).expect(1, words);
    }
}

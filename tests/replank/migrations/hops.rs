//! `migrate-addon` and the scripting library, with migrations of the tests' own.

use super::*;
use crate::fixture::sleep;
use crate::workdir::Workdir;

const FILE: &str = "
addon: metrics
script: metrics.rhai
hops:
  - { from: '>=1, <2', to: 2.0.0, apply: change, verify: works }
";
const SCRIPT: &str = r#"
const SYSTEM = #{ namespace: "kube-system" };
fn detect(ctx) { addon::running_version("DaemonSet", "node-metrics", "main") }
fn works(ctx) { addon::is_rolled_out("DaemonSet", "node-metrics") }
fn raise() {
    addon::set_image("DaemonSet", "node-metrics", #{ main: ":2.0.0" });
    kube::rollout("DaemonSet", "node-metrics", global::SYSTEM);
}
"#;
const DAEMONS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/node-metrics";
/// It writes with three steps, and then gives the DaemonSet a template that never starts.
const BREAKS: &str = r#"
    kube::patch("ConfigMap", "settings", #{ metadata: #{ labels: #{ added: "yes" } }, data: #{ level: "new" } }, global::SYSTEM);
    kube::delete("Secret", "token", global::SYSTEM);
    kube::apply(addon::manifest(ctx.manifests["new.yaml"]));
    let containers = [#{ name: "main", command: ["false"] }];
    kube::patch("DaemonSet", "node-metrics", #{ spec: #{ template: #{ spec: #{ containers: containers } } } }, global::SYSTEM);
    raise();
"#;

fn daemons(tag: &str) -> Value {
    let mut daemons =
        workload("DaemonSet", "node-metrics", "metrics", ("main", &format!("metrics:{tag}")));
    daemons["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    daemons
}

fn fixture_with(daemons: Value) -> Fixture {
    let metadata = json!({"name": "token", "namespace": "kube-system"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"token": "aHVudGVyMg=="}});
    let objects = [daemons, config_map("settings", json!({"level": "old"})), secret];
    Fixture::with("one-master", |sample| sample.description.objects.extend(objects))
}

fn migration(change: &str, manifest: &Value) -> Workdir {
    let script = format!("{SCRIPT} fn change(ctx) {{ {change} }}");
    Workdir::new()
        .file("m.yaml", FILE)
        .file("metrics.rhai", script)
        .file("new.yaml", manifest.to_string())
}

async fn migrate(fixture: &Fixture, workdir: &Workdir) -> Outcome {
    fixture.run("migrate-addon", &[("migration", workdir.path().to_str().unwrap())]).await
}

/// All that `BREAKS` touches, without what the server keeps for itself.
async fn state(fixture: &Fixture) -> Value {
    let settings = fixture.get(&format!("{CORE}/configmaps/settings")).await;
    let mut maps = fixture.names(&format!("{CORE}/configmaps")).await;
    maps.retain(|name| name != "replank");
    json!([
        fixture.get(DAEMONS).await["spec"],
        settings["data"],
        settings["metadata"]["labels"],
        maps,
        fixture.get(&format!("{CORE}/secrets/token")).await["data"],
        fixture.names(&format!("{CORE}/secrets")).await,
        fixture.tags("metrics").await,
    ])
}

#[tokio::test(start_paused = true)]
async fn a_reversible_hop_that_fails_restores_all_that_it_wrote() {
    let (fixture, workdir) =
        (fixture_with(daemons("1.0.0")), migration(BREAKS, &config_map("extra", json!({}))));
    let before = state(&fixture).await;
    fixture.assert_stopped(
        &migrate(&fixture, &workdir).await,
        Status::Failed,
        &["`change` of metrics.rhai", "is not ready"],
    );
    assert_eq!(state(&fixture).await, before);
    // The one pod that it tried, and that pod's successor on the way back.
    assert_eq!(
        fixture
            .changes()
            .iter()
            .filter(|it| it.starts_with("DELETE") && it.contains("/pods/"))
            .count(),
        2
    );

    let workdir = workdir.file("metrics.rhai", format!("{SCRIPT} fn change(ctx) {{ raise() }}"));
    fixture.assert_done(&migrate(&fixture, &workdir).await);
    assert_eq!(fixture.tags("metrics").await, ["2.0.0"; 2]);
}

#[tokio::test(start_paused = true)]
async fn the_copies_outlive_a_crash_and_the_journal() {
    let (fixture, workdir) =
        (fixture_with(daemons("1.0.0")), migration(BREAKS, &config_map("extra", json!({}))));
    let before = state(&fixture).await;
    tokio::select! {
        () = fixture.until(|it| it.said("replacing pod")) => {}
        outcome = migrate(&fixture, &workdir) => panic!("it ended before the crash: {outcome:?}"),
    }
    let colleague = fixture.elsewhere();
    colleague.assert_stopped(
        &migrate(&colleague, &workdir).await,
        Status::Failed,
        &["is not ready"],
    );
    assert!(colleague.said("going on with the hop of metrics from 1.0.0"));
    assert_eq!(state(&fixture).await, before);
}

#[tokio::test(start_paused = true)]
async fn f32_an_object_whose_selector_changes_is_recreated_only_on_request_and_comes_back_if_that_fails()
 {
    let mut new = daemons("2.0.0");
    new["spec"]["selector"]["matchLabels"]["name"] = json!("other");
    new["spec"]["template"]["metadata"]["labels"]["name"] = json!("other");
    let mut crashing = new.clone();
    crashing["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["false"]);
    let recreate = r#"kube::apply(ctx.manifests["new.yaml"], #{ recreate: true });"#;
    let fixture = fixture_with(daemons("1.0.0"));
    let (before, workdir) =
        (state(&fixture).await, migration(r#"kube::apply(ctx.manifests["new.yaml"]);"#, &new));
    let outcome = migrate(&fixture, &workdir).await;
    assert!(said(&outcome).contains("set `recreate: true`"), "{outcome:?}");
    assert!(
        !fixture.changes().iter().any(|it| it.starts_with("DELETE") && it.contains("daemonsets"))
    );

    let workdir = workdir.file("metrics.rhai", format!("{SCRIPT} fn change(ctx) {{ {recreate} }}"));
    let workdir = workdir.file("new.yaml", crashing.to_string());
    fixture.assert_stopped(&migrate(&fixture, &workdir).await, Status::Failed, &["is not ready"]);
    assert_eq!(fixture.get(DAEMONS).await["spec"], before[0]);
    assert_eq!(fixture.tags("metrics").await, ["1.0.0"; 2]);

    fixture.assert_done(&migrate(&fixture, &workdir.file("new.yaml", new.to_string())).await);
    assert_eq!(fixture.tags("metrics").await, ["2.0.0"; 2]);
    let copies =
        fixture.get(&format!("{CORE}/secrets?labelSelector=replank/addon%3Dmetrics")).await;
    assert!(copies.to_string().contains(DAEMONS), "{copies}");
}

#[tokio::test(start_paused = true)]
async fn a_hop_is_held_to_its_word() {
    let verifies = "addon::is_rolled_out(\"DaemonSet\", \"node-metrics\")";
    for (daemons, change, verify, words) in [
        (
            reconciled(daemons("1.0.0")),
            "raise()",
            verifies,
            "the addon manager reconciles DaemonSet",
        ),
        (daemons("1.0.0"), "", verifies, "`detect` gives 1.0.0 and not 2.0.0"),
        (daemons("1.0.0"), "raise(); return false;", verifies, "`change` returned false"),
        (daemons("1.0.0"), "raise()", "\"yes\"", "must give a bool"),
        (
            daemons("1.0.0"),
            "raise()",
            "wait(\"the metrics\")",
            "gave up after 10m of waiting for the metrics",
        ),
        (daemons("1.0.0"), "raise()", "raise(); true", "changes things"),
        (
            daemons("1.0.0"),
            "let m = #{ a: 1 }; m.keys().map(|key| m[key]);",
            verifies,
            "its own chain starts from",
        ),
        (daemons("1.0.0"), "addon::restore()", verifies, "only a hop's `undo` can restore"),
        (
            daemons("1.0.0"),
            "addon::set_image(\"ds\", \"node-metrics\", #{ mian: \":2\" })",
            verifies,
            "did you mean `main`?",
        ),
    ] {
        let fixture = fixture_with(daemons);
        let script = format!("{} fn change(ctx) {{ {change} }}", SCRIPT.replace(verifies, verify));
        let outcome =
            migrate(&fixture, &migration("", &Value::Null).file("metrics.rhai", script)).await;
        assert!(
            outcome.status != Status::Succeeded && said(&outcome).contains(words),
            "{words}: {outcome:?}"
        );
        sleep(60).await;
        assert_eq!(fixture.tags("metrics").await, ["1.0.0"; 2], "{words}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_once_for_a_hop_and_its_failure_fails_the_hop() {
    let job = |command: Value| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "registry.example/tools:1", "command": command}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "convert"}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}})
    };
    let change = r#"addon::run_job(ctx.manifests["new.yaml"]); addon::run_job(ctx.manifests["new.yaml"]); raise();"#;
    let (fixture, workdir) =
        (fixture_with(daemons("1.0.0")), migration(change, &job(json!(["false"]))));
    fixture.assert_stopped(
        &migrate(&fixture, &workdir).await,
        Status::Failed,
        &["Job kube-system/convert has failed"],
    );
    assert_eq!(fixture.tags("metrics").await, ["1.0.0"; 2]);

    fixture.assert_done(
        &migrate(&fixture, &workdir.file("new.yaml", job(json!(["convert"])).to_string())).await,
    );
    let made = fixture
        .changes()
        .into_iter()
        .filter(|it| it.starts_with("DELETE") && it.contains("/jobs/"));
    assert_eq!(made.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_addon_that_is_absent_or_new_enough_is_left_alone_and_one_without_a_way_is_refused() {
    let workdir = migration("raise()", &Value::Null);
    for fixture in
        [Fixture::of("minimal"), fixture_with(daemons("2.0.0")), fixture_with(daemons("3.1.0"))]
    {
        assert_eq!(fixture.assert_done(&migrate(&fixture, &workdir).await)["hops"], json!([]));
        assert_eq!(fixture.changes(), [""; 0]);
    }
    let fixture = fixture_with(daemons("0.9.0"));
    fixture.assert_refused_untouched(
        &migrate(&fixture, &workdir).await,
        &["no way from metrics 0.9.0 to 2.0.0", "from >=1, <2 to 2.0.0"],
    );
    let outcome = fixture.run("migrate-addon", &[("migration", "calicco")]).await;
    fixture.assert_refused_untouched(&outcome, &["did you mean `calico`?"]);
}

#[tokio::test(start_paused = true)]
async fn a_created_object_whose_definition_is_gone_does_not_stop_the_restore() {
    let names = json!({"kind": "Widget", "plural": "widgets"});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let manifest = json!([
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.acme.example"},
            "spec": {"group": "acme.example", "scope": "Cluster", "names": names, "versions": [version]}},
        {"apiVersion": "acme.example/v1", "kind": "Widget", "metadata": {"name": "one"}},
    ]);
    let change = r#"
        kube::apply(ctx.manifests["new.yaml"]);
        kube::delete("CustomResourceDefinition", "widgets.acme.example");
        throw "second thoughts";
    "#;
    let fixture = fixture_with(daemons("1.0.0"));
    let before = state(&fixture).await;
    let outcome = migrate(&fixture, &migration(change, &manifest)).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["second thoughts"]);
    assert_eq!(state(&fixture).await, before);
}

//! `migrate-addon` and the scripting library, with migrations of the tests' own.

use super::*;
use crate::desk::Desk;
use crate::stage::sleep;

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

fn stage_with(daemons: Value) -> Stage {
    let metadata = json!({"name": "token", "namespace": "kube-system"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"token": "aHVudGVyMg=="}});
    let objects = [daemons, config_map("settings", json!({"level": "old"})), secret];
    Stage::with("one-master", |sample| sample.description.objects.extend(objects))
}

fn migration(change: &str, manifest: &Value) -> Desk {
    let script = format!("{SCRIPT} fn change(ctx) {{ {change} }}");
    Desk::new()
        .file("m.yaml", FILE)
        .file("metrics.rhai", script)
        .file("new.yaml", manifest.to_string())
}

async fn migrate(stage: &Stage, desk: &Desk) -> Outcome {
    stage.run("migrate-addon", &[("migration", desk.path().to_str().unwrap())]).await
}

/// All that `BREAKS` touches, without what the server keeps for itself.
async fn state(stage: &Stage) -> Value {
    let settings = stage.get(&format!("{CORE}/configmaps/settings")).await;
    let mut maps = stage.names(&format!("{CORE}/configmaps")).await;
    maps.retain(|name| name != "replank");
    json!([
        stage.get(DAEMONS).await["spec"],
        settings["data"],
        settings["metadata"]["labels"],
        maps,
        stage.get(&format!("{CORE}/secrets/token")).await["data"],
        stage.names(&format!("{CORE}/secrets")).await,
        stage.tags("metrics").await,
    ])
}

#[tokio::test(start_paused = true)]
async fn a_reversible_hop_that_fails_restores_all_that_it_wrote() {
    let (stage, desk) =
        (stage_with(daemons("1.0.0")), migration(BREAKS, &config_map("extra", json!({}))));
    let before = state(&stage).await;
    stage.assert_stopped(
        &migrate(&stage, &desk).await,
        Status::Failed,
        &["`change` of metrics.rhai", "is not ready"],
    );
    assert_eq!(state(&stage).await, before);
    // The one pod that it tried, and that pod's successor on the way back.
    assert_eq!(
        stage
            .changes()
            .iter()
            .filter(|it| it.starts_with("DELETE") && it.contains("/pods/"))
            .count(),
        2
    );

    let desk = desk.file("metrics.rhai", format!("{SCRIPT} fn change(ctx) {{ raise() }}"));
    stage.assert_done(&migrate(&stage, &desk).await);
    assert_eq!(stage.tags("metrics").await, ["2.0.0"; 2]);
}

#[tokio::test(start_paused = true)]
async fn the_copies_outlive_a_crash_and_the_journal() {
    let (stage, desk) =
        (stage_with(daemons("1.0.0")), migration(BREAKS, &config_map("extra", json!({}))));
    let before = state(&stage).await;
    tokio::select! {
        () = stage.until(|it| it.said("replacing pod")) => {}
        outcome = migrate(&stage, &desk) => panic!("it ended before the crash: {outcome:?}"),
    }
    let colleague = stage.elsewhere();
    colleague.assert_stopped(&migrate(&colleague, &desk).await, Status::Failed, &["is not ready"]);
    assert!(colleague.said("going on with the hop of metrics from 1.0.0"));
    assert_eq!(state(&stage).await, before);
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
    let stage = stage_with(daemons("1.0.0"));
    let (before, desk) =
        (state(&stage).await, migration(r#"kube::apply(ctx.manifests["new.yaml"]);"#, &new));
    let outcome = migrate(&stage, &desk).await;
    assert!(said(&outcome).contains("set `recreate: true`"), "{outcome:?}");
    assert!(
        !stage.changes().iter().any(|it| it.starts_with("DELETE") && it.contains("daemonsets"))
    );

    let desk = desk.file("metrics.rhai", format!("{SCRIPT} fn change(ctx) {{ {recreate} }}"));
    let desk = desk.file("new.yaml", crashing.to_string());
    stage.assert_stopped(&migrate(&stage, &desk).await, Status::Failed, &["is not ready"]);
    assert_eq!(stage.get(DAEMONS).await["spec"], before[0]);
    assert_eq!(stage.tags("metrics").await, ["1.0.0"; 2]);

    stage.assert_done(&migrate(&stage, &desk.file("new.yaml", new.to_string())).await);
    assert_eq!(stage.tags("metrics").await, ["2.0.0"; 2]);
    let copies = stage.get(&format!("{CORE}/secrets?labelSelector=replank/addon%3Dmetrics")).await;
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
        let stage = stage_with(daemons);
        let script = format!("{} fn change(ctx) {{ {change} }}", SCRIPT.replace(verifies, verify));
        let outcome =
            migrate(&stage, &migration("", &Value::Null).file("metrics.rhai", script)).await;
        assert!(
            outcome.status != Status::Succeeded && said(&outcome).contains(words),
            "{words}: {outcome:?}"
        );
        sleep(60).await;
        assert_eq!(stage.tags("metrics").await, ["1.0.0"; 2], "{words}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_once_for_a_hop_and_its_failure_fails_the_hop() {
    let job = |command: Value| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "registry.example/tools:1", "command": command}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "convert"}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}})
    };
    let change = r#"addon::run_job(ctx.manifests["new.yaml"]); addon::run_job(ctx.manifests["new.yaml"]); raise();"#;
    let (stage, desk) = (stage_with(daemons("1.0.0")), migration(change, &job(json!(["false"]))));
    stage.assert_stopped(
        &migrate(&stage, &desk).await,
        Status::Failed,
        &["Job kube-system/convert has failed"],
    );
    assert_eq!(stage.tags("metrics").await, ["1.0.0"; 2]);

    stage.assert_done(
        &migrate(&stage, &desk.file("new.yaml", job(json!(["convert"])).to_string())).await,
    );
    let made =
        stage.changes().into_iter().filter(|it| it.starts_with("DELETE") && it.contains("/jobs/"));
    assert_eq!(made.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_addon_that_is_absent_or_new_enough_is_left_alone_and_one_without_a_way_is_refused() {
    let desk = migration("raise()", &Value::Null);
    for stage in [Stage::of("minimal"), stage_with(daemons("2.0.0")), stage_with(daemons("3.1.0"))]
    {
        assert_eq!(stage.assert_done(&migrate(&stage, &desk).await)["hops"], json!([]));
        assert_eq!(stage.changes(), [""; 0]);
    }
    let stage = stage_with(daemons("0.9.0"));
    stage.assert_refused_untouched(
        &migrate(&stage, &desk).await,
        &["no way from metrics 0.9.0 to 2.0.0", "from >=1, <2 to 2.0.0"],
    );
    let outcome = stage.run("migrate-addon", &[("migration", "calicco")]).await;
    stage.assert_refused_untouched(&outcome, &["did you mean `calico`?"]);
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
    let stage = stage_with(daemons("1.0.0"));
    let before = state(&stage).await;
    let outcome = migrate(&stage, &migration(change, &manifest)).await;
    stage.assert_stopped(&outcome, Status::Failed, &["second thoughts"]);
    assert_eq!(state(&stage).await, before);
}

//! A migration's files, from the command line.

use serde_json::json;

use super::documents;
use crate::workdir::{Workdir, repository};

#[test]
fn the_shipped_migrations_and_the_example_have_no_mistakes() {
    let places =
        ["workflows/addons", "examples/migrations/metrics-server/migration.yaml"].map(repository);
    Workdir::new()
        .run(&format!("check '{}' '{}'", places[0], places[1]))
        .expect(0, &["migration.yaml: ok"]);
}

#[test]
fn every_mistake_in_a_migration_is_told_with_its_line() {
    let file = "addon: My Addon
script: s.rhai
boot_files: [/etc/a.yaml]
hops:
  - { from: 2.x, to: 3.0, apply: act, verify: ok, phase: later }
  - { from: '>=3', to: 2.0, aply: act, verify: ok, reversible: maybe }
";
    let problems = |workdir: &Workdir| {
        let report = workdir.run("check m --output json").expect(2, &[]).events().remove(0);
        let line =
            |it: &serde_json::Value| format!("{}: {}", it["line"], it["message"].as_str().unwrap());
        Vec::from_iter(report["problems"].as_array().unwrap().iter().map(line))
    };
    let workdir = Workdir::new().file("m/a.yaml", file);
    assert_eq!(
        problems(&workdir),
        [
            "1: `My Addon` cannot be an addon's name",
            "3: this is not a file's name",
            "5: `2.x` is neither a version nor a range",
            "5: `later` is not a phase",
            "6: the key `apply` is missing",
            "6: a hop leads to a newer version, and 2.0 is not one",
            "6: unknown key `aply`",
            "6: `maybe` is not a bool",
        ]
    );
    let workdir = workdir.file(
        "m/a.yaml",
        "addon: a\nscript: s.rhai\nhops:\n  - { from: 1, to: 2, apply: act, verify: ok }",
    );
    let workdir = workdir.file(
        "m/s.rhai",
        "fn act(ctx) { ctx.manfest }\nfn ok(ctx) { addon::is_rolled(1, 2) }\nlog(1);",
    );
    let found = problems(&workdir);
    assert!(
        found.len() == 3 && found[0].contains("manfest") && found[1].contains("is_rolled"),
        "{found:?}"
    );
    let workdir = workdir.file("m/s.rhai", "fn act(ctx, more) {}\nfn ok() { true }");
    assert_eq!(
        problems(&workdir),
        ["2: m/s.rhai has no `fn detect(ctx)`", "4: m/s.rhai has no `fn act(ctx)`"]
    );
}

#[test]
fn a_manifest_that_cannot_be_loaded_into_the_twin_is_named() {
    let widget = "{apiVersion: acme.example/v1, kind: Widget, metadata: {name: w}}";
    let workdir = Workdir::new().file("broken.yaml", "a: [").file("widget.yaml", widget);
    let rehearse =
        |file| workdir.run(&format!("rehearse migrate-addon --set migration=tiller --load {file}"));
    rehearse("absent.yaml").expect(2, &["absent.yaml"]);
    rehearse("broken.yaml").expect(2, &["broken.yaml", "line 1"]);
    rehearse("widget.yaml").expect(2, &["Widget"]);
}

#[test]
fn the_walk_through_shows_the_example_and_its_commands_work() {
    let read = |file: &str| std::fs::read_to_string(repository(file)).unwrap();
    let page = read("docs/extending.md");
    let mut workdir = Workdir::new();
    for file in [
        "metrics-server/migration.yaml",
        "metrics-server/metrics-server.rhai",
        "metrics-server-0.3.7.yaml",
        "metrics-server-0.5.2.yaml",
    ] {
        let text = read(&format!("examples/migrations/{file}"));
        assert!(!file.contains('/') || page.contains(&text), "{file}");
        workdir = workdir.file(file, text);
    }
    let [check, rehearse] =
        Vec::from_iter(page.lines().filter_map(|it| it.strip_prefix("replank ")))[..]
    else {
        panic!()
    };
    workdir.run(check).expect(0, &["ok"]);
    workdir
        .run(rehearse)
        .expect(0, &["metrics-server 0.3.7 to 0.5.2", "metrics-server runs 0.5.2"]);
}

#[test]
fn ordinary_manifests_are_loaded_and_applied() {
    let object = |version: &str, kind: &str, name: &str| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
    let mut protected = object("v1", "ConfigMap", "protected");
    protected["metadata"]["finalizers"] = json!(["acme.example/keep"]);
    let loaded = documents(&[
        json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [protected, {"metadata": {"name": "bare"}}]}),
        object("apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io"),
        object("storage.k8s.io/v1", "CSIDriver", "disk.csi.azure.com"),
        object("v1", "ResourceQuota", "team"),
        object("discovery.k8s.io/v1", "EndpointSlice", "web-x7k2p"),
    ]);
    let workflow = "
steps:
  map: { uses: kube/get, with: { kind: ConfigMap, name: bare, namespace: default } }
  api: { uses: kube/get, with: { kind: APIService, name: v1beta1.metrics.k8s.io } }
  roles:
    uses: kube/apply
    with:
      objects: { apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{ metadata: { name: reader } }] }
outputs:
  seen: ${{ steps.map.outputs.object.kind + steps.api.outputs.object.kind + steps.roles.outputs.objects[0].kind }}
";
    let workdir = Workdir::new().file("objects.yaml", loaded).file("w.yaml", workflow);
    workdir
        .run("rehearse w.yaml --cluster minimal --load objects.yaml")
        .expect(0, &["ConfigMapAPIServiceRole"]);
}

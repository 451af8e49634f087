//! The commands of someone who writes workflows.

use serde_json::{Value, json};

use crate::workdir::Workdir;

const SMALL: &str = r#"description: Say it.
inputs:
  word: { type: string, description: What to say. }
  times: { type: int, default: 2, tunable: true }
steps:
  end: { uses: core/assert, with: { that: true } }
  each:
    needs: end
    if: ${{ inputs.times > 0 }}
    for_each: { items: [1], as: n }
    steps:
      a: { uses: core/hook, with: { name: before_word } }
      b: { uses: ./parts/nap.yaml, needs: a }
outputs:
  said: ${{ inputs.word }}
"#;

fn workdir() -> Workdir {
    let nap = "steps: { nap: { uses: core/sleep, with: { duration: 0s } } }";
    Workdir::new().file("workflows/say.yaml", SMALL).file("workflows/parts/nap.yaml", nap)
}

#[test]
fn f40_every_mistake_is_shown_with_its_place_before_anything_runs() {
    let workflow = r#"steps:
  first: { uses: core/exec, with: { command: [touch, ran] }, timeot: 5m }
  drain: { uses: kube/drian, needs: gate }
  gate:
    uses: core/gate
    needs: drain
    with:
      args: { out: "${{ steps.first.outputs.stdot }}" }
      source: |
        let nodes = kube::list("Node");
        ndoes.len() > 0
  check: { uses: ./check.rhai }
"#;
    let workdir =
        Workdir::new().file("w.yaml", workflow).file("check.rhai", "log(\"é\"); let x = ;");
    let expected = include_str!("diagnostics.txt");
    for command in ["check", "run"] {
        let ran = workdir.run(&format!("{command} w.yaml")).expect(2, &[]);
        assert!(ran.stderr == expected, "{}", ran.stderr);
    }
    assert!(!workdir.path().join("ran").exists());
}

#[test]
fn f41_a_skipped_step_holds_nothing_up_and_its_output_needs_a_fallback() {
    let workflow = |read: &str| {
        format!(
            r#"steps:
  migrate: {{ uses: core/exec, if: false, with: {{ command: [echo] }} }}
  later: {{ uses: core/exec, needs: migrate, with: {{ command: [touch, later] }}, defer: {{ uses: core/exec, with: {{ command: [touch, tidied] }} }} }}
outputs:
  said: ${{{{ {read} }}}}
"#
        )
    };
    let workdir = Workdir::new().file("w.yaml", workflow("steps.migrate.outputs.stdout"));
    let workdir = workdir
        .file("mended.yaml", workflow(r#"steps.migrate.outputs?.stdout ?? steps.migrate.status"#));
    workdir.run("run w.yaml").expect(2, &["`migrate` has an `if`, so it may have no outputs"]);
    workdir
        .run("run mended.yaml --verbose")
        .expect(0, &["migrate: skipped, since its `if` is false", "said: skipped"]);
    assert!(workdir.path().join("later").exists() && workdir.path().join("tidied").exists());
}

#[test]
fn f42_the_text_false_is_false_and_a_version_is_no_number() {
    let workflow = r#"inputs: { act: { type: bool }, to: { type: version } }
steps: { act: { uses: core/assert, if: "${{ inputs.act }}", with: { that: false } } }
outputs: { to: "${{ inputs.to }}", newer: '${{ inputs.to > version("1.9") }}' }
"#;
    let workdir =
        Workdir::new().file("w.yaml", workflow).file("in.yaml", "act: \"false\"\nto: 1.30\n");
    workdir.run("run w.yaml --inputs in.yaml").expect(0, &["newer: true", "to: 1.30\n"]);
    workdir.run("run w.yaml --inputs in.yaml --set act=no").expect(2, &["`no` is not a bool"]);
}

#[test]
fn named_pipelines_come_from_the_binary_then_the_folder_then_the_config() {
    let workdir =
        (workdir().file("workflows/broken.yml", "stepz: 1").file("workflows/upgrade.yaml", SMALL))
            .file(".config/replank/workflows/say.yaml", "steps: {}")
            .file(
                ".config/replank/workflows/mine.yaml",
                "description: Mine.\nsteps: { s: { uses: say, with: { word: hi } } }",
            );
    let listed = workdir.run("list").expect(
        0,
        &[
            "broken                  It has mistakes",
            "say                     Say it. (workflows/say.yaml)",
        ],
    );
    let names: Vec<&str> =
        listed.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(
        names,
        [
            "calico-2.6-to-3",
            "call-hook",
            "each-node",
            "etcd-backup",
            "etcd-restore",
            "kubeadm-upgrade",
            "migrate-addon",
            "node-refresh",
            "preflight",
            "renew-certificates",
            "rollback",
            "rolling-reboot",
            "route",
            "upgrade",
            "upgrade-matrix",
            "upgrade-test",
            "upgrade-through-minors",
            "verify",
            "broken",
            "say",
            "mine"
        ]
    );
    workdir
        .run("run say --set word=hello")
        .expect(0, &["said: hello", "`say` means workflows/say.yaml; to use"]);
    workdir.run("run mine --verbose").expect(0, &["s/end: done"]);
    workdir
        .run("run upgrade --help")
        .expect(0, &["Upgrade a cluster", "to use workflows/upgrade.yaml, give its path"]);
}

#[test]
fn help_after_a_pipeline_lists_its_inputs() {
    let expected = "Say it.

Usage: replank run say [INPUTS] [OPTIONS]

Options:
  -h, --help  Print help

Inputs:
      --word <TEXT>     What to say. [required]
      --times <NUMBER>  [default: 2]

May change on resume: times

Hooks: before_word, on_failure

For the options, see `replank run --help`.
";
    assert_eq!(workdir().run("run say --help").expect(0, &[]).stdout, expected);
    workdir().run("run -h").expect(0, &["--stop-after", "--profile"]);
    workdir().run("run").expect(2, &["<PIPELINE>"]);
}

#[test]
fn a_pipeline_is_copied_out_whole_and_never_over_an_edit() {
    let workdir = workdir();
    assert_eq!(workdir.run("show say").expect(0, &["--to DIR"]).stdout, SMALL);
    assert_eq!(workdir.run("show say --to copy").stdout, "copy/say.yaml\ncopy/parts/nap.yaml\n");
    workdir
        .run("show node-refresh --to workflows")
        .expect(0, &["workflows/aks-engine/parts/rebuild.yaml"]);
    assert!(!workdir.run("check upgrade").stderr.contains("warning"));

    let part = "workflows/parts/tidy.yaml";
    let edited = workdir.read(part)
        + "  mine: { uses: core/assert, with: { that: false, message: edited } }\n";
    let workdir = workdir.file(part, &edited);
    workdir
        .run("rehearse workflows/upgrade.yaml --cluster minimal")
        .expect(1, &["tidy/mine: edited"]);
    workdir
        .run("rehearse upgrade --cluster minimal")
        .expect(0, &["warning: `upgrade` means <built-in>/upgrade.yaml"]);
    workdir.run("show upgrade --to workflows").expect(2, &["tidy.yaml exists and differs"]);
    assert_eq!(workdir.read(part), edited);
}

#[test]
fn the_graph_comes_in_three_notations() {
    let text = "end: core/assert
each (each n) (if) ← end
  a: core/hook
  b: workflows/parts/nap.yaml ← a
    nap: core/sleep
";
    let mermaid = r#"flowchart TD
  n1["end: core/assert"]
  subgraph n2["each (each n) (if)"]
    n3["a: core/hook"]
    n4["b: workflows/parts/nap.yaml"]
    n3 --> n4
  end
  n1 --> n2
"#;
    let dot = r#"digraph {
  node [shape=box];
  n1 [label="end: core/assert"];
  subgraph cluster_n2 { n2 [label="each (each n) (if)"];
    n3 [label="a: core/hook"];
    n4 [label="b: workflows/parts/nap.yaml"];
    n3 -> n4;
  }
  n1 -> n2;
}
"#;
    for (flags, expected) in
        [("", text), ("--format mermaid --depth 2", mermaid), ("--format dot --depth 2", dot)]
    {
        assert_eq!(workdir().run(&format!("graph say {flags}")).expect(0, &[]).stdout, expected);
    }
}

#[test]
fn steps_and_the_schema_come_from_the_declarations() {
    let workdir = workdir();
    workdir.run("steps").expect(0, &["kube/drain", "waits    Pauses."]);
    workdir.run("steps kube/get").expect(
        0,
        &["In a script: kube::get(kind, name, #{…})", "(string, optional) Its namespace"],
    );
    workdir.run("steps kube/drian").expect(2, &["did you mean `kube/drain`?"]);

    let schema: Value = serde_json::from_str(&workdir.run("schema").expect(0, &[]).stdout).unwrap();
    let rules = schema["definitions"]["call"]["allOf"].as_array().unwrap();
    let rule = |name: &Value| {
        let rule = rules.iter().find(|rule| rule["if"]["properties"]["uses"]["const"] == *name);
        &rule.unwrap()["then"]
    };
    let with = |name: &Value| &rule(name)["properties"]["with"];
    let keys = |map: &Value| Vec::from_iter(map["properties"].as_object().unwrap().keys().cloned());
    for step in workdir.run("steps --output json").events() {
        let inputs = step["inputs"].as_array().unwrap().iter().map(|input| input["name"].clone());
        assert_eq!(json!(keys(with(&step["name"]))), Value::from_iter(inputs));
    }
    let without_pass = &rule(&json!("say"))["else"];
    assert_eq!(without_pass["properties"]["with"]["required"], json!(["word"]));

    // The loader lists its keys in part only, so each of the schema's is tried on it.
    let step_keys = keys(&schema["definitions"]["steps"]["additionalProperties"]);
    let step: String = step_keys.iter().map(|key| format!("\n    {key}:")).collect();
    let checked = workdir
        .file("w.yaml", format!("steps:\n  s:{step}\n    other:"))
        .run("check w.yaml")
        .expect(2, &[]);
    assert_eq!((step_keys.len(), checked.stderr.matches("unknown key").count()), (22, 1));
}

#[test]
fn an_approval_is_given_between_two_commands() {
    let workflow = r#"steps:
  ask: { uses: core/approve, with: { message: Ready? } }
  act: { uses: core/exec, needs: ask, with: { command: [touch, acted] } }
"#;
    let workdir = Workdir::new().file("w.yaml", workflow).file("other.yaml", workflow);
    workdir.run("approve").expect(2, &["waits for that approval"]);
    workdir.run("rehearse w.yaml").expect(1, &["ask: approved by the rehearsal"]);
    workdir
        .run("run w.yaml")
        .expect(4, &["ask: this needs an approval: Ready?; give it with `replank approve 1`"]);
    workdir.run("run other.yaml").expect(4, &["replank approve 2"]);
    workdir.run("status 1").expect(0, &["suspended ask: this needs an approval"]);
    workdir.run("approve").expect(2, &["replank approve 1 ask  # Ready?", "replank approve 2 ask"]);
    workdir.run("approve 1").expect(0, &["Approved: Ready?", " run w.yaml"]);
    workdir.run("approve 1").expect(2, &[]);
    workdir.run("run other.yaml").expect(4, &[]);
    assert!(!workdir.path().join("acted").exists());
    workdir.run("run w.yaml").expect(0, &[]);
    assert!(workdir.path().join("acted").exists());
    workdir.run("run other.yaml --yes").expect(0, &[", with --yes"]);
}

#[test]
fn hooks_are_checked_alone_and_against_a_pipeline() {
    let workdir = (workdir().file("typo.rhai", "fn before_nod(ctx) {}").file("key.rhai", "fn after_pool(ctx) { log(ctx.node); }"))
        .file("good.rhai", "fn before_word(ctx) { log(ctx.inputs.word); }\nfn after_node(ctx) { log(ctx.node.successor); }");
    workdir
        .run("check typo.rhai")
        .expect(2, &["no pipeline calls a hook `before_nod`", "did you mean `before_node`?"]);
    workdir.run("check upgrade --hooks key.rhai").expect(2, &["`ctx` has no `node`"]);
    workdir.run("rehearse upgrade --hooks absent.rhai").expect(2, &["cannot read `absent.rhai`"]);
    workdir.run("check good.rhai").expect(0, &[]);
    workdir
        .run("run say --set word=hi --hooks good.rhai")
        .expect(0, &["/a: hi", "warning: `say` never calls the hook `after_node`"]);
    workdir.run("run say --set wrod=hi --hooks typo.rhai").expect(2, &["3 mistakes"]);
}

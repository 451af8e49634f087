//! What a kind of cluster fills in, and shipped files.

use std::collections::BTreeMap;

use replank_engine::{Given, Pipeline, SourceSet, Sources, Status};

use crate::bench::{Bench, registry};

const SKELETON: &str = "
inputs: { word: { type: string, default: hi }, own: { group: kind:inputs.yaml, optional: true } }
sequence:
  revive: { uses: kind:revive.yaml, optional: true }
  restore: { defer: { uses: kind:act, optional: true, with: { name: restore } } }
  work: { uses: kind:work.yaml, pass: [word, own] }
  hook: { uses: core/hook, with: { name: done } }
outputs: { revived: '${{ steps.revive.outputs?.it ?? false }}' }
outputs_from: [steps.work.outputs, steps.revive.outputs]
";

fn does(name: &str) -> String {
    format!("steps: {{ it: {{ uses: t/act, with: {{ name: {name}, takes: 10s }} }} }}")
}

/// The kind `t` has steps and a `revive`, and the kind `plain` has neither.
fn shipping(main: &str, kind: Option<&str>) -> Bench {
    let work = "inputs: { size: { type: int } }\noutputs: { size: '${{ inputs.size }}' }\n";
    let mut bench = Bench::new(main)
        .file("<built-in>/upgrade.yaml", SKELETON)
        .file("<built-in>/plain-upgrade.yaml", "kind: plain\nsame_as: ./upgrade.yaml")
        .file("<built-in>/t/inputs.yaml", "inputs: { size: { type: int, default: 3 } }")
        .file("<built-in>/t/revive.yaml", "steps: {}\noutputs: { it: true }")
        .file("<built-in>/t/work.yaml", &format!("{work}{}", does("t")))
        .file("<built-in>/plain/work.yaml", &does("plain"));
    let named = ["upgrade", "plain-upgrade"].map(|it| (it.into(), format!("<built-in>/{it}.yaml")));
    (bench.sources.pipelines, bench.sources.kind) = (named.into(), kind.map(str::to_owned));
    bench
}

fn named(entry: &str, kind: Option<&str>) -> Bench {
    Bench { entry: entry.to_owned(), ..shipping("", kind) }
}

#[tokio::test(start_paused = true)]
async fn each_kind_fills_in_one_skeleton() {
    for (kind, done, outputs) in [
        ("t", "t restore", r#"{"it":true,"revived":true,"size":3}"#),
        ("plain", "plain", r#"{"revived":false}"#),
    ] {
        let bench = named("upgrade", Some(kind));
        assert_eq!(bench.load().unwrap().kind(), Some(kind));
        assert_eq!((&*bench.run().await.outputs.to_string(), &*bench.done()), (outputs, done));
    }
}

#[test]
fn a_pipeline_says_whether_it_needs_a_kind() {
    assert!(named("upgrade", None).load().err().unwrap().needs_kind());
    assert!(!shipping("steps: [a]", None).load().err().unwrap().needs_kind());
    assert_eq!(shipping("steps: {}", Some("t")).load().unwrap().kind(), None);
}

#[tokio::test(start_paused = true)]
async fn another_name_for_a_pipeline_fixes_its_kind_and_keeps_its_paths() {
    let bench = named("plain-upgrade", None);
    let pipeline = bench.load().unwrap();
    assert_eq!((pipeline.name(), pipeline.kind()), ("plain-upgrade", Some("plain")));
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "plain"));
    assert!(bench.events().iter().any(|event| event.path.as_str() == "work/it"));
}

#[tokio::test(start_paused = true)]
async fn a_kind_s_folder_beside_a_copy_counts_but_never_for_a_shipped_file() {
    for (main, done) in
        [(SKELETON, "own"), ("steps: { it: { uses: replank:upgrade.yaml } }", "plain")]
    {
        let bench = shipping(main, Some("plain")).file("plain/work.yaml", &does("own"));
        bench.run().await;
        assert_eq!(bench.done(), done);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_given_up_cleans_up_with_the_kind_that_it_pinned() {
    let main = "sequence:
  tidy: { defer: { uses: kind:work.yaml } }
  wait: { uses: t/act, with: { name: wait, takes: 10s } }";
    let mut bench = shipping(main, Some("plain"));
    bench.crash_after(5).await;
    bench.sources.kind = None;
    let bench = bench.file("main.yaml", "steps: {}");
    bench.prepare().fresh(true).execute().await.unwrap();
    assert_eq!(bench.done(), "plain");
}

#[tokio::test(start_paused = true)]
async fn a_hook_sees_the_inputs_of_the_pipeline_that_calls_it_over_those_of_the_run() {
    let main =
        "inputs: { word: { type: string, default: outer }, ticket: { type: int, default: 7 } }
steps: { it: { uses: upgrade, with: { word: inner, size: 5 } } }";
    let hook =
        "fn done(ctx) { log(`${ctx.inputs.word} ${ctx.inputs.size} ${ctx.inputs.ticket}`); }";
    let bench = shipping(main, Some("t")).file("hooks.rhai", hook);
    bench.run().await;
    assert_eq!(bench.logged(), ["inner 5 7"]);
    let said = bench.file("hooks.rhai", &hook.replace("size", "szie")).problems();
    assert!(said.contains("has no `szie` (did you mean `size`?)"), "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_hook_inside_a_cleanup_sees_the_inputs_of_the_run_alone() {
    let main = "inputs: { ticket: { type: int, default: 7 } }\nsteps: { it: { uses: named } }";
    let named = "inputs: { size: { type: int, default: 5 } }
steps: { tidy: { defer: { uses: ./ask.yaml } } }";
    let mut bench = (shipping(main, Some("t")).file("named.yaml", named))
        .file("ask.yaml", "steps: { ask: { uses: core/hook, with: { name: tidied } } }")
        .file("hooks.rhai", "fn tidied(ctx) { log(ctx.inputs.ticket); }");
    bench.sources.pipelines.insert("named".to_owned(), "named.yaml".to_owned());
    bench.run().await;
    assert_eq!(bench.logged(), ["7"]);
    let said = bench.file("hooks.rhai", "fn tidied(ctx) { log(ctx.inputs.size); }").problems();
    assert!(said.contains("has no `size`"), "{said}");
}

struct WithKinds(SourceSet);

impl Sources for WithKinds {
    fn read(&self, file: &str) -> Result<String, String> {
        self.0.read(file)
    }

    fn pipelines(&self) -> BTreeMap<String, String> {
        self.0.pipelines()
    }

    fn kind(&self) -> Option<String> {
        self.0.kind()
    }

    fn kinds(&self) -> Vec<String> {
        vec!["plain".to_owned(), "t".to_owned()]
    }
}

#[test]
fn what_a_kind_lacks_is_named() {
    for (main, expected) in [
        (
            "steps: { a: { uses: kind:revive.yaml } }",
            "the kind `plain` has no `revive.yaml` (write plain/revive.yaml",
        ),
        ("steps: { a: { uses: kind:act } }", "the kind `plain` has no step `act`"),
        (
            "steps: { a: { uses: kind:reviev.yaml, optional: true } }",
            "no kind of cluster has `reviev.yaml`",
        ),
        (
            "steps: { a: { uses: upgrade, optional: true } }",
            "what is not the kind's cannot have `optional`",
        ),
        ("steps: { a: { uses: replank:absent.yaml } }", "replank ships no file `absent.yaml`"),
        ("steps: { a: { uses: replank:../main.yaml } }", "replank ships no file `../main.yaml`"),
        ("kind: plian\nsteps: {}", "unknown kind `plian` (did you mean `plain`?)"),
        ("same_as: upgrade\nsteps: {}", "a workflow with `same_as` cannot have `steps`"),
        (
            "steps: { a: { uses: kind:revive.yaml, optional: true } }\noutputs: { it: '${{ steps.a.outputs.it }}' }",
            "`a` is optional, so it may have no outputs",
        ),
    ] {
        let sources = WithKinds(shipping(main, Some("plain")).sources);
        let loaded = Pipeline::load("main.yaml", Given::default(), &sources, &registry());
        let said = loaded.err().map(|it| it.to_string()).unwrap_or_default();
        assert!(said.contains(expected), "{main}\n{said}");
    }
}

#[test]
fn the_outputs_of_a_kinds_file_may_give_nothing_to_a_step() {
    let main = |file: &str| {
        format!(
            "sequence:\n  work: {{ uses: '{file}' }}\n  \
             act: {{ uses: t/act, pass: [steps.work.outputs], with: {{ name: it }} }}"
        )
    };
    assert!(shipping(&main("kind:work.yaml"), Some("plain")).load().is_ok());
    let problems = shipping(&main("replank:plain/work.yaml"), None).load().err().unwrap();
    assert!(problems.to_string().contains("gives nothing to `t/act`"), "{problems}");
}

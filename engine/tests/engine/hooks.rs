use replank_engine::{EventKind, Status};

use crate::bench::{Bench, failure};

const WORKFLOW: &str = r#"
inputs:
  target: { type: version, default: 1.30 }
steps:
  off: { uses: t/switch, with: { name: off } }
  gate:
    uses: core/hook
    needs: off
    with: { name: before_node, context: { node: { name: web-0 } } }
  act: { uses: t/act, needs: gate, with: { name: act } }
"#;

fn hooks(source: &str) -> Bench {
    Bench::new(WORKFLOW).file("hooks.rhai", source)
}

fn before_node(body: &str) -> Bench {
    hooks(&format!("fn before_node(ctx) {{ {body} }}"))
}

#[tokio::test(start_paused = true)]
async fn a_hook_gets_its_context_the_inputs_and_the_clusters_name() {
    let bench = hooks(
        "const WORD = \"hi\";\nfn before_node(ctx) { log(`${global::WORD} ${say(ctx)}`) }\nprivate fn say(ctx) { ctx.to_json() }",
    );
    bench.prepare().cluster("subscription/group/prod").execute().await.unwrap();
    let expected =
        r#"hi {"args":{},"cluster":"prod","inputs":{"target":"1.30"},"node":{"name":"web-0"}}"#;
    assert_eq!(bench.logged(), [expected]);
}

#[tokio::test(start_paused = true)]
async fn what_a_hook_returns_decides() {
    let said = |words: &str| format!("gate: the hook `before_node` of hooks.rhai: {words}");
    for (body, status, expected, seconds) in [
        ("", Status::Succeeded, String::new(), 0),
        ("true", Status::Succeeded, String::new(), 0),
        ("false", Status::Failed, said("it returned false"), 0),
        (r#"step("core/assert", #{ that: true });"#, Status::Succeeded, String::new(), 0),
        (r#"#{ ok: false }"#, Status::Failed, said("it returned a map"), 0),
        (r#""yes""#, Status::Failed, said("it returned a string"), 0),
        (r#"throw "too hot""#, Status::Failed, said("too hot (line 1)"), 0),
        (r#"suspend("dawn");"#, Status::Suspended, "gate: dawn".to_owned(), 0),
        (r#"if now().unix < 15 { wait("15"); }"#, Status::Succeeded, String::new(), 20),
        (
            r#"if now().unix < 3 { return wait("3", #{ every: "1s", hold: "1m" }); }"#,
            Status::Succeeded,
            String::new(),
            63,
        ),
        (r#"wait("godot")"#, Status::Failed, said("gave up after 30m of waiting for godot"), 1800),
        (
            r#"wait("godot", #{ timeout: duration("25s") })"#,
            Status::Failed,
            said("gave up after 25s of waiting for godot"),
            25,
        ),
    ] {
        let bench = before_node(body);
        let outcome = bench.run().await;
        assert_eq!(
            (outcome.status, failure(&outcome), bench.seconds()),
            (status, expected, seconds),
            "{body}"
        );
        let done =
            if status == Status::Succeeded { "off act off-back-1" } else { "off off-back-1" };
        assert_eq!(bench.done(), done, "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_may_change_on_resume_and_the_change_is_shown() {
    let bench = before_node("false");
    assert_eq!(bench.run().await.status, Status::Failed);
    let bench = bench.file("hooks.rhai", "fn before_node() {}");
    assert_eq!(bench.run().await.status, Status::Succeeded);
    let changes = bench.events().into_iter().find_map(|event| match event.kind {
        EventKind::RunStarted { resumed: true, changes, .. } => Some(changes.join("")),
        _ => None,
    });
    assert!(changes.unwrap().starts_with("the hooks were hooks.rhai ("));
}

#[tokio::test(start_paused = true)]
async fn on_failure_comes_after_the_cleanups_and_cannot_change_the_verdict() {
    let source = r#"fn on_failure(ctx) { step("t/read", #{ name: "told" }); log([ctx.status, ctx.step, ctx.error, ctx.owed]); throw "worse" }"#;
    let bench = hooks(source).breaks("act");
    let outcome = bench.run().await;
    assert_eq!(
        (outcome.status, outcome.failures.len(), bench.done()),
        (Status::Failed, 1, "off off-back-1 told".into())
    );
    assert_eq!(bench.logged(), [r#"["failed","act","act broke",[]]"#]);
    assert_eq!((bench.run().await.status, bench.logged().len()), (Status::Succeeded, 1));
}

#[test]
fn mistakes_in_hooks_are_found_before_the_run() {
    let bench = hooks(
        r#"fn befor_node(ctx) {}
fn before_node(ctx) {
    log(ctx.nod.name + ctx.node.nmae);
    if ctx.inputs.target > "1.29" { step("t/act", #{ name: "x" }) }
    if "extra" in ctx { helper(ctx.extra) }
}
fn helper(x) {}
private fn unused() {}
private fn on_failure(ctx) {}
log("hello");
"#,
    );
    let expected = r#"hooks.rhai:1: no pipeline calls a hook `befor_node` (did you mean `before_node`?)
hooks.rhai:3: `ctx` has no `nod` (did you mean `node`?)
hooks.rhai:3: `ctx.node` has no `nmae` (did you mean `name`?)
hooks.rhai:4: cannot compare a version with a string (make a version with version("1.30"))
hooks.rhai:4: `t/act` changes things, which a gate or a hook cannot (do it in a step of the workflow, or in `core/script`)
hooks.rhai:9: the hook `on_failure` is private, so it would never be called (remove `private`)
hooks.rhai:10: a file of hooks only defines functions (put it inside a hook, such as `fn before_node(ctx) { … }`; only a `const` belongs outside)"#;
    assert_eq!(bench.problems(), expected);
    for (source, expected) in [
        ("fn before_node(ctx) { log(ctx.args.token) }", "`ctx.args` has no `token`"),
        (
            "fn before_node(ctx) { for n in [1] { if n == 1 { false } } }",
            "this `false` is not returned",
        ),
        (
            "fn before_node(ctx) { if ctx.cluster == \"a\" { false } log(1) }",
            "this `false` is not returned",
        ),
        ("fn before_node(ctx) { now(\"Europe/Olso\"); }", "`Europe/Olso` is not a time zone"),
        (
            "fn before_node(ctx) { now().is_between(\"01:00\", \"3pm\") }",
            "`3pm` is not a time of day",
        ),
        (
            "fn before_node(ctx) { wait(\"x\", #{ timeout: 300 }) }",
            "bad `timeout`: expected a duration, but got an int",
        ),
        (
            "fn before_node(ctx) { wait(\"x\", #{ every: \"5 parsecs\" }) }",
            "`5 parsecs` is not a duration",
        ),
        (
            "let A = 1; fn before_node(ctx) { global::A == 1 }",
            "only a `const` can be reached this way",
        ),
    ] {
        let problems = hooks(source).problems();
        assert!(problems.contains(expected), "{source}: {problems}");
    }
    let sound = "fn before_node(ctx) { let a = if true { false } else { true }; [1].all(|n| { false }); if a { log(1); false } else { true } }";
    assert_eq!(hooks(sound).problems(), "");
    assert!(hooks("fn before_node(a, b) {}").problems().contains("takes one map, not 2 arguments"));
}

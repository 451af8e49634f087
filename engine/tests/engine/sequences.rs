//! `sequence`, cleanups without a step, `on_resume` and `on_failure`.

use replank_engine::{CleanupKind, Prospect, Status, Value};

use crate::bench::Bench;

#[tokio::test(start_paused = true)]
async fn in_a_sequence_each_step_needs_the_one_before_unless_it_has_needs() {
    let bench = Bench::new(
        "
sequence:
  a: { uses: t/act, with: { name: a, takes: 2s } }
  block:
    sequence:
      b: { uses: t/act, with: { name: b, takes: 2s } }
      c: { uses: t/act, with: { name: c } }
  beside: { uses: t/act, needs: [], with: { name: beside, takes: 1s } }
  next: { uses: t/act, with: { name: next } }
",
    );
    bench.run().await;
    assert_eq!(bench.done(), "beside next a b c");
}

const CLEANUPS: &str = "
sequence:
  tidy: { defer: { uses: t/act, with: { name: tidy } } }
  never: { if: false, defer: { uses: t/act, with: { name: never } } }
  back: { undo: { uses: t/act, with: { name: back } } }
  work: { uses: t/act, with: { name: work, takes: 10s } }
";

#[tokio::test(start_paused = true)]
async fn a_cleanup_needs_no_step_to_hang_on() {
    let bench = Bench::new(CLEANUPS).breaks("work");
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Failed, "back tidy"));
    bench.crash_after(5).await;
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "work tidy"));
}

#[tokio::test(start_paused = true)]
async fn the_graph_and_the_plan_name_such_a_cleanup() {
    let bench = Bench::new(CLEANUPS);
    assert_eq!(bench.load().unwrap().outline()[0].cleanups, [(CleanupKind::Defer, "t/act".into())]);
    let (_, steps) = bench.prepare().preview().await.unwrap();
    assert_eq!((steps[0].prospect, &*steps[0].description), (Prospect::Pending, "defer t/act"));
}

#[tokio::test(start_paused = true)]
async fn a_block_that_repeats_runs_again_after_a_failure_and_after_a_crash() {
    let bench = Bench::new(
        "
sequence:
  prepare: { on_resume: repeat, steps: { it: { uses: t/act, with: { name: prepare } } } }
  once: { uses: t/act, with: { name: once } }
  work: { uses: t/act, with: { name: work, takes: 10s } }
",
    )
    .breaks("work");
    bench.run().await;
    bench.crash_after(5).await;
    assert_eq!(bench.done(), "prepare");
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "prepare work"));
}

#[tokio::test(start_paused = true)]
async fn a_failure_makes_the_next_run_plan_again_until_a_commit() {
    let workflow = "
sequence:
  first: { uses: t/act, with: { name: first } }
  verify: { uses: t/read, on_failure: plan_again, with: { name: verify } }
  save: { uses: t/act, commit: true, with: { name: save } }
";
    for (breaks, again) in
        [("first", "first verify save"), ("verify", "first verify save"), ("save", "verify save")]
    {
        let bench = Bench::new(workflow).breaks(breaks);
        bench.run().await;
        assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, again));
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_reads_on_past_a_workflow_whose_changes_are_skipped() {
    let bench = Bench::new(
        "sequence:
  revive: { uses: ./revive.yaml }
  look: { uses: t/read, with: { name: '${{ steps.revive.outputs.word }}' } }",
    )
    .file(
        "revive.yaml",
        "sequence:
  down: { uses: t/read, with: { name: down, value: false } }
  mend: { uses: t/act, if: '${{ steps.down.outputs.value }}', with: { name: mend } }
outputs: { word: look }",
    );
    bench.prepare().preview().await.unwrap();
    assert_eq!(bench.done(), "down look");
    bench.fact("down", Value::Bool(true));
    bench.prepare().preview().await.unwrap();
    assert_eq!(bench.done(), "down");
}

#[test]
fn their_mistakes_are_named() {
    for (workflow, expected) in [
        ("steps: {}\nsequence: {}", "a `sequence` cannot have `steps`"),
        (
            "sequence: { a: { steps: {}, if: '${{ steps.b.status == \"skipped\" }}' }, b: { steps: {} } }",
            "a → b → a (in a `sequence`, a step can read only those before it)",
        ),
        (
            "steps: { a: { steps: {}, on_resume: again } }",
            "`on_resume` cannot be `again` (write `on_resume: repeat`",
        ),
        ("steps: { a: { steps: {}, on_failure: true } }", "(write `on_failure: plan_again`"),
        (
            "steps: { a: { with: { name: a }, defer: { uses: core/plan-again } } }",
            "the step `a` cannot have `with` (it has only a cleanup",
        ),
    ] {
        let said = Bench::new(workflow).problems();
        assert!(said.contains(expected), "{workflow}\n{said}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_repeats_does_not_tie_a_loop_s_item_to_its_old_value() {
    let bench = Bench::new(
        "
sequence:
  plan: { uses: t/read, with: { name: plan, value: [old] } }
  nodes:
    for_each: { items: '${{ steps.plan.outputs.value }}', key: only }
    sequence:
      create: { uses: t/act, on_resume: repeat, with: { name: '${{ item }}' } }
      ready: { uses: t/read, with: { name: ready } }
",
    )
    .breaks("ready");
    bench.run().await;
    bench.fact("plan", Value::List(vec!["new".into()]));
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "plan new ready"));
}

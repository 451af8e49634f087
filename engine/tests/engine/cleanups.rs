use replank_engine::{ErrorKind, Status};

use crate::bench::{Bench, failure};

fn chain(c_keys: &str) -> Bench {
    Bench::new(&format!(
        "
steps:
  block:
    steps:
      a: {{ uses: t/act, with: {{ name: a }}, defer: {{ uses: t/act, with: {{ name: defer-a }} }} }}
      b: {{ uses: t/act, needs: a, with: {{ name: b }}, undo: {{ uses: t/act, with: {{ name: undo-b }} }} }}
      c: {{ uses: t/act, needs: b, with: {{ name: c }}, {c_keys} }}
  after: {{ uses: t/act, needs: block, with: {{ name: after }} }}
"
    ))
}

#[tokio::test(start_paused = true)]
async fn defers_run_as_their_block_ends_and_undos_only_if_it_fails() {
    for (broken, done) in [
        ("none", "a b c defer-a after"),
        ("c", "a b undo-b defer-a"),
        ("b", "a undo-b defer-a"),
        ("after", "a b c defer-a"),
    ] {
        let bench = chain("").breaks(broken);
        assert_eq!((bench.run().await.owed, bench.done()), (vec![], done.into()), "{broken}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_drops_the_undos_as_its_step_starts() {
    let bench = chain("commit: true").breaks("c");
    bench.run().await;
    assert_eq!(bench.done(), "a b defer-a");
}

#[tokio::test(start_paused = true)]
async fn a_failed_cleanup_does_not_stop_the_others_and_is_tried_again_before_its_block_runs_again()
{
    let bench = chain("").breaks("c").breaks("undo-b");
    let outcome = bench.run().await;
    let paths: Vec<&str> = outcome.failures.iter().map(|failure| failure.path.as_str()).collect();
    assert_eq!((paths, outcome.owed.len()), (vec!["block/c", "block/b:undo"], 1));
    assert_eq!(bench.trace(), "+a a +b b +c +undo-b +defer-a defer-a");
    assert_eq!(bench.run().await.status, Status::Succeeded);
    assert_eq!(bench.done(), "undo-b a b c defer-a after");
}

#[tokio::test(start_paused = true)]
async fn a_failed_defer_fails_a_run_that_had_otherwise_succeeded() {
    let bench = chain("").breaks("defer-a");
    let outcome = bench.run().await;
    assert_eq!(
        (outcome.status, failure(&outcome)),
        (Status::Failed, "block/a:defer: defer-a broke".into())
    );
    assert_eq!(bench.done(), "a b c");
}

#[tokio::test(start_paused = true)]
async fn a_cleanup_can_be_a_sub_workflow_and_has_its_own_timeout() {
    let tidy = "inputs: { t: { type: duration } }\nsteps: { x: { uses: t/act, with: { name: x, takes: '${{ inputs.t }}' } } }";
    let bench = |takes| {
        let defer = format!("{{ uses: ./tidy.yaml, timeout: 1m, with: {{ t: {takes} }} }}");
        Bench::new(&format!(
            "steps: {{ a: {{ uses: t/act, with: {{ name: a }}, defer: {defer} }} }}"
        ))
        .file("tidy.yaml", tidy)
    };
    let quick = bench("1s");
    assert_eq!((quick.run().await.status, quick.done()), (Status::Succeeded, "a x".into()));
    assert_eq!(
        failure(&bench("1h").run().await),
        "a:defer: timed out after 1m of waiting for x to end"
    );
}

#[tokio::test(start_paused = true)]
async fn each_item_of_a_loop_has_its_own_undo() {
    let bench = Bench::new(
        r#"
steps:
  hops:
    for_each: { items: [a, b, c] }
    uses: t/act
    with: { name: "${{ item }}" }
    undo: { uses: t/act, with: { name: "undo-${{ item }}" } }
"#,
    )
    .breaks("b");
    bench.run().await;
    assert_eq!(bench.done(), "a undo-b undo-a");
}

#[tokio::test(start_paused = true)]
async fn a_step_can_dismiss_its_own_cleanup_but_not_the_workflows_twin_of_it() {
    for (defer, done) in [("", "a"), ("defer: { uses: t/act, with: { name: tidy } }", "a tidy")] {
        let bench = Bench::new(&format!(
            "steps: {{ a: {{ uses: t/careful, with: {{ name: a }}, {defer} }} }}"
        ));
        bench.run().await;
        assert_eq!(bench.done(), done);
    }
}

const HELD: &str = "
steps:
  lock: { uses: t/hold, with: { name: lock } }
  a: { uses: t/act, needs: lock, with: { name: a, takes: 1m }, defer: { uses: t/act, with: { name: defer-a } } }
";

#[tokio::test(start_paused = true)]
async fn a_held_step_outlives_the_cleanups_and_starts_again_on_resume() {
    let bench = Bench::new(HELD);
    bench.crash_after(10).await;
    bench.run().await;
    assert_eq!(bench.done(), "lock a defer-a lock-released");
}

#[tokio::test(start_paused = true)]
async fn a_held_step_that_fails_stops_the_run() {
    let bench = Bench::new(HELD).breaks("lock-watch");
    assert_eq!(failure(&bench.run().await), "lock: lock-watch broke");
    assert_eq!((bench.done().as_str(), bench.seconds()), ("lock defer-a", 5));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_loses_its_lock_runs_no_cleanup() {
    let bench = Bench::new(HELD).failing("lock-watch", ErrorKind::Locked, 1);
    let outcome = bench.run().await;
    assert_eq!(
        (outcome.status, outcome.owed.len(), bench.done()),
        (Status::Locked, 1, "lock".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_restoration_is_reported_gives_failed_cleanups_another_try_and_resets_its_block() {
    let bench = Bench::new(
        "
steps:
  first: { uses: t/act, with: { name: first } }
  a: { uses: t/act, needs: first, with: { name: a }, defer: { uses: t/restore, with: { name: vm } } }
  b: { uses: t/act, needs: a, with: { name: b }, defer: { uses: t/act, with: { name: uncordon } } }
  c: { uses: t/act, needs: b, with: { name: c } }
",
    )
    .breaks("c")
    .breaks("uncordon");
    let outcome = bench.run().await;
    assert_eq!((outcome.restored, outcome.owed), (vec!["vm was brought back.".to_owned()], vec![]));
    assert_eq!(bench.done(), "first a b vm uncordon");
    bench.run().await;
    assert_eq!(bench.done(), "first a b c uncordon vm");
}

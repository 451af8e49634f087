//! Pausing a run, and skipping its items.

use replank_engine::{EventKind, Status, Value};

use crate::bench::{Bench, failure};

/// `operator` is a step that acts after `after`, beside three nodes that go two at a time.
fn nodes(operator: &str, after: &str) -> String {
    format!(
        "
inputs: {{ canary: {{ type: int, default: 0 }} }}
steps:
  later: {{ uses: core/sleep, with: {{ duration: {after} }} }}
  operator: {{ needs: [later], {operator} }}
  nodes:
    for_each: {{ items: [a, b, c], concurrency: 2, canary: '${{{{ inputs.canary }}}}', skippable: true }}
    turn: 1m
    on_skip: {{ uses: t/act, with: {{ name: 'keep-${{{{ item }}}}' }} }}
    sequence:
      drain:
        uses: t/act
        with: {{ name: 'drain-${{{{ item }}}}', takes: 10s }}
        defer: {{ uses: t/act, with: {{ name: 'uncordon-${{{{ item }}}}' }} }}
      reboot: {{ uses: t/act, uninterruptible: true, with: {{ name: '${{{{ item }}}}', takes: 10s }} }}
  verify: {{ uses: t/act, needs: [nodes], with: {{ name: verify }} }}
outputs: {{ done: '${{{{ steps.nodes.outputs.keys() }}}}' }}"
    )
}

fn skipping(key: &str, after: &str) -> Bench {
    Bench::new(&nodes(&format!("uses: t/skip, with: {{ name: skip, text: {key} }}"), after))
}

fn done(outputs: &Value) -> String {
    outputs.get("done").unwrap().to_plain_json().to_string()
}

#[tokio::test(start_paused = true)]
async fn a_pause_finishes_the_turns_under_way_and_begins_no_other() {
    let bench = Bench::new(&nodes("uses: t/pause, with: { name: pause }", "5s"));
    let outcome = bench.run().await;
    assert_eq!(bench.done(), "pause drain-a drain-b a uncordon-a b uncordon-b");
    assert_eq!((outcome.status, outcome.resume_at), (Status::Suspended, None));
    assert_eq!(failure(&outcome), ": paused by ada");
    let is_on_record =
        |kind: &EventKind| matches!(kind, EventKind::PauseRequested { by } if by == "ada");
    assert!(bench.events().iter().any(|event| is_on_record(&event.kind)));

    assert_eq!(bench.run().await.status, Status::Succeeded);
    assert_eq!(bench.done(), "drain-c c uncordon-c verify");
}

#[tokio::test(start_paused = true)]
async fn a_skip_cancels_its_item_cleans_up_and_carries_on() {
    let bench = skipping("a", "5s");
    let outcome = bench.run().await;
    assert!(bench.done().starts_with("skip uncordon-a keep-a drain-b"), "{}", bench.done());
    assert_eq!(
        (outcome.status, done(&outcome.outputs)),
        (Status::Succeeded, r#"["b","c"]"#.into())
    );
    assert_eq!((&*outcome.skipped[0].item, &*outcome.skipped[0].by), ("a", "ada"));
}

#[tokio::test(start_paused = true)]
async fn a_skip_holds_for_an_item_that_has_yet_to_begin_also_after_a_crash() {
    let bench = skipping("c", "5s");
    bench.crash_after(7).await;
    assert_eq!(done(&bench.run().await.outputs), r#"["a","b"]"#);
    assert!(!bench.trace().contains("drain-c"), "{}", bench.trace());
}

#[tokio::test(start_paused = true)]
async fn it_is_too_late_to_skip_what_must_be_finished_or_is() {
    for (after, answer) in [("15s", "Err(PastReturn)"), ("25s", "Err(Done)")] {
        let bench = skipping("a", after);
        let outcome = bench.run().await;
        assert_eq!(bench.logged(), [answer]);
        assert_eq!((done(&outcome.outputs), outcome.skipped), (r#"["a","b","c"]"#.into(), vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_item_is_the_canary_in_place_of_one_that_is_skipped() {
    let bench = skipping("a", "5s").set("canary", "1");
    bench.run().await;
    assert!(bench.trace().contains("uncordon-b +drain-c"), "{}", bench.trace());
}

#[test]
fn on_skip_needs_a_loop_that_can_be_skipped() {
    let workflow = nodes("uses: t/read, with: { name: x }", "1s").replace(", skippable: true", "");
    assert!(Bench::new(&workflow).problems().contains("cannot have `on_skip`"));
}

use replank_engine::{ErrorKind, Status};

use crate::bench::{Bench, failure};

#[tokio::test(start_paused = true)]
async fn independent_steps_overlap_and_reads_add_edges() {
    let bench = Bench::new(
        r#"
steps:
  last: { uses: t/act, needs: slow, with: { name: last, value: "${{ steps.quick.outputs.value + 1 }}" } }
  slow: { uses: t/act, with: { name: slow, takes: 10s } }
  quick: { uses: t/act, with: { name: quick, takes: 4s, value: 1 } }
outputs:
  sum: ${{ steps.last.outputs.value }}
"#,
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"sum":2}"#);
    assert_eq!(
        (bench.trace().as_str(), bench.seconds()),
        ("+slow +quick quick slow +last last", 10)
    );
}

#[tokio::test(start_paused = true)]
async fn a_skipped_step_counts_as_done_and_has_no_outputs() {
    let bench = Bench::new(
        r#"
steps:
  a: { uses: t/act, if: false, with: { name: a } }
  b: { uses: t/act, needs: [a], with: { name: b } }
outputs:
  status: ${{ steps.a.status }}
  value: ${{ steps.a.outputs?.value ?? "no" }}${{ steps.a?.outputs.value ?? "ne" }}
"#,
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"status":"skipped","value":"none"}"#);
    assert_eq!(bench.done(), "b");
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_running_steps_finish_and_nothing_starts_anywhere() {
    let bench = Bench::new(
        "
steps:
  left:
    steps:
      bad: { uses: t/act, with: { name: bad, takes: 1s } }
      slow: { uses: t/act, with: { name: slow, takes: 9s } }
  right:
    steps:
      first: { uses: t/act, with: { name: first, takes: 2s } }
      second: { uses: t/act, needs: first, with: { name: second } }
",
    )
    .breaks("bad");
    let outcome = bench.run().await;
    assert_eq!((outcome.status, failure(&outcome)), (Status::Failed, "left/bad: bad broke".into()));
    assert_eq!(bench.done(), "first slow");
}

const RETRIED: &str =
    "steps: { a: { uses: t/act, retry: { attempts: 3, delay: 10s }, with: { name: a } } }";

#[tokio::test(start_paused = true)]
async fn only_transient_errors_are_retried_and_only_so_often() {
    for (kind, times, trace, status) in [
        (ErrorKind::Transient, 2, "+a +a +a a", Status::Succeeded),
        (ErrorKind::Transient, 3, "+a +a +a", Status::Failed),
        (ErrorKind::Final, 1, "+a", Status::Failed),
        (ErrorKind::Refused, 1, "+a", Status::Refused),
        (ErrorKind::Locked, 1, "+a", Status::Locked),
        (ErrorKind::Suspended, 1, "+a", Status::Suspended),
    ] {
        let bench = Bench::new(RETRIED).failing("a", kind, times);
        assert_eq!(bench.run().await.status, status);
        assert_eq!(
            (bench.trace().as_str(), bench.seconds()),
            (trace, 10 * (trace.matches('+').count() as i64 - 1))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_retried_block_keeps_its_finished_changes_and_does_not_stop_its_neighbours() {
    let bench = Bench::new(
        "
steps:
  block:
    retry: { attempts: 2, delay: 5s }
    steps:
      a: { uses: t/act, with: { name: a } }
      b: { uses: t/act, needs: a, with: { name: b } }
  x: { uses: t/act, with: { name: x, takes: 1s } }
  y: { uses: t/act, needs: x, with: { name: y } }
",
    )
    .failing("b", ErrorKind::Transient, 1);
    assert_eq!(bench.run().await.status, Status::Succeeded);
    assert_eq!(bench.done(), "a x y b");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_names_what_was_awaited_and_a_block_still_cleans_up() {
    let bench = Bench::new(
        "
steps:
  block:
    timeout: 1m
    steps:
      a: { uses: t/act, with: { name: a, takes: 1h }, undo: { uses: t/act, with: { name: undo-a } } }
",
    );
    assert_eq!(failure(&bench.run().await), "block: timed out after 1m of waiting for a to end");
    assert_eq!((bench.done().as_str(), bench.seconds()), ("undo-a", 60));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_after_a_lasting_change_is_a_failure() {
    let workflow = |first| {
        format!(
            "steps: {{ a: {{ uses: {first}, with: {{ name: a }} }}, b: {{ uses: t/act, needs: a, with: {{ name: b }} }} }}"
        )
    };
    for (first, status) in
        [("t/act", Status::Failed), ("t/read", Status::Refused), ("t/switch", Status::Refused)]
    {
        assert_eq!(
            Bench::new(&workflow(first)).failing("b", ErrorKind::Refused, 1).run().await.status,
            status,
            "{first}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn blocks_see_their_surroundings_and_sub_workflows_their_inputs() {
    let bench = Bench::new(
        r#"
inputs:
  inner: { type: workflow, default: ./lib/twice.yaml }
steps:
  block:
    steps:
      sub:
        uses: ${{ inputs.inner }}
        with:
          n: ${{ steps["the-base"].outputs.value }}
    outputs:
      n: ${{ steps.sub.outputs.n }}
  the-base: { uses: t/read, with: { name: base, value: 21, takes: 1s } }
outputs:
  n: ${{ steps.block.outputs.n }}
"#,
    )
    .file(
        "lib/twice.yaml",
        "inputs: { n: { type: int } }\nsteps: {}\noutputs:\n  n: ${{ inputs.n * 2 }}",
    )
    .file(
        "other.yaml",
        "inputs: { n: { type: int } }\nsteps: {}\noutputs:\n  n: ${{ inputs.n + 1 }}",
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"n":42}"#);
    assert_eq!(bench.set("inner", "other.yaml").run().await.outputs.to_string(), r#"{"n":22}"#);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_panics_fails_and_cleanups_still_run() {
    let bench = Bench::new(
        "steps: { a: { uses: t/act, with: { name: bug }, defer: { uses: t/act, with: { name: tidy } } } }",
    );
    assert_eq!(failure(&bench.run().await), "a: `t/act` panicked");
    assert_eq!(bench.done(), "tidy");
}

#[tokio::test(start_paused = true)]
async fn secrets_reach_steps_but_no_event() {
    let bench = Bench::new(
        r#"
inputs:
  token: { type: secret }
steps:
  echo:
    uses: t/act
    with: { name: echo, text: "Bearer ${{ inputs.token }}" }
    defer: { uses: t/act, with: { name: tidy, text: "${{ inputs.token }}" } }
  again: { uses: t/act, with: { name: again, text: "${{ steps.echo.outputs.text }}" } }
"#,
    )
    .set("token", "hunter2hunter2")
    .breaks("again");
    assert_eq!(failure(&bench.run().await), "again: again brokeBearer ***");
    assert_eq!(
        bench.world.lock().unwrap().received,
        ["Bearer hunter2hunter2", "Bearer hunter2hunter2", "hunter2hunter2"]
    );
    let stored = serde_json::to_string(&bench.journal.events(1).unwrap()).unwrap();
    assert!(stored.contains("Bearer") && !stored.contains("hunter2"), "{stored}");
}

#[test]
fn each_line_of_a_secret_is_masked_and_one_too_short_to_mask_is_refused() {
    let redactor = replank_engine::Redactor::default();
    redactor.add("first line\nsecond line\n");
    assert_eq!(redactor.redact("first line second line"), "*** ***");
    let bench = Bench::new("inputs: { pin: { type: secret } }\nsteps: {}").set("pin", "q7Z");
    assert!(
        bench
            .load()
            .unwrap()
            .bind(&bench.given)
            .unwrap_err()
            .to_string()
            .contains("could not be masked")
    );
}

#[tokio::test(start_paused = true)]
async fn the_journal_gives_back_the_events_that_listeners_saw() {
    let bench = Bench::new(
        r#"
steps:
  a: { uses: t/switch, with: { name: a, value: { $version: not a tag } } }
outputs:
  version: ${{ steps.a.outputs.version }}
  value: ${{ steps.a.outputs.value }}
"#,
    );
    bench.run().await;
    assert_eq!(bench.journal.events(1).unwrap(), bench.events());
    let last = bench.events().last().unwrap().to_plain_json();
    assert_eq!((&last["event"], &last["status"]), (&"run_finished".into(), &"succeeded".into()));
    assert_eq!(
        last["outputs"],
        serde_json::json!({ "version": "1.30", "value": { "$version": "not a tag" } })
    );
}

use replank_engine::{EventKind, Status};

use crate::bench::{Bench, failure};

fn script(source: &str) -> Bench {
    let workflow = r#"
steps:
  s: { uses: core/script, timeout: 1h, with: { file: s.rhai, args: { v: '${{ version("1.30") }}', n: 2 } } }
outputs:
  it: ${{ steps.s.outputs.value }}
"#;
    Bench::new(workflow).file("s.rhai", source)
}

#[tokio::test(start_paused = true)]
async fn a_script_gets_typed_args_logs_and_sleeps_on_the_runs_clock() {
    let bench = script(
        r#"fn twice(n) { n * 2 }
           let sum = 0; for i in 0..20000 { sum += i; }
           log(args.v); sleep(60); sleep(duration("1m"));
           #{ n: twice(args.n), newer: args.v > version("1.9") }"#,
    );
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"it":{"n":4,"newer":true}}"#);
    assert_eq!(bench.seconds(), 120, "no time passes while it computes");
    assert!(
        bench.events().iter().any(
            |event| matches!(&event.kind, EventKind::Log { message, .. } if message == "1.30")
        )
    );
}

#[tokio::test(start_paused = true)]
async fn a_script_is_bounded_and_cut_off_from_files() {
    for (source, expected) in [
        ("\nthrow \"no good\"", "s: no good (line 2)"),
        ("fn down() { down() } down()", "Stack overflow"),
        ("let s = \"x\"; loop { s += s; }", "too large"),
        ("loop { log(1) }", "more than 200000 times"),
        ("sleep(7200)", "s: timed out after 1h of waiting for the script's sleep of 2h"),
    ] {
        let said = failure(&script(source).run().await);
        assert!(said.contains(expected), "{source}: {said}");
    }
}

#[tokio::test]
async fn a_script_that_never_ends_stops_at_its_timeout() {
    let bench = Bench::new(
        "steps: { s: { uses: core/script, timeout: 20ms, with: { source: 'loop {}' } } }",
    );
    assert_eq!(failure(&bench.run().await), "s: timed out after 20ms");
}

#[tokio::test]
async fn a_rhai_file_is_a_step() {
    let workflow = "steps: { s: { uses: ./add.rhai, with: { a: 1 } } }\noutputs: { it: '${{ steps.s.outputs.value }}' }";
    let outcome = Bench::new(workflow).file("add.rhai", "args.a + 1").run().await;
    assert_eq!(
        (outcome.status, outcome.outputs.to_string()),
        (Status::Succeeded, r#"{"it":2}"#.into())
    );
}

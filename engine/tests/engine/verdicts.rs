//! `core/verdict`, and checks on resume.

use replank_engine::Status;

use crate::bench::{Bench, failure};

fn judging(options: &str) -> Bench {
    let finding = |check, severity| {
        format!(
            "{{ check: {check}, severity: {severity}, object: it, problem: is wrong, remedy: mend {check} }}"
        )
    };
    let findings =
        [finding("a", "warning"), finding("b", "blocker"), finding("c", "blocker")].join(", ");
    Bench::new(&format!(
        "steps:
  verdict: {{ uses: core/verdict, with: {{ findings: [{findings}], {options} }} }}
  act: {{ uses: t/act, needs: [verdict], with: {{ name: act }} }}"
    ))
}

#[tokio::test(start_paused = true)]
async fn every_blocker_that_is_not_waived_is_reported_and_refuses() {
    for (options, status, said) in [
        (
            "",
            Status::Refused,
            "verdict: 2 blockers:\n  [b] it: is wrong\n    mend b\n  [c] it: is wrong\n    mend c",
        ),
        (
            "skip: [b], fail: true",
            Status::Failed,
            "verdict: 1 blocker:\n  [c] it: is wrong\n    mend c",
        ),
        ("skip: [b, c, d], checks: []", Status::Refused, "verdict: there is no check `d` to waive"),
        ("skip: [b, d], checks: [d], warn_only: [c]", Status::Succeeded, ""),
    ] {
        let bench = judging(options);
        let outcome = bench.run().await;
        assert_eq!((outcome.status, &*failure(&outcome)), (status, said));
        assert_eq!(bench.done() == "act", status == Status::Succeeded);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sub_workflow_that_only_reads_looks_again_on_resume() {
    let bench = Bench::new(
        "
steps:
  first: { uses: t/act, with: { name: first } }
  checks: { needs: [first], uses: ./checks.yaml }
  act: { uses: t/act, needs: [checks], with: { name: act } }
",
    )
    .file("checks.yaml", "steps: { look: { uses: t/read, with: { name: look } } }")
    .breaks("act");
    bench.run().await;
    assert_eq!((bench.run().await.status, &*bench.done()), (Status::Succeeded, "look act"));
}

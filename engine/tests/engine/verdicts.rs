//! `core/verdict`, and checks on resume.

use replank_engine::{EventKind, Status};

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
            "verdict: 2 blockers:\n  [b] it: is wrong\n    mend b (to waive: --skip-check b:it)\n  [c] it: is wrong\n    mend c (to waive: --skip-check c:it)",
        ),
        (
            "skip: [b], fail: true",
            Status::Failed,
            "verdict: 1 blocker:\n  [c] it: is wrong\n    mend c (to waive: --skip-check c:it)",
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

/// A blocker of the check `data` for each object, with any further keys.
fn judging_objects(objects: &[String], options: &str) -> Bench {
    let finding = |object| {
        format!("{{ check: data, severity: blocker, problem: is lost, remedy: move it, {object} }}")
    };
    let findings = Vec::from_iter(objects.iter().map(finding)).join(", ");
    Bench::new(&format!(
        "steps: {{ verdict: {{ uses: core/verdict, with: {{ findings: [{findings}], checks: [later], {options} }} }} }}"
    ))
}

fn two_objects(options: &str) -> Bench {
    let objects = ["object: Job shop/cache", "object: budget shop/b, names: [shop/db, shop/b]"];
    judging_objects(&objects.map(str::to_owned), options)
}

#[tokio::test(start_paused = true)]
async fn a_waiver_of_one_object_lifts_only_that_finding() {
    for (skip, said) in [
        (
            "",
            "1 blocker:\n  [data] Job shop/cache, budget shop/b: is lost\n    move it (to waive: --skip-check data:shop/cache,data:shop/db)",
        ),
        (
            "data:shop/b, later:shop/cache",
            "1 blocker:\n  [data] Job shop/cache: is lost\n    move it (to waive: --skip-check data:shop/cache)",
        ),
        ("data:shop/cache, data:shop/db", ""),
        ("dtaa:shop/cache", "there is no check `dtaa` to waive"),
        ("'data:'", "the waiver `data:` names no object"),
    ] {
        let outcome = two_objects(&format!("skip: [{skip}]")).run().await;
        assert_eq!(failure(&outcome).trim_start_matches("verdict: "), said);
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiver_that_matches_nothing_gets_a_warning_with_the_near_object() {
    for (options, advice) in [
        ("skip: [data:shop/cahce]", Some("did you mean `shop/cache`?")),
        ("skip: [data:cache]", Some("did you mean `shop/cache`?")),
        ("skip: [later:shop/cache]", Some("that check has found nothing")),
        ("skip: [later:shop/cache], elsewhere: [later]", None),
        ("skip: [later]", None),
    ] {
        let bench = two_objects(options);
        assert_eq!(bench.run().await.status, Status::Refused);
        let logged = bench.logged().concat();
        assert_eq!(logged.split_once("matches no finding; ").map(|it| it.1), advice, "{options}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_findings_of_one_kind_take_one_short_line() {
    let objects = Vec::from_iter((0..1000).map(|index| format!("object: node-{index}")));
    let said = failure(&judging_objects(&objects, "skip: [data:node-0]").run().await);
    assert!(said.len() < 500 && said.contains("node-25 and 974 more: is lost"), "{said}");
    assert!(said.ends_with("--skip-check data:node-1 for one, or data for all)"), "{said}");
}

/// `t/inspect` finds a blocker of `room`, and `t/verify`, which comes after the first verdict, finds nothing.
fn inspecting(options: &str) -> Bench {
    Bench::new(&format!(
        "sequence:
  inspect: {{ uses: t/inspect }}
  first: {{ uses: core/verdict, pass: steps.inspect.outputs, with: {{ checks: [], {options} }} }}
  verify: {{ uses: t/verify }}
  second: {{ uses: core/verdict, pass: steps.verify.outputs, with: {{ checks: [own], {options} }} }}"
    ))
}

#[tokio::test(start_paused = true)]
async fn a_verdict_knows_the_checks_that_steps_declare_and_that_other_verdicts_list() {
    for (options, said) in [
        ("skip: [room, leaks, own]", ""),
        ("skip: [room, laeks]", "first: there is no check `laeks` to waive"),
        ("repairs: true", ""),
        ("repairs: false", "first: 1 blocker:"),
    ] {
        let outcome = inspecting(options).run().await;
        assert_eq!(failure(&outcome).lines().next().unwrap_or_default(), said);
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiver_that_matches_nothing_is_left_to_the_verdict_after_its_check() {
    let bench = inspecting("skip: [room:web, keys:a, leaks:b]");
    assert_eq!(bench.run().await.status, Status::Succeeded);
    let warned = bench.events().into_iter().filter_map(|event| match event.kind {
        EventKind::Log { message, .. } => {
            Some(format!("{}: {}", event.path, message.split_once(" matches no finding")?.0))
        }
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(warned),
        ["first: the waiver `keys:a`", "second: the waiver `leaks:b`"]
    );
}

use replank_engine::{ErrorKind, Status, Stopper};

use crate::bench::{Bench, failure};

/// The clock starts at 0, so `now().unix` is the time since the start.
fn gate(source: &str, with: &str) -> Bench {
    let workflow = format!(
        "steps:\n  g: {{ uses: core/gate, timeout: 10m, with: {{ file: g.rhai, {with} }} }}\n  then: {{ uses: t/act, needs: g, with: {{ name: then }} }}"
    );
    Bench::new(&workflow).file("g.rhai", source)
}

#[tokio::test(start_paused = true)]
async fn a_gate_opens_once_it_has_been_true_for_its_hold() {
    for (source, with, opens_at) in [
        ("true", "", 0),
        ("now().unix >= args.at", "args: { at: 25 }", 30),
        ("now().unix >= 25", "every: 1s", 25),
        ("true", "hold: 25s", 25),
        ("now().unix != 20", "hold: 25s", 55),
        (r#"if now().unix < 5 { wait("five", #{ every: "7s" }) } true"#, "", 7),
    ] {
        let bench = gate(source, with);
        assert_eq!(bench.run().await.status, Status::Succeeded);
        assert_eq!(bench.seconds(), opens_at, "{source} {with}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_is_not_yet_and_restarts_the_hold() {
    let source = r#"if now().unix == 10 { step("t/read", #{ name: "probe" }); } true"#;
    let bench = gate(source, "hold: 15s").failing("probe", ErrorKind::Transient, 1);
    assert_eq!((bench.run().await.status, bench.seconds()), (Status::Succeeded, 35));
}

#[tokio::test(start_paused = true)]
async fn f42_a_gate_that_errs_is_neither_passed_nor_skipped() {
    for (source, expected) in [
        (r#""true""#, "a gate must give a bool, but this gave a string"),
        ("let x = 1; if x > 1 { true }", "this gave nothing"),
        ("1", "this gave an int"),
        (r#"throw "no""#, "g: no (line 1)"),
        (r#"#{}.get("ready") != 0"#, "cannot compare nothing with an int; give it a fallback"),
        (r#""10.50" < "2.50""#, "are text, which has another order than numbers"),
        (
            "let all = [#{ n: 1 }, #{ n: 9 }]; all.sort(|a, b| b.typo - a.typo); true",
            "there is no `typo`",
        ),
        ("[1, 2].dedup(|a, b| throw \"no\"); true", "g: no"),
        ("loop {}", "Too many operations"),
        (r#"["3"][0] > 2"#, "cannot compare a string with an int"),
        (r#"step("t/read", #{ name: "probe" }); true"#, "g: probe broke (line 1)"),
        (r#"step("t/" + "act", #{ name: "sneak" }); true"#, "`t/act` changes things"),
        ("false", "g: timed out after 10m of waiting for the gate to open"),
        (r#"wait("godot"); true"#, "g: timed out after 10m of waiting for godot"),
        (r#"try { [1].all(|n| wait("godot")) } catch { } true"#, "of waiting for godot"),
    ] {
        let bench = gate(source, "").breaks("probe");
        let outcome = bench.run().await;
        assert!(
            outcome.status == Status::Failed && failure(&outcome).contains(expected),
            "{source}: {outcome:?}"
        );
        assert_eq!(bench.done(), "", "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_gate_does_not_hold_up_a_stop() {
    for source in ["false", "sleep(500); true", "wait_until(|| false); true"] {
        for (stop, status) in [
            (Stopper::suspend as fn(&_), Status::Suspended),
            (Stopper::interrupt, Status::Interrupted),
        ] {
            let bench = gate(source, "");
            assert_eq!(
                (bench.stop_after(3, stop).await.status, bench.seconds()),
                (status, 3),
                "{source}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn suspend_ends_the_night_and_the_gate_is_asked_again() {
    let source = r#"if step("t/read", #{ name: "night" }).value != true { try { suspend("it is day") } catch { } } true"#;
    let bench = gate(source, "");
    let outcome = bench.run().await;
    assert_eq!((outcome.status, failure(&outcome)), (Status::Suspended, "g: it is day".into()));
    bench.fact("night", replank_engine::Value::Bool(true));
    assert_eq!((bench.run().await.status, bench.done()), (Status::Succeeded, "night then".into()));
}

#[tokio::test(start_paused = true)]
async fn a_gate_with_no_pause_does_not_spin() {
    for (source, with, looks) in [
        ("log(1); now().unix >= 2", "every: 0s", 3),
        ("log(1); now().unix >= 2", "every: 1ms", 21),
        (r#"log(1); if now().unix < 2 { wait("two", #{ every: "0s" }) } true"#, "", 3),
        (r#"wait_until(|| { log(1); now().unix >= 2 }, #{ every: "0s" }); true"#, "", 3),
    ] {
        let bench = gate(source, with);
        assert_eq!(bench.run().await.status, Status::Succeeded);
        assert_eq!(bench.logged().len(), looks, "{source} {with}");
    }
}

use replank_engine::{ErrorKind, EventKind, Status, Stopper};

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
    assert_eq!(failure(&bench.on_the_system_clock().run().await), "s: timed out after 20ms");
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

#[tokio::test(start_paused = true)]
async fn times_have_zones_and_compare_only_with_times() {
    for (source, expected) in [
        (r#"now("Asia/Kolkata")"#, "1970-01-01T05:30:00+05:30"),
        (
            r#"let t = time("2027-07-03T23:30:00Z").in_zone("Europe/Oslo"); `${t.weekday} ${t.day} ${t.hour}:${t.minute}`"#,
            "Sunday 4 1:30",
        ),
        (
            r#"[now().is_between("22:00", "05:00"), now().is_between("00:00", "00:01"), now().is_between("23:00", "00:00")]"#,
            "[true,true,false]",
        ),
        (
            r#"let then = now(); sleep("90s"); [now() - then, then - now(), now() > then, then + duration("90s") == now()]"#,
            r#"["1m30s","0s",true,true]"#,
        ),
        (
            "let all = [3, 1, 2, 3, 0]; all.sort(|a, b| b - a); all.dedup(|a, b| a == b); all",
            "[3,2,1,0]",
        ),
        (r#"now() < "05:00""#, "a time compares only with a time"),
        (r#"now("Os" + "lo")"#, "`Oslo` is not a time zone"),
        (r#"parse_json("[1, null, {\"a\": 0.5}]")"#, r#"[1,null,{"a":0.5}]"#),
    ] {
        let outcome = script(source).run().await;
        let said = outcome.outputs.get("it").map_or_else(|| failure(&outcome), ToString::to_string);
        assert!(said.contains(expected), "{source}: {said}");
    }
}

#[tokio::test(start_paused = true)]
async fn wait_until_has_a_deadline_and_a_hold() {
    let bench = script(
        r#"wait_until("twelve", || now().unix >= 12 && now().unix != 20, #{ hold: "10s" })"#,
    );
    assert_eq!((bench.run().await.status, bench.seconds()), (Status::Succeeded, 35));
    let bench = script(
        r#"wait_until("godot", || step("t/read", #{ name: "r" }) == (), #{ timeout: "1m" })"#,
    )
    .failing("r", ErrorKind::Transient, 99);
    assert_eq!(
        failure(&bench.run().await),
        "s: gave up after 1m of waiting for godot (r broke) (line 1)"
    );
    assert!(failure(&script("wait_until(|| 1)").run().await).contains("must give a bool"));
}

#[tokio::test(start_paused = true)]
async fn a_script_calls_steps_whose_cleanups_belong_to_its_block() {
    let bench = script(
        r#"step("t/switch", #{ name: "off" });
           try { step("t/act", #{ name: "shaky" }) } catch (error) { log(error); log(`${error.kind}: ${error.message}`) }
           step("t/act", #{ name: "last", takes: "5s" }).version > version("1.9")"#,
    )
    .breaks("shaky");
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"it":true}"#);
    assert_eq!(
        (bench.done(), bench.logged()),
        ("off last off-back-1".into(), vec!["shaky broke".into(), "final: shaky broke".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_crashed_script_runs_again_from_the_top_and_its_cleanup_is_still_pending() {
    let bench = script(r#"step("t/switch", #{ name: "off" }); sleep(60)"#);
    bench.crash_after(5).await;
    assert_eq!(bench.run().await.status, Status::Succeeded);
    assert_eq!(bench.done(), "off off-back-1 off-back-1");
}

#[tokio::test(start_paused = true)]
async fn a_lost_lock_cannot_be_caught() {
    let bench =
        script(r#"try { step("t/act", #{ name: "a" }) } catch { } step("t/act", #{ name: "b" })"#);
    let bench = bench.failing("a", ErrorKind::Locked, 1);
    assert_eq!((bench.run().await.status, bench.trace()), (Status::Locked, "+a".into()));
}

#[tokio::test]
async fn a_signal_stops_a_script_that_is_computing() {
    let bench = script(r#"log("started"); loop {}"#).on_the_system_clock();
    let stopper = Stopper::default();
    let signal = stopper.clone();
    let run = bench.prepare().stopper(stopper).on_event(move |event| {
        if matches!(event.kind, EventKind::Log { .. }) {
            signal.interrupt();
        }
    });
    assert_eq!(run.execute().await.unwrap().status, Status::Interrupted);
}

#[tokio::test(start_paused = true)]
async fn under_a_simulated_clock_no_step_overtakes_a_script_that_computes() {
    let workflow = "steps:
  slow: { uses: core/script, with: { source: 'let n = 0; while n < 50000 { n += 1 } log(`first`)' } }
  quick: { uses: core/script, with: { source: 'log(`second`)' } }";
    let bench = Bench::new(workflow);
    bench.run().await;
    let is_log = |event: &replank_engine::Event| matches!(event.kind, EventKind::Log { .. });
    assert_eq!(bench.events().into_iter().find(is_log).unwrap().path.as_str(), "slow");
}

use replank_engine::Status;

use crate::bench::{Bench, failure};

fn looping(settings: &str) -> Bench {
    Bench::new(&format!(
        r#"
steps:
  each:
    for_each: {{ items: [{{ id: a, t: 1s }}, {{ id: b, t: 5s }}, {{ id: c, t: 1s }}, {{ id: d, t: 1s }}], as: it, key: "${{{{ it.id }}}}", {settings} }}
    uses: t/act
    with: {{ name: "${{{{ it.id }}}}", takes: "${{{{ it.t }}}}", value: "${{{{ it.t }}}}" }}
outputs:
  b: ${{{{ steps.each.outputs.b.value }}}}
"#
    ))
}

#[tokio::test(start_paused = true)]
async fn the_window_slides_and_outputs_are_by_key() {
    let bench = looping("concurrency: 2");
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"b":"5s"}"#);
    assert_eq!((bench.trace().as_str(), bench.seconds()), ("+a +b a +c c +d d b", 5));
}

#[tokio::test(start_paused = true)]
async fn a_failed_item_stops_new_ones_and_lets_running_ones_finish() {
    let bench = looping("concurrency: 2").breaks("a");
    assert_eq!(failure(&bench.run().await), "each[a]: a broke");
    assert_eq!(bench.trace(), "+a +b b");
}

#[tokio::test(start_paused = true)]
async fn canaries_go_alone_and_are_never_tolerated() {
    let bench = looping("concurrency: 3, canary: 1, tolerate: 2").breaks("a");
    bench.run().await;
    assert_eq!(bench.trace(), "+a");
    bench.run().await;
    assert_eq!(bench.trace(), "+a a +b +c +d c d b");
}

#[tokio::test(start_paused = true)]
async fn tolerated_failures_let_the_rest_run_but_still_fail_the_step() {
    let bench = looping("tolerate: 1").breaks("a");
    assert_eq!((bench.run().await.status, bench.done()), (Status::Failed, "b c d".into()));
    let bench = looping("tolerate: 1").breaks("a").breaks("c");
    bench.run().await;
    assert_eq!(bench.trace(), "+a +b b +c");
}

#[tokio::test(start_paused = true)]
async fn items_need_distinct_scalar_keys() {
    for (items, expected) in [
        (r#"'${{ ["a", "b", "a"] }}'"#, "each: bad `for_each`: two items have the key `a`"),
        (
            r#"'${{ [#{ id: "a" }] }}'"#,
            "each: bad `for_each`: a map cannot identify an item; set `key` to its name",
        ),
    ] {
        let bench = Bench::new(&format!(
            "steps: {{ each: {{ for_each: {{ items: {items} }}, uses: t/act, with: {{ name: x }} }} }}"
        ));
        assert_eq!((failure(&bench.run().await).as_str(), bench.trace().as_str()), (expected, ""));
    }
}

#[tokio::test(start_paused = true)]
async fn a_last_cleanup_can_make_way_for_the_next_item_unless_its_own_has_failed() {
    let workflow = |options: &str| {
        format!(
            r#"
steps:
  each:
    for_each: {{ items: [a, b, c], {options} }}
    steps:
      work:
        uses: t/act
        with: {{ name: "${{{{ item }}}}", takes: 10s }}
        defer: {{ uses: t/trail, with: {{ name: "tidy-${{{{ item }}}}", takes: 15s }} }}
      early: {{ uses: t/trail, needs: work, with: {{ name: "-", takes: 1s }} }}
"#
        )
    };
    let bench = Bench::new(&workflow("canary: 1"));
    assert_eq!((bench.run().await.status, bench.seconds()), (Status::Succeeded, 48));
    assert_eq!(bench.done(), "a - b - tidy-a c - tidy-b tidy-c");

    let bench = Bench::new(&workflow("canary: 1")).breaks("tidy-a");
    assert_eq!(
        (bench.run().await.status, bench.done()),
        (Status::Failed, "a - b - c tidy-b tidy-c".into())
    );

    let bench = Bench::new(&workflow("tolerate: 1")).breaks("a").breaks("b");
    assert_eq!(
        (bench.run().await.status, bench.trace()),
        (Status::Failed, "+a +tidy-a tidy-a +b +tidy-b tidy-b".into())
    );
}

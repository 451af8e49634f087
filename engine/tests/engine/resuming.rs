use replank_engine::{EventKind, Journal, JournalError, RunError, Status, Value};

use crate::bench::Bench;

#[tokio::test(start_paused = true)]
async fn changes_stay_done_and_reads_run_again_only_if_something_will_use_them() {
    let bench = Bench::new(
        "
steps:
  used: { uses: t/read, with: { name: used } }
  a: { uses: t/act, needs: used, with: { name: a } }
  far: { uses: t/read, with: { name: far } }
  near: { uses: t/read, needs: far, with: { name: near } }
  finished:
    steps:
      inner: { uses: t/read, with: { name: inner } }
  b: { uses: t/act, needs: [a, near, finished], with: { name: b, takes: 1m } }
",
    );
    bench.crash_after(5).await;
    assert_eq!((bench.run().await.status, bench.done()), (Status::Succeeded, "far near b".into()));
    bench.run().await;
    assert_eq!(bench.done().split(' ').count(), 6, "after success the same command is a new run");
}

const PAUSED: &str = "
inputs:
  fixed: { type: int, default: 1 }
  loose: { type: int, default: 1, tunable: true }
steps:
  pause: { uses: t/switch, with: { name: pause, takes: 2s } }
  a: { uses: t/act, needs: pause, with: { name: a } }
  b: { uses: t/act, needs: a, with: { name: b, takes: 1m } }
";

#[tokio::test(start_paused = true)]
async fn a_crash_runs_no_cleanup_and_the_resumed_run_takes_them_over_once() {
    for (crash_at, done) in [(1, "pause a b pause-back-1"), (5, "b pause-back-1")] {
        let bench = Bench::new(PAUSED);
        bench.crash_after(crash_at).await;
        assert!(!bench.trace().contains("back"));
        bench.run().await;
        assert_eq!(bench.done(), done);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_defer_its_step_runs_again_before_anything_after_it() {
    let bench = Bench::new(PAUSED).breaks("b");
    bench.run().await;
    bench.run().await;
    assert_eq!(bench.trace(), "+pause pause +b b +pause-back-2 pause-back-2");
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_ran_resets_its_whole_block_under_a_new_attempt() {
    let bench = Bench::new(
        "
steps:
  before: { uses: t/act, with: { name: before } }
  block:
    needs: before
    steps:
      a: { uses: t/act, with: { name: a } }
      b: { uses: t/act, needs: a, with: { name: b }, undo: { uses: t/act, with: { name: undo-b } } }
",
    )
    .breaks("b");
    bench.run().await;
    bench.run().await;
    assert_eq!(bench.done(), "a b");
    assert_eq!(
        bench.events().iter().rfind(|event| event.path.as_str() == "block/a").unwrap().attempt,
        2
    );
}

#[tokio::test(start_paused = true)]
async fn a_loop_keeps_the_items_that_it_began_and_takes_the_rest_from_the_new_list() {
    let bench = Bench::new(
        r#"
steps:
  list: { uses: t/read, with: { name: list, value: [a, b, gone] } }
  each:
    for_each: { items: "${{ steps.list.outputs.value }}" }
    uses: t/act
    with: { name: "${{ item }}", takes: 10s }
outputs:
  keys: ${{ steps.each.outputs.keys() }}
"#,
    );
    bench.crash_after(15).await;
    bench.fact("list", Value::List(vec!["new".into(), "a".into()]));
    assert_eq!(bench.run().await.outputs.to_string(), r#"{"keys":["a","b","new"]}"#);
    assert_eq!(bench.done(), "list b new");
}

#[tokio::test(start_paused = true)]
async fn an_item_keeps_its_old_value_only_if_a_change_rests_on_it() {
    let workflow = r#"
steps:
  list: { uses: t/read, with: { name: list, value: [old] } }
  each:
    for_each: { items: "${{ steps.list.outputs.value }}", key: the-only }
    steps:
      look: { uses: t/read, with: { name: look, takes: 10s } }
      act: { uses: t/act, needs: look, with: { name: "${{ item }}", takes: 10s } }
"#;
    for (crash_at, done) in [(5, "list look new"), (15, "list look old")] {
        let bench = Bench::new(workflow);
        bench.crash_after(crash_at).await;
        bench.fact("list", Value::List(vec!["new".into()]));
        bench.run().await;
        assert_eq!(bench.done(), done);
    }
}

#[tokio::test(start_paused = true)]
async fn a_block_that_is_not_entered_again_still_has_its_defers_run() {
    let bench = Bench::new(
        "
steps:
  look: { uses: t/read, with: { name: look } }
  block:
    needs: look
    steps:
      pause: { uses: t/switch, with: { name: pause, takes: 1m } }
",
    );
    bench.crash_after(5).await;
    let bench = bench.breaks("look");
    assert_eq!((bench.run().await.owed, bench.done()), (vec![], "pause-back-1".into()));
}

#[tokio::test(start_paused = true)]
async fn a_tunable_input_may_change_and_the_change_is_shown() {
    let bench = Bench::new(PAUSED);
    bench.crash_after(5).await;
    let bench = bench.set("loose", "2");
    bench.run().await;
    let shown = bench.events().into_iter().filter_map(|event| match event.kind {
        EventKind::RunStarted { resumed: true, changes, .. } => Some(changes),
        _ => None,
    });
    assert_eq!(shown.flatten().collect::<Vec<_>>(), ["the input `loose` was 1, and is now 2"]);
}

#[tokio::test(start_paused = true)]
async fn any_other_change_is_refused_until_fresh_cleans_up_after_the_old_run() {
    let bench = Bench::new(PAUSED);
    bench.crash_after(5).await;
    let bench = bench
        .set("fixed", "2")
        .file("main.yaml", &PAUSED.replace("default: 1, tunable", "default: 3, tunable"));
    let Err(RunError::Changed { differences, .. }) = bench.prepare().execute().await else {
        panic!("it ran")
    };
    assert!(
        differences[0].starts_with("main.yaml, line 4: was `loose: { type: int, default: 1,"),
        "{differences:?}"
    );
    assert_eq!(
        (differences[1].as_str(), bench.trace().as_str()),
        ("the input `fixed` was 1, and is now 2", "")
    );

    let bench = bench.breaks("pause-back-1");
    assert_eq!(bench.prepare().fresh(true).execute().await.unwrap().status, Status::Failed);
    assert_eq!(
        bench.trace(),
        "+pause-back-1",
        "nothing new starts while the old run has a pending cleanup"
    );
    bench.prepare().fresh(true).execute().await.unwrap();
    assert_eq!(bench.done(), "pause-back-1 pause a b pause-back-1");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_gave_up_before_any_change_pins_nothing() {
    let workflow = "inputs: { ok: { type: bool } }\nsteps: { a: { uses: core/assert, with: { that: '${{ inputs.ok }}' } } }";
    let bench = Bench::new(workflow).set("ok", "false");
    assert_eq!(bench.run().await.status, Status::Failed);
    assert_eq!(bench.set("ok", "true").run().await.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn each_cluster_has_its_own_run() {
    let bench = Bench::new(PAUSED).breaks("b");
    bench.prepare().cluster("one").execute().await.unwrap();
    bench.prepare().cluster("two").execute().await.unwrap();
    assert_eq!(bench.done(), "pause a b pause-back-1");
}

#[tokio::test(start_paused = true)]
async fn a_journal_on_disk_resumes_and_a_foreign_or_newer_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("journal.sqlite");
    let mut bench = Bench { journal: Journal::open(&file).unwrap(), ..Bench::new(PAUSED) };
    bench.crash_after(5).await;
    bench.journal = Journal::open(&file).unwrap();
    bench.run().await;
    assert_eq!(bench.done(), "b pause-back-1");

    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 2).unwrap();
    assert!(matches!(Journal::open(&file), Err(JournalError::TooNew(2))));
    let mut other = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut other, &[b'x'; 4096]).unwrap();
    assert!(matches!(Journal::open(other.path()), Err(JournalError::Damaged(_))));
}

#[tokio::test(start_paused = true)]
async fn when_the_journal_fails_nothing_more_happens() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("journal.sqlite");
    let bench = Bench { journal: Journal::open(&file).unwrap(), ..Bench::new(PAUSED) };
    let full = r#"CREATE TRIGGER full BEFORE INSERT ON events WHEN new.event LIKE '%"path":"a"%'
                  BEGIN SELECT raise(FAIL, 'the disk is full'); END"#;
    rusqlite::Connection::open(&file).unwrap().execute_batch(full).unwrap();
    let error = bench.prepare().execute().await.unwrap_err();
    assert_eq!(error.to_string(), "the journal cannot be read or written: the disk is full");
    assert_eq!(bench.trace(), "+pause pause");
}

#[tokio::test(start_paused = true)]
async fn a_built_in_run_of_another_release_is_cleaned_up_and_begun_anew_unless_its_inputs_differ() {
    let entry = format!("{}main.yaml", replank_engine::BUILT_IN);
    let old = Bench { entry: entry.clone(), ..Bench::new("").file(&entry, PAUSED) };
    old.crash_after(5).await;
    let new = old.file(&entry, &format!("# Another release\n{PAUSED}")).set("fixed", "2");
    let Err(RunError::Changed { differences, .. }) = new.prepare().execute().await else {
        panic!("it ran")
    };
    assert_eq!(differences, ["the input `fixed` was 1, and is now 2"]);

    let new = new.set("fixed", "1");
    assert_eq!(new.run().await.status, Status::Succeeded);
    assert!(new.done().starts_with("pause-back-1 "), "{}", new.done());
    assert_eq!(new.journal.runs().unwrap().len(), 2);
}

use std::sync::Arc;

use replank_engine::host::Decision;
use replank_engine::{Status, Stopper};

use crate::bench::{Bench, failure};

const WORKFLOW: &str = r#"
steps:
  first: { uses: t/act, with: { name: first }, undo: { uses: t/act, with: { name: back } } }
  ask: { uses: core/approve, needs: first, with: { message: Go on? } }
  last: { uses: t/act, needs: ask, with: { name: last } }
"#;

fn approve_all(bench: &Bench) -> Vec<String> {
    let approvals = bench.journal.approvals().unwrap();
    approvals
        .iter()
        .for_each(|it| bench.journal.approve(it, "a test", jiff::Timestamp::UNIX_EPOCH).unwrap());
    approvals.iter().map(|it| format!("{}: {}", it.path, it.message)).collect()
}

#[tokio::test(start_paused = true)]
async fn an_approval_suspends_the_run_and_once_given_outlasts_an_undo() {
    let bench = Bench::new(WORKFLOW).breaks("last");
    for done in ["first", ""] {
        let outcome = bench.run().await;
        assert_eq!((outcome.status, bench.done()), (Status::Suspended, done.into()));
        assert_eq!(failure(&outcome), "ask: this needs an approval: Go on?");
    }
    assert_eq!(approve_all(&bench), ["ask: Go on?"]);
    assert_eq!((bench.run().await.status, bench.done()), (Status::Failed, "back".into()));
    assert_eq!((bench.run().await.status, bench.done()), (Status::Succeeded, "first last".into()));
    assert_eq!(bench.run().await.status, Status::Suspended, "a new run asks anew");
}

#[tokio::test(start_paused = true)]
async fn a_hook_asks_for_each_item_by_itself() {
    let workflow = "steps: { each: { uses: core/hook, for_each: { items: [a, b] }, with: { name: ask, context: { it: '${{ item }}' } } } }";
    let bench = Bench::new(workflow)
        .file("hooks.rhai", r#"fn ask(ctx) { step("core/approve", #{ message: ctx.it }); }"#);
    for item in ["a", "b"] {
        assert_eq!(bench.run().await.status, Status::Suspended);
        let asked = approve_all(&bench).concat();
        assert!(
            asked.starts_with(&format!("each[{item}][core/approve ")) && asked.ends_with(item),
            "{asked}"
        );
    }
    let hooks = bench.sources.files["hooks.rhai"].clone();
    let bench =
        bench.file("hooks.rhai", &hooks.replace("ctx.it", "ctx.it + \", although it burns\""));
    assert_eq!(bench.run().await.status, Status::Suspended, "another question");
    assert_eq!(bench.file("hooks.rhai", &hooks).run().await.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_person_who_is_there_is_asked_for_an_hour() {
    struct Asleep;
    #[async_trait::async_trait]
    impl replank_engine::host::Approver for Asleep {
        async fn ask(&self, _: &str) -> Decision {
            std::future::pending().await
        }
    }
    let mut bench = Bench::new(WORKFLOW);
    bench.equip = Box::new(|host| host.approver = Arc::new(Asleep));
    assert_eq!(
        (bench.stop_after(5, Stopper::suspend).await.status, bench.seconds()),
        (Status::Suspended, 5)
    );
    assert_eq!((bench.run().await.status, bench.seconds()), (Status::Suspended, 3600));
    bench.equip =
        Box::new(|host| host.approver = Arc::new(Decision::Approved { by: "a test".to_owned() }));
    assert_eq!((bench.run().await.status, bench.done()), (Status::Succeeded, "last".into()));
}

use replank_engine::{Status, Stopper};

use crate::bench::Bench;

fn bench(uninterruptible: bool) -> Bench {
    Bench::new(&format!(
        "
steps:
  pause: {{ uses: t/act, with: {{ name: pause }}, defer: {{ uses: t/act, with: {{ name: resume }} }} }}
  block:
    needs: pause
    uninterruptible: {uninterruptible}
    steps:
      a: {{ uses: t/act, with: {{ name: a, takes: 10s }}, undo: {{ uses: t/act, with: {{ name: undo-a }} }} }}
      b: {{ uses: t/act, needs: a, with: {{ name: b }} }}
  after: {{ uses: t/act, needs: block, with: {{ name: after }} }}
"
    ))
}

#[tokio::test(start_paused = true)]
async fn a_suspension_lets_running_steps_finish_and_runs_only_defers() {
    let bench = bench(false);
    let outcome = bench.stop_after(5, Stopper::suspend).await;
    assert_eq!(
        (outcome.status, outcome.owed.len(), bench.done()),
        (Status::Suspended, 1, "pause a resume".into())
    );
    assert_eq!(
        (bench.run().await.status, bench.done()),
        (Status::Succeeded, "pause b after resume".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_signal_cancels_running_steps_and_runs_undos_too() {
    let bench = bench(false);
    assert_eq!(bench.stop_after(5, Stopper::interrupt).await.status, Status::Interrupted);
    assert_eq!((bench.done().as_str(), bench.seconds()), ("pause undo-a resume", 5));
}

#[tokio::test(start_paused = true)]
async fn an_uninterruptible_block_finishes_either_way() {
    for stop in [Stopper::suspend, Stopper::interrupt] {
        let bench = bench(true);
        bench.stop_after(5, stop).await;
        assert_eq!(bench.done(), "pause a b resume");
    }
}

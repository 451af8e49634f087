//! Saying what a run would do.

use replank_engine::{Foreseen, Prospect, Status};

use crate::bench::Bench;

fn flat(steps: &[Foreseen]) -> Vec<(String, Prospect, String)> {
    let own = |step: &Foreseen| (step.path.to_string(), step.prospect, step.unknown.join(","));
    steps.iter().flat_map(|step| [own(step)].into_iter().chain(flat(&step.steps))).collect()
}

#[tokio::test(start_paused = true)]
async fn only_reads_that_follow_no_change_run() {
    let bench = Bench::new(
        "
steps:
  lock: { uses: t/hold, with: { name: lock } }
  look: { uses: t/read, needs: [lock], with: { name: look, value: 2 } }
  never: { uses: t/act, if: '${{ steps.look.outputs.value == 3 }}', with: { name: never } }
  again: { uses: t/read, needs: [never], with: { name: again } }
  of_lock: { uses: t/read, with: { name: of_lock, value: '${{ steps.lock.outputs.value }}' } }
  tidies: { uses: t/read, with: { name: tidies }, defer: { uses: t/act, with: { name: cleanup } } }
  inner: { uses: ./inner.yaml }
  after: { uses: t/read, needs: [inner], with: { name: after } }
  maybe: { uses: t/read, if: '${{ steps.after.outputs.value == 1 }}', with: { name: maybe } }
",
    )
    .file("inner.yaml", "steps: { read: { uses: t/read, with: { name: inner } }, act: { uses: t/act, with: { name: act } } }");
    let (outcome, steps) = bench.prepare().preview().await.unwrap();
    assert_eq!((outcome.status, &*bench.done()), (Status::Succeeded, "look again inner"));
    let mut steps = flat(&steps);
    steps.sort_by(|one, other| one.0.cmp(&other.0));
    use Prospect::*;
    let expected = [
        ("after", Pending, ""),
        ("again", Read, ""),
        ("inner", Pending, ""),
        ("inner/act", Pending, ""),
        ("inner/read", Read, ""),
        ("lock", Pending, ""),
        ("look", Read, ""),
        ("maybe", Unknown, ""),
        ("never", Skipped, ""),
        ("of_lock", Pending, "value"),
        ("tidies", Pending, ""),
    ];
    assert_eq!(
        steps,
        expected.map(|(path, prospect, unknown)| (path.to_owned(), prospect, unknown.to_owned()))
    );
    assert_eq!(bench.journal.runs().unwrap(), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_fails_fails_the_preview() {
    let bench =
        Bench::new("steps: { look: { uses: t/read, with: { name: look } } }").breaks("look");
    let (outcome, steps) = bench.prepare().preview().await.unwrap();
    assert_eq!((outcome.status, steps), (Status::Failed, vec![]));
}

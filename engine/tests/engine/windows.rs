//! Maintenance windows, and the turns that have to fit into them.

use std::time::Duration;

use jiff::Timestamp;
use replank_engine::host::Clock;
use replank_engine::{Outcome, Schedule, Status, Window};

use crate::bench::{Bench, failure};

fn opening(window: &str, now: &str) -> String {
    let opening = window.parse::<Window>().unwrap().opening(now.parse().unwrap());
    format!("{} {}", opening.opens, opening.closes)
}

#[test]
fn a_window_belongs_to_the_day_on_which_it_opens() {
    let window = "Mon-Fri 22:00-05:00 Europe/Berlin";
    let (friday, monday) =
        ("2027-01-08T21:00:00Z 2027-01-09T04:00:00Z", "2027-01-11T21:00:00Z 2027-01-12T04:00:00Z");
    for (now, expected) in [
        ("2027-01-08T12:00:00Z", friday),
        ("2027-01-09T03:59:59Z", friday),
        ("2027-01-09T04:00:00Z", monday),
        ("2027-01-11T01:00:00Z", monday),
    ] {
        assert_eq!(opening(window, now), expected, "{now}");
    }
}

#[test]
fn a_window_goes_by_the_wall_clock_across_daylight_saving() {
    for (window, now, expected) in [
        // The nights of six hours and of eight.
        ("22:00-05:00", "2027-03-27T12:00:00Z", "2027-03-27T21:00:00Z 2027-03-28T03:00:00Z"),
        ("22:00-05:00", "2027-10-30T12:00:00Z", "2027-10-30T20:00:00Z 2027-10-31T04:00:00Z"),
        // 02:30 does not come in March, and comes twice in October.
        ("01:00-02:30", "2027-03-27T12:00:00Z", "2027-03-28T00:00:00Z 2027-03-28T01:00:00Z"),
        ("02:30-04:00", "2027-03-27T12:00:00Z", "2027-03-28T01:00:00Z 2027-03-28T02:00:00Z"),
        ("01:00-02:30", "2027-10-30T12:00:00Z", "2027-10-30T23:00:00Z 2027-10-31T00:30:00Z"),
        ("Sun 02:15-02:45", "2027-03-22T12:00:00Z", "2027-04-04T00:15:00Z 2027-04-04T00:45:00Z"),
    ] {
        assert_eq!(opening(&format!("{window} Europe/Berlin"), now), expected, "{window}");
    }
}

#[test]
fn days_can_be_written_in_the_usual_ways_and_whole_ones_join() {
    let weekend = "2027-01-09T00:00:00Z 2027-01-11T00:00:00Z";
    for days in ["Sat,Sun", "sat-sun", "Saturday, Sunday", "Sat – Sun", "Sun,SAT"] {
        assert_eq!(opening(&format!("{days} 00:00-24:00 UTC"), "2027-01-06T00:00:00Z"), weekend);
    }
    let around = opening("Fri-Mon 9:00 - 17:00 UTC", "2027-01-10T18:00:00Z");
    assert_eq!(around, "2027-01-11T09:00:00Z 2027-01-11T17:00:00Z");
}

#[test]
fn a_mistake_in_a_window_is_named() {
    for (text, said) in [
        ("", "then a time zone"),
        ("Mon-Fri 22:00-05:00", "then a time zone"),
        ("22:00-05:00 Berlin", "`Berlin` is not a time zone"),
        ("Mo-Fr 22:00-05:00 UTC", "`Mo` is not a day"),
        ("Mon 25:00-05:00 UTC", "`25:00` is not a time of day"),
        ("Mon 22:00 UTC", "opens and closes"),
        ("22:00-22:00 UTC", "a whole day is 00:00-24:00"),
        ("01:00-02:00,03:00-04:00 UTC", "give one window"),
        ("Мон 22:00-05:00 UTC", "is not a day"),
    ] {
        let error = text.parse::<Window>().unwrap_err();
        assert!(error.contains(said), "{text}: {error}");
    }
}

const NODES: &str = "
inputs: { takes: { type: duration, default: 8m } }
sequence:
  look: { uses: t/read, with: { name: look } }
  off: { uses: t/act, with: { name: off }, defer: { uses: t/act, with: { name: on } } }
  nodes:
    for_each: { items: [a, b, c, d] }
    turn: 10m
    sequence:
      ask: { uses: t/read, with: { name: 'ask-${{ item }}' } }
      drain: { uses: t/act, with: { name: 'drain-${{ item }}' } }
      reboot: { uses: t/act, with: { name: '${{ item }}', takes: '${{ inputs.takes }}' } }
";

/// The command, given so many minutes after midnight.
async fn run_at(bench: &mut Bench, minutes: i64, window: &str, node_time: Option<u64>) -> Outcome {
    let now = Timestamp::from_second(minutes * 60).unwrap();
    bench.equip = Box::new(move |host| host.clock = Clock::simulated(now));
    let (window, node_time) = (window.parse().unwrap(), node_time.map(Duration::from_mins));
    bench.prepare().schedule(Some(Schedule { window, node_time })).execute().await.unwrap()
}

const DAY: i64 = 24 * 60;

#[tokio::test(start_paused = true)]
async fn a_run_changes_nothing_outside_its_window_and_begins_no_turn_that_would_not_fit() {
    let (mut bench, window) = (Bench::new(NODES), "01:00-01:25 UTC");
    let early = run_at(&mut bench, 0, window, None).await;
    assert_eq!((early.status, bench.done()), (Status::Suspended, "look".into()));
    assert_eq!(early.resume_at, Timestamp::from_second(3600).ok());

    let first = run_at(&mut bench, 60, window, None).await;
    assert_eq!(bench.done(), "look off ask-a drain-a a ask-b drain-b b on");
    assert!(failure(&first).contains("closes in 9m, and the next node is given 10m"));
    assert_eq!(first.resume_at, Timestamp::from_second((DAY + 60) * 60).ok());

    let second = run_at(&mut bench, DAY + 60, window, None).await;
    assert_eq!(bench.done(), "look off ask-c drain-c c ask-d drain-d d on");
    assert_eq!(second.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn turns_that_took_longer_get_more_time_also_on_the_next_night() {
    let (mut bench, window) = (Bench::new(NODES).set("takes", "20m"), "01:00-02:00 UTC");
    let first = run_at(&mut bench, 60, window, None).await;
    assert!(failure(&first).contains("closes in 20m, and the next node is given 25m"));
    run_at(&mut bench, DAY + 100, window, None).await;
    assert_eq!(bench.done(), "look off on");
    run_at(&mut bench, DAY + 100, window, Some(20)).await;
    assert_eq!(bench.done(), "look off ask-c drain-c c on");
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_overruns_is_finished() {
    let mut bench = Bench::new(NODES).set("takes", "40m");
    let outcome = run_at(&mut bench, 60, "01:00-01:15 UTC", None).await;
    assert_eq!(bench.done(), "look off ask-a drain-a a on");
    assert!(failure(&outcome).contains("the window is closed until Fri 1970-01-02 01:00 UTC"));
}

#[tokio::test(start_paused = true)]
async fn a_wait_does_not_keep_things_switched_off_past_the_end() {
    let gate = "{ uses: core/gate, timeout: 48h, with: { source: 'false' } }";
    let mut bench =
        Bench::new(&NODES.replace("{ uses: t/read, with: { name: 'ask-${{ item }}' } }", gate));
    let outcome = run_at(&mut bench, 60, "01:00-02:00 UTC", None).await;
    assert_eq!((outcome.status, bench.done()), (Status::Suspended, "look off on".into()));
    assert_eq!(bench.seconds(), 2 * 3600);
}

#[tokio::test(start_paused = true)]
async fn a_window_in_which_no_turn_could_ever_begin_is_an_error() {
    let outcome = run_at(&mut Bench::new(NODES), 60, "01:00-01:05 UTC", None).await;
    assert!(failure(&outcome).contains("is too short"), "{outcome:?}");

    // Here it is what comes before the turns that leaves too little, night after night.
    let mut bench = Bench::new(&NODES.replace("name: look", "name: look, takes: 8m"));
    assert_eq!(run_at(&mut bench, 60, "01:00-01:15 UTC", None).await.status, Status::Suspended);
    let outcome = run_at(&mut bench, DAY + 60, "01:00-01:15 UTC", None).await;
    assert!(failure(&outcome).contains("given 10m, and 7m was left"), "{outcome:?}");
}

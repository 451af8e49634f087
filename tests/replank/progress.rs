//! What a terminal shows of a run.

use std::process::{Command, Stdio};
use std::time::Duration;

use replank::Overview;
use replank::engine::{Event, EventKind, RunState};
use replank::rehearsal::rehearse;
use replank::rehearsal::twin::samples;

use crate::left_out::program;
use crate::workdir::{Ran, Workdir, until};

fn upgrade(sample: &str) -> Vec<Event> {
    let pipeline = if sample == samples::KUBEADM { "kubeadm-upgrade" } else { "upgrade" };
    let sample = samples::get(sample).unwrap();
    let scenario = replank::rehearsal::Play::load(
        pipeline,
        Default::default(),
        &sample,
        replank::App::new().registry(),
    )
    .unwrap();
    let (keep, kept) = std::sync::mpsc::channel();
    let result = rehearse(&sample, &scenario, &[], move |event| keep.send(event.clone()).unwrap());
    assert_eq!(result.unwrap().problem(), None);
    kept.try_iter().collect()
}

fn text(run: &RunState, event: &Event, columns: usize, rows: usize) -> String {
    console::strip_ansi_codes(&Overview::of(run).lines(event.time, columns, rows).join("\n"))
        .into_owned()
}

#[test]
fn the_estimate_is_near_and_every_screen_fits() {
    for (sample, end) in [("2x9", "21 of 21 machines done"), ("zones", "6 of 6 machines done")] {
        let (events, mut run, mut estimates) = (upgrade(sample), RunState::default(), 0);
        let last = events.last().unwrap();
        let whole = events[0].time.duration_until(last.time).unsigned_abs();
        for (position, event) in events.iter().enumerate() {
            run.apply(event);
            if let Some(estimate) = Overview::of(&run).time_left(event.time) {
                let truth = event.time.duration_until(last.time).unsigned_abs();
                assert!(
                    estimate.abs_diff(truth) < whole / 5,
                    "{sample}: {estimate:?}, not {truth:?}"
                );
                estimates += usize::from(estimate > Duration::from_secs(600));
            }
            let (columns, rows) = [(1, 1), (24, 4), (45, 7), (120, 30)][position % 4];
            let screen = text(&run, event, columns, rows);
            assert!(screen.lines().count() <= rows, "{screen}");
            assert!(screen.lines().all(|line| line.chars().count() <= columns), "{screen}");
        }
        assert!(estimates > 100 && text(&run, last, 80, 20).contains(end));
    }
}

#[test]
fn it_shows_every_pool_from_the_start_and_what_each_node_waits_for() {
    let mut run = RunState::default();
    let is_waiting = |event: &Event| {
        matches!(event.kind, EventKind::Waiting { .. })
            && event.path.as_str().contains("master-31415926-1]/in_place/")
    };
    let events = upgrade("three-masters");
    let event = events.iter().inspect(|event| run.apply(event)).find(|it| is_waiting(it)).unwrap();
    let screen = text(&run, event, 50, 20);
    let lines = Vec::from_iter(screen.lines());
    assert!(lines[0].contains(" so far · about "), "{screen}");
    let bars = [
        "master ██████▒▒▒▒▒▒▒▒······ 1/3, 1 under way",
        "web    ···················· 0/3",
        "web2   ···················· 0/2",
    ];
    assert_eq!(lines[1..4], bars, "{screen}");
    let wide = text(&run, event, 200, 20);
    assert!(wide.contains("k8s-master-31415926-1 ") && wide.contains(" waiting for "), "{wide}");
}

#[test]
fn a_terminal_gets_the_overview_at_its_width_and_no_colour_under_no_color() {
    let Some(script) = program("script", "progress at a terminal") else { return };
    let workflow = "
steps:
  each:
    uses: core/exec
    for_each: { items: [a-rather-long-name-for-an-item-of-a-loop] }
    with: { command: [sh, -c, 'until [ -e go ]; do sleep 0.05; done'] }
";
    for no_color in ["1", ""] {
        let workdir = Workdir::new().file("w.yaml", workflow);
        let mut command = Command::new(&script);
        command.args(["-qefc", "stty cols 40 rows 12; \"$REPLANK\" run w.yaml", "screen"]);
        command
            .current_dir(workdir.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("REPLANK", env!("CARGO_BIN_EXE_replank"))
            .env("HOME", workdir.path())
            .env("TERM", "xterm");
        command.envs((!no_color.is_empty()).then_some(("NO_COLOR", no_color)));
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        until(|| workdir.read("screen").contains("0/1, 1 under way"));
        let _workdir = workdir.file("go", "");
        let shown = Ran::of(child).expect(0, &["so far", "a-rather-long-name", "…"]).stdout;
        let is_style = |code: &str| {
            code.trim_start_matches(|it: char| it.is_ascii_digit() || it == ';').starts_with('m')
        };
        assert_eq!(shown.split("\u{1b}[").skip(1).any(is_style), no_color.is_empty(), "{shown:?}");
    }
}

#[test]
fn nodes_that_are_upgraded_in_place_count_as_machines() {
    let (events, mut run) = (upgrade(samples::KUBEADM), RunState::default());
    events.iter().for_each(|event| run.apply(event));
    let screen = text(&run, events.last().unwrap(), 80, 20);
    assert!(screen.contains("6 of 6 machines done") && screen.contains("workers"), "{screen}");
}

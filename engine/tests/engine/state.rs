use std::time::Duration;

use replank_engine::{Event, RunState, StepPath, StepStatus};
use serde_json::{Value, json};

fn state_of(events: &[(&str, &str, Value)]) -> RunState {
    let event = |(time, path, fields): &(&str, &str, Value)| {
        let mut event = fields.clone();
        (event["time"], event["path"]) = (json!(format!("2026-01-10T{time}:00Z")), json!(path));
        event["attempt"] = json!(1);
        serde_json::from_value::<Event>(event).unwrap()
    };
    RunState::of(&Vec::from_iter(events.iter().map(event)))
}

fn run_started() -> Value {
    json!({"event": "run_started", "run": 1, "pipeline": "w", "cluster": "", "operator": "me",
        "command": "", "resumed": false, "inputs": {}, "changes": []})
}

#[test]
fn the_clock_stands_still_between_processes_though_an_approval_comes() {
    let suspended = json!({"event": "run_finished", "status": "suspended", "outputs": {}, "failures": [], "owed": []});
    let run = state_of(&[
        ("01:00", "", run_started()),
        ("01:02", "", suspended.clone()),
        ("09:00", "ask", json!({"event": "approved", "by": "me"})),
        ("10:00", "", run_started()),
        ("10:01", "", suspended),
    ]);
    assert_eq!(run.elapsed, Duration::from_secs(180));
    assert_eq!(run.resumes, [Duration::from_secs(120)]);
}

#[test]
fn a_script_that_is_stopped_cuts_short_the_step_that_it_called() {
    let started = json!({"event": "step_started", "uses": "t/act", "effect": "changes"});
    let run = state_of(&[
        ("01:00", "", run_started()),
        ("01:00", "script", started.clone()),
        ("01:01", "script/call", started),
        ("01:03", "script", json!({"event": "step_stopped"})),
    ]);
    let call = run.latest(&StepPath::default().child("script").child("call")).unwrap();
    assert_eq!((call.status, call.length().as_secs()), (StepStatus::CutShort, 120));
    assert!(call.is_called && run.running().next().is_none());
}

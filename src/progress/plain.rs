//! One timestamped line for each event, for pipes and logs.

use replank_engine::{ErrorKind, Event, EventKind, Level, TimeSpan};

use super::{eprint, printable};

pub(super) fn show(event: &Event, took: TimeSpan) {
    if let Some(text) = describe(event, took) {
        let place = if event.path.is_root() { String::new() } else { format!("{}: ", event.path) };
        let text = printable(&format!("{place}{text}")).replace('\n', " | ");
        eprint(format!("{} {text}", event.time.strftime("%Y-%m-%dT%H:%M:%SZ")));
    }
}

pub(crate) fn describe(event: &Event, took: TimeSpan) -> Option<String> {
    Some(match &event.kind {
        EventKind::RunStarted { run, pipeline, resumed, changes, .. } => {
            let changes: String = changes.iter().map(|change| format!("; {change}")).collect();
            format!(
                "{} run {run} of {pipeline}{changes}",
                if *resumed { "resuming" } else { "starting" }
            )
        }
        EventKind::RunAbandoned { run } => format!("gave up run {run}"),
        EventKind::StepStarted { uses: Some(uses), effect: Some(_) } if event.attempt > 1 => {
            format!("started {uses}, attempt {}", event.attempt)
        }
        EventKind::StepStarted { uses: Some(uses), effect: Some(_) } => format!("started {uses}"),
        EventKind::StepSucceeded { .. } => format!("done in {took}"),
        EventKind::StepSkipped => "skipped, since its `if` is false".to_owned(),
        EventKind::StepStopped => "stopped".to_owned(),
        EventKind::StepFailed { error, retry_in: Some(delay), .. } => {
            format!("failed: {error}; trying again in {delay}")
        }
        EventKind::StepFailed { error, origin, .. } if *origin == event.path => {
            format!(
                "{}: {error}",
                if error.kind == ErrorKind::Suspended { "suspended" } else { "failed" }
            )
        }
        EventKind::Approved { by } => format!("approved by {by}"),
        EventKind::Waiting { what } => format!("waiting for {what}"),
        EventKind::Log { level: Level::Warning, message } => format!("warning: {message}"),
        EventKind::Log { message, .. } => message.clone(),
        _ => return None,
    })
}

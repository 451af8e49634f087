//! A fleet's run, for people: its log, its live view, and its table.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};
use jiff::Timestamp;
use replank_engine::{Event, EventKind, Level, RunState, Value};
use replank_fleet::{ClusterStanding, QUEUED, RUNNING, Standing, State};

use super::log::{Line, LineKind};
use super::{between, describe, error_text, printable};

/// The line about an event of the fleet's own, under the name of its cluster or stage.
pub(super) fn line(run: &RunState, event: &Event) -> Option<Line> {
    let item = event.path.enclosing_item().and_then(|path| Some(run.item(&path)?.key.clone()));
    let uses = run.latest(&event.path).and_then(|it| it.uses.as_deref());
    let (kind, text) = match &event.kind {
        EventKind::Waiting { what } if what == QUEUED || uses == Some("fleet/check") => {
            return None;
        }
        EventKind::Waiting { what } if what == RUNNING => {
            (LineKind::UnderWay, "started".to_owned())
        }
        EventKind::Waiting { what } if progress_in(what).is_some() => {
            (LineKind::UnderWay, progress_in(what)?.to_owned())
        }
        EventKind::StepStarted { .. } if event.path.as_str() == "check" => {
            (LineKind::Note, "checking every cluster".to_owned())
        }
        EventKind::StepStarted { .. } | EventKind::StepSkipped => return None,
        EventKind::StepSucceeded { outputs } if uses == Some("fleet/run") => {
            let state = outputs.get("state").map(Value::to_string).unwrap_or_default();
            let message = outputs.get("message").filter(|it| **it != Value::Null);
            let kind = match state.as_str() {
                "not_started" => return None,
                "succeeded" => LineKind::Done,
                "failed" => LineKind::Failed,
                _ => LineKind::Suspended,
            };
            (kind, format!("{state}{}", message.map(|it| format!(": {it}")).unwrap_or_default()))
        }
        EventKind::Log { level: Level::Warning, .. } => (LineKind::Warning, describe(event)?),
        EventKind::StepFailed { .. } | EventKind::StepStopped => return None,
        _ => (LineKind::Note, describe(event)?),
    };
    Some(Line { time: event.time, kind, subject: item.unwrap_or_default(), text })
}

/// What a runner says of a run that is at work.
fn progress_in(awaited: &str) -> Option<&str> {
    awaited.strip_prefix(RUNNING)?.strip_prefix(" (")?.strip_suffix(')')
}

/// Each stage, with the clusters that need a look first.
pub(super) fn overview(run: &RunState, now: Timestamp, columns: usize, rows: usize) -> Vec<String> {
    let Some(Standing { stages, mut clusters, waits, .. }) = Standing::of(run) else {
        return Vec::new();
    };
    let head = format!("{} so far · {}", between(run.began, now).rounded(), tally(clusters.iter()));
    let mut lines = vec![style(head).for_stderr().bold().to_string()];
    for stage in &stages {
        let own = clusters.iter().filter(|it| it.stage == stage.name);
        let wait = waits.iter().find(|(name, _)| *name == stage.name);
        let wait = wait.map(|(_, what)| format!("; waiting for {what}")).unwrap_or_default();
        lines.push(one_line(&format!("{}: {}{wait}", stage.name, tally(own))));
    }
    clusters.retain(|it| !matches!(it.state, State::Succeeded | State::NotStarted));
    clusters.sort_by_key(|it| it.state);
    lines.extend(table(clusters.iter().map(row)).into_iter().map(|it| format!("  {it}")));
    if lines.len() > rows {
        let hidden = lines.split_off(rows.saturating_sub(1)).len();
        lines.push(format!("  and {hidden} more"));
    }
    lines.iter().map(|line| truncate_str(line, columns, "…").into_owned()).collect()
}

/// As in `2 running, 5 succeeded`.
pub(crate) fn tally<'a>(clusters: impl Iterator<Item = &'a ClusterStanding>) -> String {
    let mut states = Vec::from_iter(clusters.map(|it| it.state));
    states.sort();
    let counts = states.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0]));
    Vec::from_iter(counts).join(", ")
}

fn row(cluster: &ClusterStanding) -> Vec<String> {
    vec![cluster.name.clone(), cluster.stage.clone(), cluster.state.to_string(), detail(cluster)]
}

/// The first line of its message, and what was skipped.
pub(crate) fn detail(ClusterStanding { message, skipped, .. }: &ClusterStanding) -> String {
    let skipped = (!skipped.is_empty()).then(|| format!("skipped {}", skipped.join(", ")));
    let first =
        message.as_ref().and_then(|it| it.lines().next()).map(|it| it.trim_end_matches(':'));
    let first = first.map(|it| it.strip_prefix("waiting for ").and_then(progress_in).unwrap_or(it));
    Vec::from_iter(first.into_iter().chain(skipped.as_deref())).join("; ")
}

pub(crate) fn standing_table(standing: &Standing) -> Vec<String> {
    let head = ["CLUSTER", "STAGE", "STATE", ""].map(str::to_owned).to_vec();
    table([head].into_iter().chain(standing.clusters.iter().map(row)))
}

/// Each cluster's failure or blocker, in full.
pub(crate) fn cluster_errors(standing: &Standing) -> Vec<String> {
    let stopped =
        standing.clusters.iter().filter(|it| matches!(it.state, State::Failed | State::Blocked));
    let error = |ClusterStanding { name, message, help, .. }: &ClusterStanding| {
        error_text(
            &format!("{name}: {}", message.as_deref().unwrap_or("it failed")),
            help.as_deref(),
        )
    };
    stopped.map(error).collect()
}

/// In columns, of which the last is as wide as it likes.
pub(crate) fn table(rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.iter().map(|it| one_line(it)))));
    let width = |at: usize| {
        rows.iter().filter_map(|row| row.get(at)).map(|it| measure_text_width(it)).max()
    };
    let widths = Vec::from_iter((0..).map_while(width));
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).map(|(it, width)| pad_str(it, *width, Alignment::Left, None));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

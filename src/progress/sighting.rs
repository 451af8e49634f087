//! A run as its cluster shows it, for people.

use std::time::Duration;

use jiff::Timestamp;
use replank_kubernetes::steering::{Activity, Liveness, Progress, RunRecord, Sighting};

use super::{between, rounded, skipped_text};

/// As in `run 3 of upgrade to 1.34.3`.
pub(crate) fn run_title(RunRecord { id, pipeline, version, .. }: &RunRecord) -> String {
    let version = version.as_ref().map(|it| format!(" to {it}")).unwrap_or_default();
    format!("run {id} of {pipeline}{version}")
}

pub(crate) fn sighting_lines(sighting: &Sighting, now: Timestamp) -> Vec<String> {
    let status = sighting.status();
    let Some(run) = &sighting.record else {
        return vec![format!("{}: {status}", sighting.holder)];
    };
    let mut lines = vec![
        format!("{}, by {}: {status}", run_title(run), run.operator),
        format!("  began at {:.0}, and was last heard of {} ago", run.began, ago(run.updated, now)),
    ];
    let mut progress = run.progress.clone();
    if sighting.liveness != Liveness::Running {
        progress.steps.clear();
    }
    lines.extend(progress_lines(&progress, now));
    let silence = matches!(sighting.liveness, Liveness::Silent(_)).then(|| {
        "it has stopped renewing the lock, so its process has probably died; the same command resumes it"
            .to_owned()
    });
    let pause = run.paused_by.as_ref().filter(|_| run.ending.is_none());
    let questions = run.questions.iter().map(|it| {
        format!("{} waits for `replank approve`: {}", it.path, it.message.replace('\n', "\n    "))
    });
    let notes = (run.ending.iter().filter_map(|it| it.reason.clone()))
        .filter(|_| {
            run.questions.is_empty() && sighting.requests.iter().all(|it| !it.contains("approved"))
        })
        .chain(silence)
        .chain(pause.map(|by| format!("it is pausing, as {by} has asked")))
        .chain(questions)
        .chain(run.skipped.iter().map(skipped_text))
        .chain(sighting.requests.clone());
    lines.extend(notes.map(|note| format!("  {note}")));
    lines
}

pub(crate) fn progress_lines(progress: &Progress, now: Timestamp) -> Vec<String> {
    let pools = progress.pools.iter().map(|it| format!("{} {}/{}", it.name, it.done, it.all));
    let pools = Vec::from_iter(pools).join(", ");
    let step = |Activity { step, since, doing }: &Activity| {
        format!("  {step}: {doing} ({} so far)", ago(*since, now))
    };
    let head = how_far(progress).map(|far| format!("  {far}: {pools}"));
    head.into_iter().chain(progress.steps.iter().map(step)).collect()
}

/// As in `4 of 9 done, about 40m left`.
pub(crate) fn how_far(Progress { pools, seconds_left, .. }: &Progress) -> Option<String> {
    let (done, all) = pools.iter().fold((0, 0), |(done, all), it| (done + it.done, all + it.all));
    let left = seconds_left.map(|it| Duration::from_mins(it.div_ceil(60).max(1)));
    let left = left.map(|it| format!(", about {} left", rounded(it))).unwrap_or_default();
    (all > 0).then(|| format!("{done} of {all} done{left}"))
}

fn ago(then: Timestamp, now: Timestamp) -> String {
    rounded(Duration::from_secs(between(then.min(now), now).0.as_secs()))
}

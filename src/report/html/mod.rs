//! The page. It has no script, and maud escapes every text that goes into it.

mod axis;
mod failures;
mod findings;
mod graph;
mod readings;
mod timeline;
mod workloads;

use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use replank_engine::{Event, EventKind, RunState, StepStatus};
use replank_rehearsal::outages::Outage;

use super::conclusion::Conclusion;
use super::{Availability, Report, Subject};
use crate::progress::{describe, outputs_text, rounded};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn page(
    report: &Report<'_>,
    run: &RunState,
    availability: &Availability,
    conclusion: &Conclusion,
) -> Markup {
    let cluster = run.cluster.rsplit('/').next().filter(|name| !name.is_empty());
    let title = match cluster {
        Some(cluster) => format!("{} on {cluster}", run.pipeline),
        None => run.pipeline.clone(),
    };
    let outputs = run.outcome.as_ref().map(|it| outputs_text(&it.outputs)).unwrap_or_default();
    let notes = match &report.subject {
        Subject::Rehearsal(rehearsed) => &*rehearsed.notes,
        Subject::Run { .. } => &[],
    };
    let outages = html! {
        p .outages.amiss[conclusion.outages.iter().any(Outage::is_surprise)] {
            @if conclusion.outages.is_empty() { b { "Outages" } } @else { a href="#outages" { b { "Outages" } } }
            ": " (conclusion.outage_summary) "."
        }
    };
    let body = html! {
        (opening(&title, run, conclusion, &report.subject, outages))
        (timeline::section(run, report.outline.as_deref().unwrap_or_default()))
        (workloads::section(run, availability, &conclusion.outages, matches!(report.subject, Subject::Rehearsal(_))))
        (findings::section(run))
        (failures::section(run, report.events))
        (list("What operators asked for", &requests(report.events)))
        @for (heading, lines) in notes { (list(heading, lines)) }
        (graph::section(report.outline.as_deref(), run))
        (list("Outputs", &outputs))
    };
    document(&title, conclusion, body)
}

pub(super) fn document(title: &str, conclusion: &Conclusion, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) ": " (conclusion.headline.to_lowercase()) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (body)
                footer { "replank " (env!("CARGO_PKG_VERSION")) ". Times of day are in UTC." }
            }
        }
        "\n"
    }
}

pub(super) fn requests(events: &[Event]) -> Vec<String> {
    let line = |event: &Event| {
        let step = match event.kind {
            EventKind::Approved { .. } => format!("{} was ", event.path),
            EventKind::PauseRequested { .. } | EventKind::SkipRequested(_) => String::new(),
            _ => return None,
        };
        Some(format!("{}: {step}{}", event.time.strftime("%Y-%m-%d %H:%M"), describe(event)?))
    };
    events.iter().filter_map(line).collect()
}

/// `summary` is the first thing to know after the verdict.
pub(super) fn opening(
    title: &str,
    run: &RunState,
    conclusion: &Conclusion,
    subject: &Subject,
    summary: Markup,
) -> Markup {
    html! {
        header #verdict .(class_of(conclusion.status)) {
            h1 { (conclusion.headline) }
            p .quiet {
                b { (title) } " · "
                @if let Subject::Rehearsal(_) = subject {
                    (rounded(run.elapsed)) " of simulated time"
                } @else {
                    "run " (run.id) " by " (run.operator) " · began "
                    (run.began.strftime("%Y-%m-%d %H:%M").to_string())
                    " · ran for " (rounded(run.elapsed))
                }
                @match run.resumes.len() {
                    0 => {}
                    1 => " · resumed once",
                    times => { " · resumed " (times) " times" }
                }
            }
            (summary)
            @for doubt in &conclusion.not_judged { p { (prose(doubt)) } }
            @for problem in &conclusion.problems { pre .problem { (problem) } }
            h2 { "What to do next" }
            ol .single[conclusion.advice.len() == 1] { @for step in &conclusion.advice { li { (prose(step)) } } }
            @if let Some(command) = &conclusion.command { pre { (command) } }
        }
    }
}

pub(super) fn list(heading: &str, lines: &[String]) -> Markup {
    html! {
        @if !lines.is_empty() {
            section { h2 { (heading) } ul { @for line in lines { li { (line) } } } }
        }
    }
}

/// Its colour in `style.css`.
pub(super) fn class_of(status: StepStatus) -> String {
    if status == StepStatus::CutShort { StepStatus::Stopped } else { status }.to_string()
}

/// Messages quote names and commands in backticks.
fn prose(text: &str) -> Markup {
    html! {
        @for (position, part) in text.split('`').enumerate() {
            @if position % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// How far through the run, from 0 to 100.
fn percent(time: Duration, run: &RunState) -> f64 {
    if run.elapsed.is_zero() { 0.0 } else { 100.0 * time.div_duration_f64(run.elapsed) }
}

/// The style that places a bar on a track.
pub(super) fn between(start: Duration, end: Duration, run: &RunState) -> String {
    let (left, width) = (percent(start, run), percent(end.saturating_sub(start), run));
    format!("left:{left:.2}%;width:{width:.2}%")
}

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

use super::history::History;
use super::verdict::Verdict;
use super::{Report, Subject};
use crate::progress::{outputs_text, rounded};
use crate::rehearsal::outages::Outage;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn page(report: &Report<'_>, history: &History<'_>, verdict: &Verdict) -> Markup {
    let cluster = history.cluster.rsplit('/').next().filter(|name| !name.is_empty());
    let title = match cluster {
        Some(cluster) => format!("{} on {cluster}", history.pipeline),
        None => history.pipeline.to_owned(),
    };
    let outputs = history.outcome.map(|it| outputs_text(&it.outputs)).unwrap_or_default();
    let notes = match &report.subject {
        Subject::Rehearsal(rehearsed) => &*rehearsed.notes,
        Subject::Run { .. } => &[],
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) ": " (verdict.headline.to_lowercase()) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (opening(&title, history, verdict, &report.subject))
                (timeline::section(history))
                (workloads::section(history, &verdict.outages, matches!(report.subject, Subject::Rehearsal(_))))
                (findings::section(history))
                (failures::section(history))
                @for (heading, lines) in notes { (list(heading, lines)) }
                (graph::section(report.outline.as_deref(), history))
                (list("Outputs", &outputs))
                footer { "replank " (env!("CARGO_PKG_VERSION")) ". Times of day are in UTC." }
            }
        }
        "\n"
    }
}

fn opening(title: &str, history: &History<'_>, verdict: &Verdict, subject: &Subject) -> Markup {
    html! {
        header #verdict .(verdict.state.name()) {
            h1 { (verdict.headline) }
            p .quiet {
                b { (title) } " · "
                @if let Subject::Rehearsal(_) = subject {
                    (rounded(history.length)) " of simulated time"
                } @else {
                    "run " (history.run) " by " (history.operator) " · began "
                    (history.began.strftime("%Y-%m-%d %H:%M").to_string())
                    " · ran for " (rounded(history.length))
                }
                @match history.resumes.len() {
                    0 => {}
                    1 => " · resumed once",
                    times => { " · resumed " (times) " times" }
                }
            }
            p .outages.amiss[verdict.outages.iter().any(Outage::is_surprise)] {
                @if verdict.outages.is_empty() { b { "Outages" } } @else { a href="#outages" { b { "Outages" } } }
                ": " (verdict.outage_summary) "."
            }
            @for problem in &verdict.problems { pre .problem { (problem) } }
            h2 { "What to do next" }
            ol .single[verdict.advice.len() == 1] { @for step in &verdict.advice { li { (prose(step)) } } }
            @if let Some(command) = &verdict.command { pre { (command) } }
        }
    }
}

fn list(heading: &str, lines: &[String]) -> Markup {
    html! {
        @if !lines.is_empty() {
            section { h2 { (heading) } ul { @for line in lines { li { (line) } } } }
        }
    }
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
fn percent(time: Duration, history: &History<'_>) -> f64 {
    if history.length.is_zero() { 0.0 } else { 100.0 * time.div_duration_f64(history.length) }
}

/// The style that places a bar on a track.
fn between(start: Duration, end: Duration, history: &History<'_>) -> String {
    let (left, width) = (percent(start, history), percent(end.saturating_sub(start), history));
    format!("left:{left:.2}%;width:{width:.2}%")
}

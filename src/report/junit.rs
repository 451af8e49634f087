//! JUnit XML: a suite for each of the pipeline's own steps, and a case for each step or item within.

use std::time::Duration;

use maud::{Markup, PreEscaped, html};

use super::history::{History, Span, State};
use super::verdict::Verdict;
use crate::rehearsal::outages;

struct Case {
    name: String,
    time: Duration,
    fate: Fate,
    output: Option<String>,
}

enum Fate {
    Passed,
    Skipped(&'static str),
    Failed { message: String, details: String },
}

pub(super) fn document(history: &History<'_>, verdict: &Verdict) -> Markup {
    let mut suites: Vec<(String, Vec<Case>)> = Vec::new();
    for span in history.spans.iter().filter(|span| is_case(history, span)) {
        let path = span.path.without_keys();
        let suite = path.split(['/', ':']).next().unwrap_or_default();
        let suite = format!("{}.{suite}", history.pipeline);
        match suites.iter_mut().find(|(name, _)| *name == suite) {
            Some((_, cases)) => cases.push(case(history, span)),
            None => suites.push((suite, vec![case(history, span)])),
        }
    }
    // A run can end badly with no step to blame, and CI must not take that for a pass.
    let details = [&*verdict.problems, &*verdict.advice].concat().join("\n");
    let fate = match verdict.state {
        State::Done => Fate::Passed,
        _ => Fate::Failed { message: verdict.headline.clone(), details },
    };
    let output = Some(outages::lines(&verdict.outage_summary, &verdict.outages).join("\n"));
    let whole = Case { name: "the whole run".to_owned(), time: Duration::ZERO, fate, output };
    suites.push((history.pipeline.to_owned(), vec![whole]));

    let [tests, failures, skipped] = counts(suites.iter().flat_map(|(_, cases)| cases));
    html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name=(history.pipeline) tests=(tests) failures=(failures) errors="0"
            skipped=(skipped) time=(seconds(history.length)) {
            "\n"
            @for (name, cases) in &suites { (suite(history, name, cases)) "\n" }
        }
        "\n"
    }
}

/// An item is one case, whatever it holds. A block is one only if none of its steps tells its fate.
fn is_case(history: &History<'_>, span: &Span<'_>) -> bool {
    let depth = span.path.ancestors().filter(|it| history.items.contains_key(it)).count();
    let is_item = history.items.contains_key(span.path);
    let speaks_for_itself = span.acts || span.is_origin || span.state == State::Skipped;
    history.stands(span) && if is_item { depth == 1 } else { depth == 0 && speaks_for_itself }
}

fn case(history: &History<'_>, span: &Span<'_>) -> Case {
    let fate = match (span.state, span.error) {
        (State::Failed, Some(error)) => {
            let help = error.help.iter().map(|help| format!("help: {help}"));
            let details = Vec::from_iter(history.log(span).into_iter().chain(help)).join("\n");
            Fate::Failed { message: error.to_string(), details }
        }
        (State::Done, _) => Fate::Passed,
        (State::Skipped, _) => Fate::Skipped("its `if` is false"),
        _ => Fate::Skipped("it did not finish"),
    };
    Case { name: span.path.to_string(), time: span.length(), fate, output: None }
}

fn suite(history: &History<'_>, name: &str, cases: &[Case]) -> Markup {
    let [tests, failures, skipped] = counts(cases.iter());
    html! {
        testsuite name=(name) tests=(tests) failures=(failures) errors="0" skipped=(skipped)
            time=(seconds(cases.iter().map(|case| case.time).sum()))
            timestamp=(history.began.strftime("%Y-%m-%dT%H:%M:%S").to_string()) {
            @for case in cases {
                "\n  "
                testcase classname=(name) name=(case.name) time=(seconds(case.time)) {
                    @match &case.fate {
                        Fate::Passed => {}
                        Fate::Skipped(why) => { skipped message=(why) {} }
                        Fate::Failed { message, details } => { failure message=(message) { (details) } }
                    }
                    @if let Some(output) = &case.output { system-out { (output) } }
                }
            }
            "\n"
        }
    }
}

/// All, those that failed, and those that were skipped.
fn counts<'a>(cases: impl Iterator<Item = &'a Case>) -> [usize; 3] {
    cases.fold([0; 3], |[all, failed, skipped], case| match case.fate {
        Fate::Passed => [all + 1, failed, skipped],
        Fate::Failed { .. } => [all + 1, failed + 1, skipped],
        Fate::Skipped(_) => [all + 1, failed, skipped + 1],
    })
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

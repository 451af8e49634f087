//! JUnit XML: a suite for each of the pipeline's own steps, and a case for each step or item within.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use replank_engine::{Attempt, Event, RunState, StepStatus};

use super::conclusion::Conclusion;
use super::excerpt::excerpt;
use crate::rehearsal::outages;

pub(super) fn document(run: &RunState, events: &[Event], conclusion: &Conclusion) -> String {
    let mut suites: Vec<TestSuite> = Vec::new();
    let mut add = |name: &str, mut case: TestCase| {
        let at = suites.iter().position(|it| it.name.as_str() == name).unwrap_or(suites.len());
        if at == suites.len() {
            suites.push(suite(name, run));
        }
        case.set_classname(name);
        let time = suites[at].time.unwrap_or_default() + case.time.unwrap_or_default();
        suites[at].set_time(time).add_test_case(case);
    };
    for step in run.attempts().iter().filter(|step| is_case(run, step)) {
        let place = step.path.without_keys();
        let own_step = place.split(['/', ':']).next().unwrap_or_default();
        add(&format!("{}.{own_step}", run.pipeline), case(step, events));
    }
    if !conclusion.not_judged.is_empty() {
        let status = skipped(&conclusion.not_judged.join(" "));
        add(&run.pipeline, TestCase::new("effects that were not judged", status));
    }
    add(&run.pipeline, whole_run(conclusion));

    let mut report = Report::new(&run.pipeline);
    report.set_time(run.elapsed).add_test_suites(suites);
    // Only the writer can fail, and this one is in memory.
    report.to_string().unwrap_or_default()
}

fn suite(name: &str, run: &RunState) -> TestSuite {
    let mut suite = TestSuite::new(name);
    // The library's date is chrono's, which reads what jiff writes.
    suite.timestamp = run.began.to_string().parse().ok();
    suite
}

/// An item is one case, whatever it holds. A block is one only if none of its steps tells how it ended.
fn is_case(run: &RunState, step: &Attempt) -> bool {
    let depth = step.path.ancestors().filter(|it| run.item(it).is_some()).count();
    let is_item = run.item(&step.path).is_some();
    let speaks_for_itself = step.acts() || step.is_origin || step.status == StepStatus::Skipped;
    run.is_latest(step) && if is_item { depth == 1 } else { depth == 0 && speaks_for_itself }
}

fn case(step: &Attempt, events: &[Event]) -> TestCase {
    let status = match (step.status, &step.error) {
        (StepStatus::Failed, Some(error)) => {
            let help = error.help.iter().map(|help| format!("help: {help}"));
            failure(
                &error.to_string(),
                &Vec::from_iter(excerpt(events, step).into_iter().chain(help)),
            )
        }
        (StepStatus::Done, _) => TestCaseStatus::success(),
        (StepStatus::Skipped, _) if step.path.enclosing_loop().is_some() => {
            skipped("it was left out")
        }
        (StepStatus::Skipped, _) => skipped("its `if` is false"),
        _ => skipped("it did not finish"),
    };
    let mut case = TestCase::new(step.path.as_str(), status);
    case.set_time(step.length());
    case
}

/// A run can end badly with no step to blame, and CI must not take that for a pass.
pub(super) fn whole_run(conclusion: &Conclusion) -> TestCase {
    let Conclusion { headline, problems, advice, outages, outage_summary, .. } = conclusion;
    let status = match conclusion.status {
        StepStatus::Done => TestCaseStatus::success(),
        _ => failure(headline, &[&**problems, advice].concat()),
    };
    let mut case = TestCase::new("the whole run", status);
    case.set_time(Duration::ZERO)
        .set_system_out(outages::lines(outage_summary, outages).join("\n"));
    case
}

pub(super) fn failure(message: &str, details: &[String]) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_message(message).set_description(details.join("\n"));
    status
}

pub(super) fn skipped(reason: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(reason);
    status
}

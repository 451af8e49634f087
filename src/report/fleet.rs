//! A fleet's run as one file: where each cluster stands, and each one's own report inside it.

use std::collections::BTreeMap;

use maud::{Markup, html};
use quick_junit::{Report, TestCase, TestCaseStatus, TestSuite};
use replank_engine::{Event, RunState, StepStatus};
use replank_fleet::{ClusterStanding, Standing, State};

use super::conclusion::Conclusion;
use super::html::{between, class_of, document, list, opening, requests};
use super::junit::{failure, skipped, whole_run};
use super::{Availability, Format, Subject, without_controls};
use crate::progress::{rounded, tally};

pub(crate) struct FleetReport<'a> {
    /// Those of the fleet's own run.
    pub events: &'a [Event],
    pub subject: Subject,
    /// By cluster, the page of its run.
    pub pages: &'a BTreeMap<String, String>,
}

impl FleetReport<'_> {
    pub fn render(&self, format: Format) -> String {
        let mut run = RunState::of(self.events);
        if !self.subject.is_running() {
            run.cut_short();
        }
        let standing = Standing::of(&run).unwrap_or_default();
        let conclusion = Conclusion::of(&run, &Availability::of(&[]), &self.subject);
        without_controls(&match format {
            Format::Html => self.page(&run, &standing, &conclusion).into_string(),
            Format::Junit => junit(&run, &standing, &conclusion),
        })
    }

    fn page(&self, run: &RunState, standing: &Standing, conclusion: &Conclusion) -> Markup {
        let title = format!("{} on a fleet", standing.work);
        let body = html! {
            (opening(&title, run, conclusion, &self.subject, html! { p { (tally(standing.clusters.iter())) "." } }))
            @for stage in &standing.stages {
                section {
                    h2 { "Stage " (stage.name) }
                    @for cluster in standing.clusters.iter().filter(|it| it.stage == stage.name) {
                        (self.cluster(cluster, run))
                    }
                    @for (_, what) in standing.waits.iter().filter(|(name, _)| *name == stage.name) {
                        p { "It waits for " (what) "." }
                    }
                }
            }
            (list("What operators asked for", &requests(self.events)))
        };
        document(&title, conclusion, body)
    }

    fn cluster(&self, cluster: &ClusterStanding, run: &RunState) -> Markup {
        let ClusterStanding { name, state, message, help, skipped, plan, time, .. } = cluster;
        html! {
            details .cluster.(class_of(status_of(*state))) open[message.is_some()] {
                summary {
                    b { (name) } " " span .state { (state) }
                    @if let Some(time) = time { " " small { (rounded(time.end - time.start)) } }
                    @if !skipped.is_empty() { " · skipped " (skipped.join(", ")) }
                    @if let Some(time) = time { span .span { i style=(between(time.start, time.end, run)) {} } }
                }
                @if let Some(message) = message { pre { (message) @if let Some(help) = help { "\n" (help) } } }
                @match self.pages.get(name) {
                    Some(page) => iframe title=(name) loading="lazy" sandbox srcdoc=(page) {},
                    None => @if !plan.is_empty() { pre { (plan.join("\n")) } },
                }
            }
        }
    }
}

fn status_of(state: State) -> StepStatus {
    match state {
        State::Failed | State::Blocked => StepStatus::Failed,
        State::Running => StepStatus::Running,
        State::Waiting => StepStatus::Suspended,
        State::Stopped | State::NotStarted => StepStatus::Stopped,
        State::Succeeded => StepStatus::Done,
    }
}

/// A suite for each stage, and a case for each cluster.
fn junit(run: &RunState, standing: &Standing, conclusion: &Conclusion) -> String {
    let case = |ClusterStanding { name, state, message, help, time, .. }: &ClusterStanding| {
        let status = match state {
            State::Succeeded => TestCaseStatus::success(),
            State::Failed | State::Blocked => {
                failure(message.as_deref().unwrap_or_default(), help.as_slice())
            }
            other => skipped(&format!("it is {other}")),
        };
        let mut case = TestCase::new(name, status);
        case.set_time(time.as_ref().map(|it| it.end - it.start).unwrap_or_default());
        case
    };
    let mut report = Report::new(&run.pipeline);
    for stage in &standing.stages {
        let mut suite = TestSuite::new(format!("{}.{}", run.pipeline, stage.name));
        suite
            .add_test_cases(standing.clusters.iter().filter(|it| it.stage == stage.name).map(case));
        report.add_test_suite(suite);
    }
    let mut whole = TestSuite::new(&run.pipeline);
    whole.add_test_case(whole_run(conclusion));
    // Only the writer can fail, and this one is in memory.
    report.set_time(run.elapsed).add_test_suite(whole).to_string().unwrap_or_default()
}

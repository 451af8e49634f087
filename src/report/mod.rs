//! A run as a file: a page for people, or JUnit XML for CI. Both are made from its events alone.

mod availability;
mod conclusion;
mod critical_path;
mod excerpt;
mod fleet;
mod html;
mod junit;
mod lanes;

use std::path::Path;

pub(crate) use availability::{Availability, Series};
use conclusion::Conclusion;
pub(crate) use fleet::FleetReport;
use replank_engine::{Event, Outline, RunState, Status};
use replank_rehearsal::Unjudged;
use replank_rehearsal::outages::Outage;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// One page that needs no network
    #[default]
    Html,
    /// A test case for each step, for CI
    Junit,
}

impl Format {
    pub fn of_file(file: &Path) -> Self {
        let is_xml = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("xml"));
        if is_xml { Self::Junit } else { Self::Html }
    }
}

/// What a report is made from.
pub(crate) struct Report<'a> {
    pub events: &'a [Event],
    /// None if the pipeline has a step that this program lacks.
    pub outline: Option<Vec<Outline>>,
    pub subject: Subject,
}

pub(crate) enum Subject {
    Run { is_running: bool },
    Rehearsal(Rehearsed),
}

/// What a rehearsal knows besides its events.
pub(crate) struct Rehearsed {
    pub status: Status,
    /// What went wrong that the run itself did not see.
    pub problems: Vec<String>,
    /// What was done whose effect the twin cannot tell.
    pub not_judged: Vec<Unjudged>,
    /// By the twin's own record, the worst first.
    pub outages: Vec<Outage>,
    /// Lists, each under its heading.
    pub notes: Vec<(&'static str, Vec<String>)>,
}

impl Report<'_> {
    pub fn render(&self, format: Format) -> String {
        let (mut run, availability) = (RunState::of(self.events), Availability::of(self.events));
        if !self.subject.is_running() {
            run.cut_short();
        }
        let conclusion = Conclusion::of(&run, &availability, &self.subject);
        let text = match format {
            Format::Html => html::page(self, &run, &availability, &conclusion).into_string(),
            Format::Junit => junit::document(&run, self.events, &conclusion),
        };
        without_controls(&text)
    }
}

/// XML has no way to write these, and the file may well be printed at a terminal.
pub(crate) fn without_controls(text: &str) -> String {
    let is_text = |letter: &char| {
        matches!(letter, '\n' | '\t')
            || !letter.is_control() && !matches!(letter, '\u{fffe}' | '\u{ffff}')
    };
    text.chars().filter(is_text).collect()
}

impl Subject {
    fn is_running(&self) -> bool {
        matches!(self, Self::Run { is_running: true })
    }
}

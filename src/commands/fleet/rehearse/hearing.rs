//! Shows a fleet's rehearsal as it goes, and keeps what its summary and its report need.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use replank_engine::{Event, EventKind, Pipeline, Status};

use crate::cli::{Global, Output};
use crate::commands::rehearse::summary;
use crate::progress::Screen;
use crate::rehearsal::{FleetListener, FleetScenario, RehearsalOutcome};
use crate::report::{Format, Report, Subject};

type Listener = Box<dyn FnMut(&Event) + Send>;

pub(super) struct Hearing {
    screen: Screen,
    pipelines: BTreeMap<String, Pipeline>,
    start: Timestamp,
    /// A hundred clusters' own logs would hide the fleet's.
    shows_clusters: bool,
    makes_pages: bool,
    heard: Mutex<Heard>,
}

/// What came of one cluster.
pub(super) struct ClusterResult {
    /// When it ended, its nights, its outages and its harm.
    pub cells: Vec<String>,
    pub json: serde_json::Value,
}

#[derive(Default)]
struct Heard {
    of_fleet: Vec<Event>,
    listeners: BTreeMap<String, Listener>,
    /// Those of the clusters that may yet get a new page.
    events: BTreeMap<String, Vec<Event>>,
    results: BTreeMap<String, ClusterResult>,
    pages: BTreeMap<String, String>,
}

impl Hearing {
    pub fn new(
        scenario: &FleetScenario,
        screen: &Screen,
        global: &Global,
        reports: &[PathBuf],
    ) -> Self {
        let pipelines = scenario
            .members
            .iter()
            .map(|(name, it)| (name.clone(), it.scenario.pipeline().clone()));
        Self {
            screen: screen.clone(),
            pipelines: pipelines.collect(),
            start: scenario.start,
            shows_clusters: global.verbose || global.output == Output::Json,
            makes_pages: reports.iter().any(|file| Format::of_file(file) == Format::Html),
            heard: Mutex::default(),
        }
    }

    /// The fleet's own events, and each cluster's result and page.
    pub fn finish(
        &self,
    ) -> (Vec<Event>, BTreeMap<String, ClusterResult>, BTreeMap<String, String>) {
        let Heard { of_fleet, results, pages, .. } = std::mem::take(&mut *self.heard());
        (of_fleet, results, pages)
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FleetListener for Hearing {
    fn event(&self, cluster: Option<&str>, event: &Event) {
        let mut heard = self.heard();
        let Some(name) = cluster else {
            heard.of_fleet.push(event.clone());
            return self.screen.listener()(event);
        };
        let new = || Box::new(self.screen.listener_of(name, &self.pipelines[name].outline())) as _;
        heard.listeners.entry(name.to_owned()).or_insert_with(new)(event);
        if matches!(event.kind, EventKind::RunFinished(_)) {
            heard.listeners.remove(name);
        }
    }

    fn follows_clusters(&self) -> bool {
        self.shows_clusters
    }

    fn ended(&self, name: &str, events: &[Event], result: &RehearsalOutcome) {
        let mut heard = self.heard();
        if self.makes_pages {
            heard.events.entry(name.to_owned()).or_default().extend_from_slice(events);
            let events = &heard.events[name];
            let (outline, rehearsed) =
                (self.pipelines[name].outline(), summary::for_report(result, self.start));
            let report =
                Report { events, outline: Some(outline), subject: Subject::Rehearsal(rehearsed) };
            let page = report.render(Format::Html);
            heard.pages.insert(name.to_owned(), page);
        }
        if result.outcome.status == Status::Succeeded {
            heard.events.remove(name);
        }
        let count = |count: usize| if count == 0 { "none".to_owned() } else { count.to_string() };
        let is_unjudged = result.harm.is_empty() && !result.not_judged.is_empty();
        let cells = vec![
            result.ended.strftime("%a %Y-%m-%d %H:%M UTC").to_string(),
            result.nights.map(|it| it.to_string()).unwrap_or_default(),
            count(result.outages.len()),
            if is_unjudged { "not judged".to_owned() } else { count(result.harm.len()) },
        ];
        heard
            .results
            .insert(name.to_owned(), ClusterResult { cells, json: summary::to_json(result) });
    }
}

//! Each workload's ready replicas over a run, from its readings.

use replank_kubernetes::workloads::WorkloadId;
use replank_kubernetes::workloads::readings::{Replicas, WorkloadReading};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::{Effect, Event, EventKind, Status, timed};
use replank_rehearsal::outages::{Announcements, Outage, lines, put_worst_first, tally};
use serde_json::json;

use crate::progress::rounded;

/// The first look and the last take a moment, which is not worth a word.
const WORTH_SAYING: Duration = Duration::from_secs(2);

/// Its times are those of the run's own clock.
#[derive(Default)]
pub(crate) struct Availability {
    pub workloads: BTreeMap<WorkloadId, Series>,
    /// The times of which something is known, in order.
    pub watched: Vec<Range<Duration>>,
    length: Duration,
    is_watching: bool,
    was_resumed: bool,
    has_cluster: bool,
    may_have_changed_something: bool,
    announcements: Announcements,
}

#[derive(Default)]
pub(crate) struct Series {
    /// Each count stands until the next. `None` is a time in which the workload wanted no pod.
    pub counts: Vec<(Duration, Option<u32>)>,
    /// Each with its end. Its length leaves out the time that was not watched.
    pub outages: Vec<(Outage, Duration)>,
}

impl Series {
    /// Takes the outage that is under way up to `time`, and gives it. The workloads have been watched since `since`.
    fn extend_outage(&mut self, time: Duration, since: Duration) -> Option<&mut Outage> {
        let (outage, end) = self.outages.last_mut().filter(|(outage, _)| outage.ongoing)?;
        (outage.at_least, *end) = (outage.start <= since, time);
        Some(outage)
    }
}

impl Availability {
    pub fn of(events: &[Event]) -> Self {
        let mut all = Self::default();
        for (time, event) in timed(events) {
            all.length = time;
            if let Some(span) = all.watched.last_mut().filter(|_| all.is_watching) {
                span.end = time;
            }
            all.read(event);
        }
        let since = all.watched_since();
        for series in all.workloads.values_mut() {
            series.extend_outage(all.length, since);
            for (outage, end) in &mut series.outages {
                let overlap = |span: &Range<Duration>| {
                    span.end.min(*end).saturating_sub(span.start.max(outage.start))
                };
                outage.length = all.watched.iter().map(overlap).sum();
            }
        }
        all
    }

    fn read(&mut self, event: &Event) {
        match &event.kind {
            EventKind::RunStarted { cluster, resumed, .. } => {
                (self.is_watching, self.has_cluster) = (false, !cluster.is_empty());
                self.was_resumed |= resumed;
            }
            EventKind::StepStarted { effect: Some(Effect::Changes), .. } => {
                self.may_have_changed_something = true;
            }
            EventKind::RunFinished(outcome) if outcome.status == Status::Refused => {
                self.may_have_changed_something = false;
            }
            _ => match WorkloadReading::of(event) {
                Some(WorkloadReading::Replicas(reading)) => self.count(reading, event.time),
                Some(other) => self.announcements.note(other, event.time),
                None => {}
            },
        }
    }

    fn count(&mut self, reading: Replicas, now: Timestamp) {
        let (counts, is_all) = match reading {
            Replicas::All(counts) => (counts, true),
            Replicas::Changed(counts) => (counts, false),
            Replicas::Unknown { ms_ago } => {
                if let Some(span) = self.watched.last_mut().filter(|_| self.is_watching) {
                    span.end =
                        span.end.saturating_sub(Duration::from_millis(ms_ago)).max(span.start);
                }
                self.is_watching = false;
                return;
            }
        };
        if !std::mem::replace(&mut self.is_watching, true) {
            self.watched.push(self.length..self.length);
        }
        if is_all {
            let listed = BTreeSet::from_iter(counts.iter().map(|count| &count.workload));
            let others = self.workloads.keys().filter(|it| !listed.contains(it));
            for workload in Vec::from_iter(others.cloned()) {
                self.set(workload, None, Duration::ZERO, now);
            }
        }
        for count in counts {
            self.set(count.workload, count.ready, Duration::from_millis(count.ms_ago), now);
        }
    }

    fn set(&mut self, workload: WorkloadId, ready: Option<u32>, ago: Duration, now: Timestamp) {
        let since = self.watched_since();
        let series = self.workloads.entry(workload.clone()).or_default();
        let (last_time, last) = series.counts.last().copied().unwrap_or_default();
        if ready == last {
            return;
        }
        let time = self.length.saturating_sub(ago).max(since).max(last_time);
        series.counts.push((time, ready));
        if let Some(outage) = series.extend_outage(time, since) {
            outage.ongoing = false;
        }
        // One that was not ready before has no outage.
        if ready == Some(0) && last.is_some() {
            let began = now.checked_sub(ago).unwrap_or(now);
            let outage = Outage {
                start: time,
                length: Duration::ZERO,
                at_least: false,
                ongoing: true,
                named: self.announcements.has_named(&workload, began),
                accepted: self.announcements.has_accepted_outage(&workload, began),
                by_drain: None,
                workload,
            };
            series.outages.push((outage, time));
        }
    }

    fn watched_since(&self) -> Duration {
        self.watched.last().map_or(Duration::ZERO, |span| span.start)
    }

    /// The worst first.
    pub fn outages(&self) -> Vec<Outage> {
        let all = self.workloads.values().flat_map(|series| &series.outages);
        let mut all = Vec::from_iter(all.map(|(outage, _)| outage.clone()));
        put_worst_first(&mut all);
        all
    }

    /// The times of which nothing is known.
    pub fn unwatched(&self) -> impl Iterator<Item = Range<Duration>> {
        let starts = [Duration::ZERO].into_iter().chain(self.watched.iter().map(|it| it.end));
        let ends = self.watched.iter().map(|it| it.start).chain([self.length]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|span| !span.is_empty())
    }

    fn unknown(&self) -> Duration {
        self.unwatched().map(|span| span.end - span.start).sum()
    }

    /// What follows `Outages:`.
    pub fn summary(&self) -> String {
        if self.watched.is_empty() {
            return "unknown, since this run did not watch the workloads".to_owned();
        }
        let (tally, unknown) = (tally(&self.outages()), self.unknown());
        let gaps = [
            (unknown >= WORTH_SAYING).then(|| format!("{} of the run", rounded(unknown))),
            self.was_resumed.then(|| "the time before it was resumed".to_owned()),
        ];
        let gaps = Vec::from_iter(gaps.into_iter().flatten()).join(", nor of ");
        match (gaps.is_empty(), self.workloads.values().all(|it| it.outages.is_empty())) {
            (true, _) => tally,
            (false, true) => format!("none seen. Nothing is known of {gaps}"),
            (false, false) => format!("{tally}. Nothing is known of {gaps}"),
        }
    }

    /// For a terminal. A run that has touched no cluster has nothing to say.
    pub fn lines(&self) -> Vec<String> {
        let outages = self.outages();
        let matters = !outages.is_empty() || self.has_cluster && self.may_have_changed_something;
        if matters { lines(&self.summary(), &outages) } else { Vec::new() }
    }

    /// Null if the run did not watch the workloads.
    pub fn to_json(&self) -> serde_json::Value {
        json!((!self.watched.is_empty()).then(|| {
            json!({"outages": self.outages(), "unknown_seconds": self.unknown().as_secs()})
        }))
    }
}

//! Each workload's ready replicas on the timeline's axis, the worst first.

use replank_kubernetes::workloads::WorkloadId;
use std::cmp::Reverse;
use std::time::Duration;

use maud::{Markup, html};
use replank_engine::RunState;

use super::{axis, between, percent};
use crate::progress::rounded;
use crate::rehearsal::Outage;
use crate::report::{Availability, Series};

const MOST_ROWS: usize = 40;
const MOST_OUTAGES: usize = 100;

/// `outages` are those that the conclusion counts. A rehearsal has them from the twin, and not from the readings.
pub(super) fn section(
    run: &RunState,
    availability: &Availability,
    outages: &[Outage],
    is_rehearsal: bool,
) -> Markup {
    let mut all = Vec::from_iter(&availability.workloads);
    all.sort_by_cached_key(|(_, series)| Reverse(badness(series)));
    let (drawn, rest) = all.split_at(all.len().min(MOST_ROWS));
    html! {
        @if !all.is_empty() || !outages.is_empty() {
            section #workloads style=(axis::grid(run)) {
                h2 { "Workloads" }
                @if !all.is_empty() {
                    p .legend {
                        span { i .running {} "ready replicas" }
                        span { i .suspended {} "outage, named in the plan or waived" }
                        span { i .failed {} "outage, not in the plan" }
                        span { i .silence {} "unknown" }
                    }
                    (axis::row(run))
                    @for (workload, series) in drawn { (row(workload, series, availability, run)) }
                }
                @if !rest.is_empty() {
                    p .quiet {
                        "These are the " (MOST_ROWS) " worst of " (all.len()) " workloads. Of the other " (rest.len()) ", "
                        (rest.iter().filter(|(_, series)| !series.outages.is_empty()).count()) " had an outage."
                    }
                }
                @if !outages.is_empty() {
                    h3 { @if is_rehearsal { "Outages, by the twin's own record" } @else { "Outages" } }
                    table #outages { @for outage in outages.iter().take(MOST_OUTAGES) { (entry(outage)) } }
                    @if outages.len() > MOST_OUTAGES {
                        p .quiet { "These are the " (MOST_OUTAGES) " worst of " (outages.len()) " outages." }
                    }
                }
            }
        }
    }
}

/// By outages that nobody expected, by the time without a ready pod, and then by the largest share that it lost.
fn badness(series: &Series) -> (bool, Option<Duration>, u64, usize) {
    let outages = || series.outages.iter().map(|(outage, _)| outage);
    let (mut most, mut lost) = (0, 0);
    for ready in series.counts.iter().map(|(_, ready)| ready.map(u64::from)) {
        // A successor that starts first is no measure of what the workload has.
        most = if most == 0 { ready.unwrap_or_default() } else { most };
        let missing = ready.map_or(0, |ready| most.saturating_sub(ready));
        lost = lost.max((missing * 1000).checked_div(most).unwrap_or_default());
    }
    let down = outages().map(|it| it.length).reduce(|sum, length| sum + length);
    (outages().any(Outage::is_surprise), down, lost, series.counts.len())
}

fn row(
    workload: &WorkloadId,
    series: &Series,
    availability: &Availability,
    run: &RunState,
) -> Markup {
    let numbers = || series.counts.iter().map(|(_, ready)| ready.unwrap_or_default());
    let (lowest, highest) = (numbers().min().unwrap_or(0), numbers().max().unwrap_or(0));
    html! {
        .row.reading.workload.amiss[series.outages.iter().any(|(it, _)| it.is_surprise())] {
            span title=(workload) { (workload.name) br; small { (workload.kind) " in " (workload.namespace) } }
            .track {
                @for span in availability.unwatched() {
                    i .silence style=(between(span.start, span.end, run)) title="unknown" {}
                }
                @for (outage, end) in &series.outages {
                    @for span in availability.watched.iter().filter(|it| it.start <= *end && outage.start <= it.end) {
                        i .outage.(tone(outage)) title=(outage)
                            style=(between(outage.start.max(span.start), span.end.min(*end), run)) {}
                    }
                }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img"
                    aria-label={ "from " (lowest) " to " (highest) " ready" } {
                    path d=(line(series, highest, availability, run)) {}
                }
            }
            small { @if lowest < highest { (lowest) " to " } (highest) }
        }
    }
}

/// From zero at the bottom, and broken where nothing is known.
fn line(series: &Series, highest: u32, availability: &Availability, run: &RunState) -> String {
    let height = |ready: Option<u32>| {
        88.0 - 74.0 * f64::from(ready.unwrap_or_default()) / f64::from(highest.max(1))
    };
    let mut line = String::new();
    for span in &availability.watched {
        let first = series.counts.partition_point(|(time, _)| *time <= span.start);
        let ready = series.counts[..first].last().and_then(|(_, ready)| *ready);
        line += &format!("M{:.2} {:.0}", percent(span.start, run), height(ready));
        for (time, ready) in series.counts[first..].iter().take_while(|it| it.0 <= span.end) {
            line += &format!("H{:.2}V{:.0}", percent(*time, run), height(*ready));
        }
        line += &format!("H{:.2}", percent(span.end, run));
    }
    line
}

fn entry(outage: &Outage) -> Markup {
    html! {
        tr {
            td { span .badge.(tone(outage)) { (outage.standing()) } }
            td {
                b { (outage.workload) } ": no ready pod for " (outage.how_long()) ", from " (rounded(outage.start))
                @if outage.ongoing { ", and still down when last seen" }
                @if outage.by_drain == Some(false) { ". No drain caused it." }
            }
        }
    }
}

fn tone(outage: &Outage) -> &'static str {
    if outage.is_surprise() { "failed" } else { "suspended" }
}

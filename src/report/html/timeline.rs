//! Every machine's steps against the time, with the critical path marked.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};

use super::{axis, between, percent, readings};
use crate::progress::rounded;
use crate::report::history::{History, Span, State};
use crate::report::lanes::{Group, Lane, extent, groups};

/// As many as `style.css` has.
const COLOURS: usize = 7;
/// Beyond this many rows, only the groups with a failure start unfolded.
const MOST_ROWS_OPEN: usize = 60;

struct Chart<'a> {
    history: &'a History<'a>,
    /// The steps that took most time, on the critical path and then in all, which have a colour each.
    coloured: Vec<&'a str>,
}

pub(super) fn section(history: &History<'_>) -> Markup {
    if history.length.is_zero() {
        return html! {};
    }
    let (groups, all) = (groups(history), time_by_step(history, |_| true));
    let critical = time_by_step(history, |span| span.is_critical);
    let mut coloured = Vec::new();
    for (step, _) in critical.iter().take(COLOURS / 2).chain(&all) {
        coloured.extend((coloured.len() < COLOURS && !coloured.contains(step)).then_some(*step));
    }
    let chart = Chart { history, coloured };
    let is_small = groups.iter().map(|group| group.lanes.len()).sum::<usize>() <= MOST_ROWS_OPEN;
    html! {
        section #timeline .dense[!is_small] style=(axis::grid(history)) {
            h2 { "Timeline" }
            p .legend {
                @for step in &chart.coloured { span { i .(chart.colour(step)) {} (step) } }
                @if all.len() > COLOURS { span { i .rest {} "other steps" } }
                span { i .failed {} "failed" }
                span { i .path {} "critical path" }
            }
            (axis::row(history))
            @for group in &groups {
                details open[is_small || group.lanes.iter().any(Lane::has_failed)] {
                    (chart.heading(group))
                    @for lane in &group.lanes { (chart.row(lane)) }
                }
            }
            (readings::rows(history))
            (critical_path(&chart, &critical))
        }
    }
}

/// The longest first.
fn time_by_step<'a>(
    history: &History<'a>,
    counts: fn(&Span<'_>) -> bool,
) -> Vec<(&'a str, Duration)> {
    let mut totals = BTreeMap::<_, Duration>::new();
    for span in history.spans.iter().filter(|it| it.acts && !it.length().is_zero() && counts(it)) {
        *totals.entry(span.uses.unwrap_or_default()).or_default() += span.length();
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, total)| Reverse(*total));
    totals
}

fn critical_path(chart: &Chart<'_>, steps: &[(&str, Duration)]) -> Markup {
    html! {
        h3 { "Where the critical path spent its time" }
        table #critical {
            @for &(step, time) in steps.iter().take(COLOURS) {
                tr {
                    td .legend { i .(chart.colour(step)) {} (step) }
                    td .number { (rounded(time)) }
                    td .number { (format!("{:.0}%", percent(time, chart.history))) }
                }
            }
        }
    }
}

impl Chart<'_> {
    fn colour(&self, step: &str) -> String {
        let position = self.coloured.iter().position(|it| *it == step);
        position.map_or("rest".to_owned(), |position| format!("c{position}"))
    }

    fn between(&self, (start, end): (Duration, Duration)) -> String {
        between(start, end, self.history)
    }

    fn heading(&self, group: &Group<'_>) -> Markup {
        let spans = || group.lanes.iter().flat_map(Lane::spans);
        let (start, end) = extent(spans());
        let machines = group.lanes.iter().filter(|lane| lane.is_machine).count();
        html! {
            summary .row {
                span title=(group.name) {
                    b { (group.name) }
                    @if machines > 0 { small { " " (machines) @if machines == 1 { " machine" } @else { " machines" } } }
                }
                .track {
                    i .whole style=(self.between((start, end))) {}
                    @for span in spans().filter(|span| span.state == State::Failed) {
                        i .failed style=(self.between((span.start, span.end))) {}
                    }
                    (self.marks(spans()))
                }
                small { (rounded(end - start)) }
            }
        }
    }

    fn row(&self, lane: &Lane<'_>) -> Markup {
        let (start, end) = extent(lane.spans());
        let height = 100.0 / lane.tracks.len() as f64;
        html! {
            .row.lane.amiss[lane.spans().any(|it| it.state == State::Failed && self.history.stands(it))] {
                span title=(lane.name) { (lane.name) }
                .track {
                    @for (number, track) in lane.tracks.iter().enumerate() {
                        @for span in track {
                            // The first track shows whole wherever no other covers it.
                            @let top = (number > 0).then(|| format!(";top:{:.0}%", 10.0 + height * number as f64));
                            (self.bar(span, &top.unwrap_or_default()))
                        }
                    }
                    (self.marks(lane.spans()))
                }
                small { (rounded(end - start)) }
            }
        }
    }

    fn bar(&self, span: &Span<'_>, top: &str) -> Markup {
        let uses = span.uses.unwrap_or_default();
        let class =
            if span.state == State::Failed { "failed".to_owned() } else { self.colour(uses) };
        let step = span.path.without_keys();
        let step = step.rsplit('/').next().unwrap_or_default();
        let (state, length, start) =
            (span.state.name(), rounded(span.length()), rounded(span.start));
        html! {
            i .(class) style={ (self.between((span.start, span.end))) (top) }
                title={ (step) " (" (uses) "): " (length) " from " (start) ", " (state) } {}
        }
    }

    /// The critical path, with steps that follow one another as one stroke.
    fn marks<'a>(&self, spans: impl Iterator<Item = &'a Span<'a>>) -> Markup {
        let critical = spans.filter(|span| span.is_critical);
        let mut strokes = Vec::from_iter(critical.map(|span| (span.start, span.end)));
        strokes.sort();
        strokes.dedup_by(|next, stroke| {
            let touches = percent(next.0.saturating_sub(stroke.1), self.history) < 0.1;
            stroke.1 = if touches { stroke.1.max(next.1) } else { stroke.1 };
            touches
        });
        html! { @for stroke in strokes { u style=(self.between(stroke)) {} } }
    }
}

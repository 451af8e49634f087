//! Every machine's steps against the time, with the critical path marked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use maud::{Markup, html};
use replank_engine::{Attempt, Outline, RunState, StepStatus};

use super::{axis, between, percent, readings};
use crate::progress::rounded;
use crate::report::critical_path::critical_path;
use crate::report::lanes::{Group, Lane, extent, groups};

/// As many as `style.css` has.
const COLOURS: usize = 7;
/// Beyond this many rows, only the groups with a failure start unfolded.
const MOST_ROWS_OPEN: usize = 60;

struct Chart<'a> {
    run: &'a RunState,
    /// The indices of the attempts on the critical path.
    on_path: BTreeSet<usize>,
    /// The steps that took most time, on the critical path and then in all, which have a colour each.
    coloured: Vec<&'a str>,
}

pub(super) fn section(run: &RunState, outline: &[Outline]) -> Markup {
    if run.elapsed.is_zero() {
        return html! {};
    }
    let (groups, all) = (groups(run), time_by_step(run, |_| true));
    let on_path = critical_path(run, outline);
    let critical = time_by_step(run, |step| on_path.contains(&step.index));
    let mut coloured = Vec::new();
    for (step, _) in critical.iter().take(COLOURS / 2).chain(&all) {
        coloured.extend((coloured.len() < COLOURS && !coloured.contains(step)).then_some(*step));
    }
    let chart = Chart { run, on_path, coloured };
    let is_small = groups.iter().map(|group| group.lanes.len()).sum::<usize>() <= MOST_ROWS_OPEN;
    html! {
        section #timeline .dense[!is_small] style=(axis::grid(run)) {
            h2 { "Timeline" }
            p .legend {
                @for step in &chart.coloured { span { i .(chart.colour(step)) {} (step) } }
                @if all.len() > COLOURS { span { i .rest {} "other steps" } }
                span { i .failed {} "failed" }
                span { i .path {} "critical path" }
            }
            (axis::row(run))
            @for group in &groups {
                details open[is_small || group.lanes.iter().any(Lane::has_failed)] {
                    (chart.heading(group))
                    @for lane in &group.lanes { (chart.row(lane)) }
                }
            }
            (readings::rows(run))
            (critical_steps(&chart, &critical))
        }
    }
}

/// The longest first.
fn time_by_step(run: &RunState, counts: impl Fn(&Attempt) -> bool) -> Vec<(&str, Duration)> {
    let mut totals = BTreeMap::<_, Duration>::new();
    for step in run.attempts().iter().filter(|it| it.acts() && !it.length().is_zero() && counts(it))
    {
        *totals.entry(step.uses.as_deref().unwrap_or_default()).or_default() += step.length();
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, total)| Reverse(*total));
    totals
}

fn critical_steps(chart: &Chart<'_>, steps: &[(&str, Duration)]) -> Markup {
    html! {
        h3 { "Where the critical path spent its time" }
        table #critical {
            @for &(step, time) in steps.iter().take(COLOURS) {
                tr {
                    td .legend { i .(chart.colour(step)) {} (step) }
                    td .number { (rounded(time)) }
                    td .number { (format!("{:.0}%", percent(time, chart.run))) }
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
        between(start, end, self.run)
    }

    fn heading(&self, group: &Group<'_>) -> Markup {
        let steps = || group.lanes.iter().flat_map(Lane::steps);
        let (start, end) = extent(steps());
        let machines = group.lanes.iter().filter(|lane| lane.is_machine).count();
        html! {
            summary .row {
                span title=(group.name) {
                    b { (group.name) }
                    @if machines > 0 { small { " " (machines) @if machines == 1 { " machine" } @else { " machines" } } }
                }
                .track {
                    i .whole style=(self.between((start, end))) {}
                    @for step in steps().filter(|step| step.status == StepStatus::Failed) {
                        i .failed style=(self.between((step.start, step.end))) {}
                    }
                    (self.marks(steps()))
                }
                small { (rounded(end - start)) }
            }
        }
    }

    fn row(&self, lane: &Lane<'_>) -> Markup {
        let (start, end) = extent(lane.steps());
        let height = 100.0 / lane.tracks.len() as f64;
        html! {
            .row.lane.amiss[lane.steps().any(|it| it.status == StepStatus::Failed && self.run.is_latest(it))] {
                span title=(lane.name) { (lane.name) }
                .track {
                    @for (number, track) in lane.tracks.iter().enumerate() {
                        @for step in track {
                            // The first track shows whole wherever no other covers it.
                            @let top = (number > 0).then(|| format!(";top:{:.0}%", 10.0 + height * number as f64));
                            (self.bar(step, &top.unwrap_or_default()))
                        }
                    }
                    (self.marks(lane.steps()))
                }
                small { (rounded(end - start)) }
            }
        }
    }

    fn bar(&self, step: &Attempt, top: &str) -> Markup {
        let uses = step.uses.as_deref().unwrap_or_default();
        let class =
            if step.status == StepStatus::Failed { "failed".to_owned() } else { self.colour(uses) };
        let place = step.path.without_keys();
        let id = place.rsplit('/').next().unwrap_or_default();
        let (status, length, start) = (step.status, rounded(step.length()), rounded(step.start));
        html! {
            i .(class) style={ (self.between((step.start, step.end))) (top) }
                title={ (id) " (" (uses) "): " (length) " from " (start) ", " (status) } {}
        }
    }

    /// The critical path, with steps that follow one another as one stroke.
    fn marks<'a>(&self, steps: impl Iterator<Item = &'a Attempt>) -> Markup {
        let critical = steps.filter(|step| self.on_path.contains(&step.index));
        let mut strokes = Vec::from_iter(critical.map(|step| (step.start, step.end)));
        strokes.sort();
        strokes.dedup_by(|next, stroke| {
            let touches = percent(next.0.saturating_sub(stroke.1), self.run) < 0.1;
            stroke.1 = if touches { stroke.1.max(next.1) } else { stroke.1 };
            touches
        });
        html! { @for stroke in strokes { u style=(self.between(stroke)) {} } }
    }
}

//! The pipeline's graph, a picture for each block, coloured by status.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use replank_engine::{Outline, RunState, StepPath, StepStatus};

use super::class_of;

const BOX: (usize, usize) = (150, 22);
const CELL: (usize, usize) = (162, 38);
/// Room at the right for the edges that pass other steps.
const MARGIN: usize = 40;
const LONGEST_LABEL: usize = 21;

/// For each place in the workflow, how many of its items ended in each status.
type Tallies = BTreeMap<String, BTreeMap<StepStatus, usize>>;

/// A column and a row.
type Cell = (usize, usize);
/// From the position of one step to that of a step which needs it.
type Edge = (usize, usize);

pub(super) fn section(outline: Option<&[Outline]>, run: &RunState) -> Markup {
    let mut tallies = Tallies::new();
    // A loop counts by its items.
    for step in run.latest_within(&StepPath::default()).filter(|step| step.items.is_empty()) {
        let tally = tallies.entry(step.path.without_keys()).or_default();
        *tally.entry(step.status).or_default() += 1;
    }
    let mut blocks = Vec::new();
    collect("", outline.unwrap_or_default(), &tallies, &mut blocks);
    let is_notable =
        |place: &str| place.is_empty() || status_of(&tallies, place) > Some(StepStatus::Done);
    let (notable, others): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|it| is_notable(&it.0));
    let pictures = |blocks: &[(String, &[Outline])]| {
        html! {
            .graphs { @for (place, steps) in blocks {
                figure {
                    figcaption { code { @if place.is_empty() { (run.pipeline) } @else { (place) } } }
                    (picture(place, steps, &tallies))
                }
            } }
        }
    };
    let statuses = [
        StepStatus::Done,
        StepStatus::Failed,
        StepStatus::Suspended,
        StepStatus::Running,
        StepStatus::Stopped,
        StepStatus::Skipped,
    ];
    html! {
        section #graph {
            h2 { "Graph" }
            @if outline.is_none() {
                p { "This program cannot load the run's pipeline. Make the report with the one that ran it." }
            } @else {
                p .legend {
                    @for status in statuses { span .badge.(class_of(status)) { (status) } }
                    span .badge.unreached { "not reached" }
                }
                (pictures(&notable))
                @if !others.is_empty() {
                    details { summary { "The blocks that are done" } (pictures(&others)) }
                }
            }
        }
    }
}

fn place_of(block: &str, step: &Outline) -> String {
    if block.is_empty() { step.id.clone() } else { format!("{block}/{}", step.id) }
}

/// The gravest among its items.
fn status_of(tallies: &Tallies, place: &str) -> Option<StepStatus> {
    tallies.get(place)?.keys().next_back().copied()
}

/// This block, and those inside it that were entered.
fn collect<'a>(
    place: &str,
    steps: &'a [Outline],
    tallies: &Tallies,
    blocks: &mut Vec<(String, &'a [Outline])>,
) {
    blocks.push((place.to_owned(), steps));
    for step in steps.iter().filter(|step| !step.steps.is_empty()) {
        let inner = place_of(place, step);
        if status_of(tallies, &inner) > Some(StepStatus::Skipped) {
            collect(&inner, &step.steps, tallies, blocks);
        }
    }
}

/// Each step's cell, and the edges that no longer way implies. Steps come after those that they need.
fn lay_out(steps: &[Outline]) -> (Vec<Cell>, Vec<Edge>) {
    let positions = BTreeMap::from_iter(steps.iter().enumerate().map(|(at, step)| (&step.id, at)));
    let (mut cells, mut edges) = (Vec::<Cell>::new(), Vec::new());
    let mut earlier: Vec<BTreeSet<usize>> = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let needs = step.needs.iter().filter_map(|id| positions.get(id).copied());
        let needs = BTreeSet::from_iter(needs.filter(|need| *need < at));
        let implied = BTreeSet::from_iter(needs.iter().flat_map(|need| &earlier[*need]).copied());
        edges.extend(needs.difference(&implied).map(|need| (*need, at)));
        let row = needs.iter().map(|need| cells[*need].1 + 1).max().unwrap_or(0);
        cells.push((cells.iter().filter(|cell| cell.1 == row).count(), row));
        earlier.push(&needs | &implied);
    }
    (cells, edges)
}

fn picture(block: &str, steps: &[Outline], tallies: &Tallies) -> Markup {
    let (cells, edges) = lay_out(steps);
    let corner = |at: usize| (1 + cells[at].0 * CELL.0, 1 + cells[at].1 * CELL.1);
    let (right, bottom) =
        (0..steps.len()).map(corner).fold((0, 0), |far, it| (far.0.max(it.0), far.1.max(it.1)));
    let edge = |&(from, to): &Edge| {
        let ((x1, y1), (x2, y2)) = (corner(from), corner(to));
        if cells[to].1 - cells[from].1 > 1 && x1 <= x2 {
            let (x1, y1, x2, y2) = (x1 + BOX.0, y1 + BOX.1 / 2, x2 + BOX.0, y2 + BOX.1 / 2);
            return format!("M{x1} {y1}C{0} {y1} {0} {y2} {x2} {y2}", x2 + MARGIN);
        }
        let (x1, y1, x2) = (x1 + BOX.0 / 2, y1 + BOX.1, x2 + BOX.0 / 2);
        format!("M{x1} {y1}C{x1} {y2} {x2} {} {x2} {y2}", y2 + BOX.1 - CELL.1)
    };
    html! {
        svg width=(right + BOX.0 + MARGIN) height=(bottom + BOX.1 + 1) {
            path d=(String::from_iter(edges.iter().map(edge))) {}
            @for (at, step) in steps.iter().enumerate() { (node(&place_of(block, step), step, corner(at), tallies)) }
        }
    }
}

fn node(place: &str, step: &Outline, (x, y): (usize, usize), tallies: &Tallies) -> Markup {
    let tally = || tallies.get(place).into_iter().flatten();
    let ran: usize =
        tally().filter(|(status, _)| **status != StepStatus::Skipped).map(|it| it.1).sum();
    let count = if ran > 1 { format!(" ×{ran}") } else { String::new() };
    let label = console::truncate_str(&step.id, LONGEST_LABEL - count.chars().count(), "…");
    html! {
        g .(status_of(tallies, place).map_or_else(|| "unreached".to_owned(), class_of)) data-step=(place) {
            title {
                (step.id) @if let Some(uses) = &step.uses { " (" (uses) ")" }
                @for (status, count) in tally() { ", " (count) " " (status) }
            }
            rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="5" {}
            text x=(x + BOX.0 / 2) y=(y + 15) { (label) (count) }
        }
    }
}

//! The order of a block's steps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::pass::steps_named;
use crate::expr::{Expression, Fragment, split};
use crate::workflow::{Body, StepSyntax, Work, Yaml};

/// An edge runs from a step to one that needs it. A step's index is its place in the file.
pub(super) struct Graph {
    edges: DiGraph<(), ()>,
}

impl Graph {
    pub fn of(steps: &[StepSyntax<'_>]) -> Self {
        let mut edges = DiGraph::new();
        let by_id: BTreeMap<&str, NodeIndex> =
            steps.iter().map(|step| (step.id, edges.add_node(()))).collect();
        for (index, step) in steps.iter().enumerate() {
            for needed in mentioned_by(step).iter().filter_map(|id| by_id.get(id.as_str())) {
                edges.add_edge(*needed, NodeIndex::new(index), ());
            }
        }
        Self { edges }
    }

    pub fn needs(&self, step: usize) -> usize {
        self.edges.neighbors_directed(NodeIndex::new(step), Incoming).count()
    }

    pub fn needed_by(&self, step: usize) -> Vec<usize> {
        let mut steps: Vec<_> = self
            .edges
            .neighbors_directed(NodeIndex::new(step), Outgoing)
            .map(|it| it.index())
            .collect();
        steps.sort_unstable();
        steps
    }

    /// Every step after those that it needs, and otherwise as in the file. Steps that a cycle holds up come last.
    pub fn order(&self) -> Vec<usize> {
        let mut unmet: Vec<usize> =
            (0..self.edges.node_count()).map(|step| self.needs(step)).collect();
        let mut ready: BTreeSet<usize> =
            (0..unmet.len()).filter(|step| unmet[*step] == 0).collect();
        let mut order = Vec::new();
        while let Some(step) = ready.pop_first() {
            order.push(step);
            for next in self.needed_by(step) {
                unmet[next] -= 1;
                ready.extend((unmet[next] == 0).then_some(next));
            }
        }
        order.extend((0..unmet.len()).filter(|step| unmet[*step] > 0));
        order
    }

    /// One shortest cycle of each knot, in which every step needs the next and the last needs the first.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        let knots = kosaraju_scc(&self.edges).into_iter().map(BTreeSet::from_iter);
        knots.filter_map(|knot| self.cycle_in(&knot)).collect()
    }

    fn cycle_in(&self, knot: &BTreeSet<NodeIndex>) -> Option<Vec<usize>> {
        let start = *knot.first()?;
        let (mut queue, mut reached_from) = (VecDeque::from([start]), BTreeMap::new());
        while let Some(step) = queue.pop_front() {
            for needed in
                self.edges.neighbors_directed(step, Incoming).filter(|it| knot.contains(it))
            {
                if needed == start {
                    let back =
                        std::iter::successors(Some(step), |step| reached_from.get(step).copied());
                    return Some(
                        back.map(NodeIndex::index).collect::<Vec<_>>().into_iter().rev().collect(),
                    );
                }
                reached_from.entry(needed).or_insert_with(|| {
                    queue.push_back(needed);
                    step
                });
            }
        }
        None
    }
}

/// The steps outside it that a step names, in `needs` or in an expression, however deep.
fn mentioned_by(step: &StepSyntax<'_>) -> BTreeSet<String> {
    let mut ids = read_by(step.values());
    let passed = step.calls().flat_map(|call| steps_named(call.pass));
    let named = step.needs.iter().filter_map(Yaml::text).chain(step.follows).chain(passed);
    ids.extend(named.map(str::to_owned));
    if let Some(Work::Block(body)) = &step.work {
        let own: BTreeSet<&str> = body.steps.iter().map(|step| step.id).collect();
        let inside = body.steps.iter().flat_map(mentioned_by).chain(read_by_outputs(body));
        ids.extend(inside.filter(|id| !own.contains(id.as_str())));
    }
    ids
}

pub(super) fn read_by_outputs(body: &Body<'_>) -> BTreeSet<String> {
    let mut ids = read_by(body.outputs.iter().map(|entry| &entry.value));
    ids.extend(steps_named(body.outputs_from).map(str::to_owned));
    ids
}

/// Expressions that do not compile are passed over here, and reported where they are checked.
fn read_by<'a>(values: impl IntoIterator<Item = &'a Yaml>) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for value in values {
        value.for_each_text(&mut |text| {
            for fragment in split(text).unwrap_or_default() {
                let Fragment::Code(code) = fragment else { continue };
                // Compiling is most of a check's time.
                if !code.contains("steps") {
                    continue;
                }
                for reference in
                    Expression::compile(code).map(|it| it.uses.references).unwrap_or_default()
                {
                    if let ["steps", id, ..] = reference.names()[..] {
                        ids.insert(id.to_owned());
                    }
                }
            }
        });
    }
    ids
}

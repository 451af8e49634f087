//! The rows of the timeline: one for each machine, item or slow step, in groups.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use replank_engine::{Attempt, RunState, StepStatus};

use crate::progress::pool_of;

const OTHER_STEPS: &str = "other steps";
/// A step outside any loop gets a row once it takes this small a part of the run.
const SMALLEST_PART: u32 = 200;

/// A pool, or a loop.
pub(super) struct Group<'a> {
    pub name: String,
    pub lanes: Vec<Lane<'a>>,
}

pub(super) struct Lane<'a> {
    pub name: String,
    pub is_machine: bool,
    /// Steps that overlap are on different tracks.
    pub tracks: Vec<Vec<&'a Attempt>>,
}

impl<'a> Lane<'a> {
    pub fn steps(&self) -> impl Iterator<Item = &'a Attempt> {
        self.tracks.iter().flatten().copied()
    }

    pub fn has_failed(&self) -> bool {
        self.steps().any(|step| step.status == StepStatus::Failed)
    }

    fn add(&mut self, step: &'a Attempt) {
        let is_free =
            |track: &&mut Vec<&Attempt>| track.last().is_none_or(|it| it.end <= step.start);
        match self.tracks.iter_mut().find(is_free) {
            Some(track) => track.push(step),
            None => self.tracks.push(vec![step]),
        }
    }
}

/// From the start of the first to the end of the last.
pub(super) fn extent<'a>(steps: impl Iterator<Item = &'a Attempt>) -> (Duration, Duration) {
    let extents = steps.map(|step| (step.start, step.end));
    extents.reduce(|all, next| (all.0.min(next.0), all.1.max(next.1))).unwrap_or_default()
}

/// Groups and lanes come in the order in which they started.
pub(super) fn groups(run: &RunState) -> Vec<Group<'_>> {
    let pools =
        BTreeSet::from_iter(run.attempts().iter().flat_map(|it| &*it.items).filter_map(pool_of));
    let mut groups: Vec<Group<'_>> = Vec::new();
    let mut positions = BTreeMap::new();
    for step in run.attempts() {
        let is_amiss = step.is_origin || step.acts() && step.status == StepStatus::Running;
        if !is_amiss && (!step.acts() || step.length().is_zero()) {
            continue;
        }
        let items = Vec::from_iter(
            step.path.ancestors().filter_map(|it| run.item(&it).map(|item| (it, item))),
        );
        let machine = items.iter().find_map(|(_, item)| Some((pool_of(item)?, &item.key)));
        let pool = items.iter().find(|(_, item)| pools.contains(item.key.as_str()));
        let (group, lane) = match (machine, pool, items.first()) {
            (Some((pool, name)), ..) => (pool.to_owned(), name.clone()),
            (_, Some((_, pool)), _) => (pool.key.clone(), "the pool as a whole".to_owned()),
            (_, _, Some((path, item))) => {
                (path.enclosing_loop().unwrap_or_default().to_string(), item.key.clone())
            }
            _ if is_amiss || step.length() >= run.elapsed / SMALLEST_PART => {
                (OTHER_STEPS.to_owned(), step.path.to_string())
            }
            _ => continue,
        };
        let known = groups.iter().position(|it| it.name == group);
        let at = known.unwrap_or(groups.len());
        groups.extend(known.is_none().then(|| Group { name: group, lanes: Vec::new() }));
        let lanes = &mut groups[at].lanes;
        let position = *positions.entry((at, lane.clone())).or_insert_with(|| {
            lanes.push(Lane { name: lane, is_machine: machine.is_some(), tracks: Vec::new() });
            lanes.len() - 1
        });
        lanes[position].add(step);
    }
    groups.sort_by_key(|group| group.name == OTHER_STEPS);
    groups
}

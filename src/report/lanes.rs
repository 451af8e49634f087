//! The rows of the timeline: one for each machine, item or slow step, in groups.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::history::{History, Span, State};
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
    pub tracks: Vec<Vec<&'a Span<'a>>>,
}

impl<'a> Lane<'a> {
    pub fn spans(&self) -> impl Iterator<Item = &'a Span<'a>> {
        self.tracks.iter().flatten().copied()
    }

    pub fn has_failed(&self) -> bool {
        self.spans().any(|span| span.state == State::Failed)
    }

    fn add(&mut self, span: &'a Span<'a>) {
        let is_free =
            |track: &&mut Vec<&Span<'_>>| track.last().is_none_or(|it| it.end <= span.start);
        match self.tracks.iter_mut().find(is_free) {
            Some(track) => track.push(span),
            None => self.tracks.push(vec![span]),
        }
    }
}

/// From the start of the first to the end of the last.
pub(super) fn extent<'a>(spans: impl Iterator<Item = &'a Span<'a>>) -> (Duration, Duration) {
    let extents = spans.map(|span| (span.start, span.end));
    extents.reduce(|all, next| (all.0.min(next.0), all.1.max(next.1))).unwrap_or_default()
}

/// Groups and lanes come in the order in which they started.
pub(super) fn groups<'a>(history: &'a History<'a>) -> Vec<Group<'a>> {
    let pools = BTreeSet::from_iter(history.items.values().filter_map(|item| pool_of(item)));
    let mut groups: Vec<Group<'_>> = Vec::new();
    let mut positions = BTreeMap::new();
    for span in &history.spans {
        let is_amiss = span.is_origin || span.acts && span.state == State::Running;
        if !is_amiss && (!span.acts || span.length().is_zero()) {
            continue;
        }
        let items =
            Vec::from_iter(span.path.ancestors().filter_map(|it| history.items.get_key_value(&it)));
        let machine = items.iter().find_map(|(_, item)| Some((pool_of(item)?, &item.key)));
        let pool = items.iter().find(|(_, item)| pools.contains(item.key.as_str()));
        let (group, lane) = match (machine, pool, items.first()) {
            (Some((pool, name)), ..) => (pool.to_owned(), name.clone()),
            (_, Some((_, pool)), _) => (pool.key.clone(), "the pool as a whole".to_owned()),
            (_, _, Some((path, item))) => {
                (path.enclosing_loop().unwrap_or_default().to_string(), item.key.clone())
            }
            _ if is_amiss || span.length() >= history.length / SMALLEST_PART => {
                (OTHER_STEPS.to_owned(), span.path.to_string())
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
        lanes[position].add(span);
    }
    groups.sort_by_key(|group| group.name == OTHER_STEPS);
    groups
}

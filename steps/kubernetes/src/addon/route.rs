//! The way from the version that runs to the one that is wanted. Pure decisions.

use std::collections::VecDeque;

use replank_engine::Version;

use super::versions::Range;

/// When an upgrade takes a hop.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    BeforeControlPlane,
    AfterControlPlane,
    AfterNodes,
}

impl Phase {
    pub const ALL: [Self; 3] =
        [Self::BeforeControlPlane, Self::AfterControlPlane, Self::AfterNodes];

    pub fn name(self) -> &'static str {
        match self {
            Self::BeforeControlPlane => "before_control_plane",
            Self::AfterControlPlane => "after_control_plane",
            Self::AfterNodes => "after_nodes",
        }
    }
}

/// A hop as its migration's file has it.
#[derive(Debug, Clone)]
pub(crate) struct Rule {
    pub from: Range,
    /// A range leads to the target itself, if that is in it.
    pub to: Range,
    pub phase: Phase,
    pub reversible: bool,
    pub description: Option<String>,
    pub check: Option<String>,
    pub apply: String,
    pub verify: String,
    pub undo: Option<String>,
}

impl Rule {
    /// Where it leads from `version`, if that is forward and not beyond the target.
    pub fn leads(&self, version: &Version, target: &Version) -> Option<Version> {
        let to = self.to.only().unwrap_or(target);
        (self.from.contains(version) && self.to.contains(to) && version < to && to <= target)
            .then(|| to.clone())
    }
}

/// One hop of a route.
#[derive(Debug, Clone)]
pub(crate) struct RouteHop<'a> {
    pub rule: &'a Rule,
    pub from: Version,
    pub to: Version,
    /// The rule's, unless an earlier leg comes later than that.
    pub phase: Phase,
}

/// The fewest hops, and of those the first in the file. It is empty from the target or beyond.
pub(crate) fn route<'a>(
    rules: &'a [Rule],
    from: &Version,
    target: &Version,
) -> Option<Vec<RouteHop<'a>>> {
    let (mut ways, mut reached) = (VecDeque::from([Vec::<RouteHop<'a>>::new()]), Vec::new());
    while let Some(way) = ways.pop_front() {
        let (at, earliest) =
            way.last().map_or((from, Phase::BeforeControlPlane), |leg| (&leg.to, leg.phase));
        if at >= target {
            return Some(way);
        }
        for rule in rules {
            let Some(to) = rule.leads(at, target).filter(|to| !reached.contains(to)) else {
                continue;
            };
            reached.push(to.clone());
            let leg = RouteHop { rule, from: at.clone(), to, phase: rule.phase.max(earliest) };
            ways.push_back(way.iter().cloned().chain([leg]).collect());
        }
    }
    None
}

/// The newest version that a hop names.
pub(crate) fn newest(rules: &[Rule]) -> Option<&Version> {
    rules.iter().filter_map(|rule| rule.to.only()).max()
}

/// Whether the addon has left behind all that this migration is about.
pub(crate) fn is_past(rules: &[Rule], version: &Version) -> bool {
    rules.iter().all(|rule| !rule.from.contains(version) && !rule.from.is_above(version))
}

/// Whether a hop from `from` to `to` that was begun is still the matter at hand. If the addon has
/// gone elsewhere since, someone else has dealt with it. In the middle of a hop it may be missing.
pub(crate) fn is_under_way(from: &Version, to: &Version, running: Option<&Version>) -> bool {
    running.is_none_or(|running| (from..=to).contains(&running))
}

//! In what order a run drains its nodes, and what becomes of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stages go one after the other, and the groups of a stage side by side.
pub type Stage = Vec<Group>;

/// Nodes that go in order, some at a time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// The nodes.
    pub nodes: Vec<Departure>,
    /// How many go at once.
    pub window: u32,
    /// Whether the first goes alone.
    #[serde(default)]
    pub canary: bool,
}

/// A node that is going to be drained.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Departure {
    /// The node.
    pub name: String,
    /// What becomes of it.
    pub way: Way,
    /// The zones in one of which its successor comes up, if its own may be left without a node.
    #[serde(default)]
    pub zones: Vec<String>,
}

/// What becomes of a drained node.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// A successor with its labels and another name is Ready before the drain.
    Replaced,
    /// Its kubelet is restarted.
    Restarted,
    /// Its machine is rebooted.
    Rebooted,
    /// Its machine is built again under its name, with its data disks.
    RebuiltWithDisks,
    /// Its machine is built again under its name.
    Rebuilt,
}

impl Way {
    pub(super) fn loses_disks(self) -> bool {
        matches!(self, Self::Replaced | Self::Rebuilt)
    }

    /// For about how long the cluster is a node short, as on the twin.
    pub(super) fn seconds_away(self) -> u64 {
        match self {
            Self::Replaced => 0,
            Self::Restarted => 60,
            Self::Rebooted => 180,
            Self::RebuiltWithDisks | Self::Rebuilt => 480,
        }
    }
}

impl Departure {
    /// The node of this name, which goes in this way.
    pub fn new(name: &str, way: Way) -> Self {
        Self { name: name.to_owned(), way, zones: Vec::new() }
    }
}

impl Group {
    /// Nodes of which no two are down at once.
    pub fn one_at_a_time(nodes: impl IntoIterator<Item = Departure>) -> Self {
        Self { nodes: Vec::from_iter(nodes), window: 1, canary: false }
    }
}

/// One node's place in the schedule.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Turn {
    pub way: Way,
    /// Turns of different rounds never overlap. A canary has a round of its own.
    pub round: usize,
    pub group: usize,
    pub window: usize,
    pub position: usize,
}

/// When one node's turn comes, as seen from another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Before,
    /// A slow node stays in its window while any number of others pass.
    Beside,
    AfterOrNever,
}

impl Turn {
    pub fn all(stages: &[Stage]) -> impl Iterator<Item = (&Departure, Self)> {
        stages.iter().enumerate().flat_map(|(stage, groups)| {
            let is_alone = groups.iter().filter(|it| !it.nodes.is_empty()).count() == 1;
            groups.iter().enumerate().flat_map(move |(group, Group { nodes, window, canary })| {
                nodes.iter().enumerate().map(move |(position, node)| {
                    // One group's canary does not hold up the groups beside it.
                    let round = 2 * stage + usize::from(!(*canary && is_alone && position == 0));
                    let window = (*window).max(1) as usize;
                    (node, Self { way: node.way, round, group, window, position })
                })
            })
        })
    }

    pub fn is_in_place(self) -> bool {
        self.way != Way::Replaced
    }

    pub fn order_of(self, other: Option<Self>) -> Order {
        let Some(other) = other else { return Order::AfterOrNever };
        if other.round == self.round && (other.group != self.group || self.window > 1) {
            Order::Beside
        } else if (other.round, other.position) < (self.round, self.position) {
            Order::Before
        } else {
            Order::AfterOrNever
        }
    }
}

//! Whose a record in the cluster is, and which later runs may use it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use replank_engine::Version;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Long enough for an operation that gets one night a week. An older record says little about the cluster.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(14 * 24);

/// Names the operation that the rest of its block belongs to. What the steps keep in the cluster is then for that operation alone.
///
/// A later run of the same operation goes on from those records, unless no run has written them for 14 days.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Operation {
    /// Its name, which is usually the pipeline's.
    pub name: String,
    /// The version that it is for.
    pub version: Option<Version>,
    /// The pools that it is limited to.
    pub pools: Option<BTreeSet<String>>,
    /// The nodes that it is limited to.
    pub nodes: Option<BTreeSet<String>>,
    /// A digest of what it deploys.
    pub digest: Option<String>,
}

/// The run that wrote a record, or that is about to read one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Owner {
    /// `None` in a workflow that names none.
    pub operation: Option<Operation>,
    pub run: String,
    pub at: Timestamp,
}

impl Owner {
    pub fn is_recent(&self, now: Timestamp) -> bool {
        now.duration_since(self.at) < ABANDONED_AFTER
    }

    /// Whether this run must still wait for what `earlier` was waiting for. Other nodes or fixed templates do not lift that.
    pub fn shares_goal_with(&self, earlier: &Self) -> bool {
        self.agrees_with(earlier, |one, other| {
            one.name == other.name && one.version == other.version
        }) && (self.run == earlier.run || earlier.is_recent(self.at))
    }

    /// Whether this run may pass over the machines that `earlier` has finished. Only a resumed run may have other templates.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.shares_goal_with(earlier)
            && self.agrees_with(earlier, |one, other| {
                one.pools == other.pools
                    && one.nodes == other.nodes
                    && (one.digest == other.digest || self.run == earlier.run)
            })
    }

    fn agrees_with(&self, other: &Self, agree: impl Fn(&Operation, &Operation) -> bool) -> bool {
        match (&self.operation, &other.operation) {
            (Some(one), Some(other)) => agree(one, other),
            (one, other) => one.is_none() && other.is_none(),
        }
    }
}

//! One stage of a fleet.

use replank_engine::TimeSpan;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Clusters that go together, and what comes before and after them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    /// Its name.
    pub name: String,
    /// The names of its clusters, in the order in which they start.
    pub clusters: Vec<String>,
    /// How many of them may be running.
    pub at_once: usize,
    /// How many of them may fail before the fleet stops.
    pub tolerate: usize,
    /// Whether a person has to approve it first.
    pub approve: bool,
    /// How long the next stage waits after it.
    pub soak: TimeSpan,
    /// The script that has to give `true` for each cluster throughout that time.
    pub gate: Option<String>,
    /// The pause between two runs of that script.
    pub gate_every: Option<TimeSpan>,
    /// For how long in all it may say "not yet".
    pub gate_timeout: TimeSpan,
}

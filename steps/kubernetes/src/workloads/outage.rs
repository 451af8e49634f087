//! The outages that a run has said it may cause.

use serde::{Deserialize, Serialize};

use super::WorkloadId;

pub(crate) const CHECK: &str = "outages";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Outage {
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// Why it cannot be avoided.
    pub reason: String,
    /// About how long it lasts, if that can be told.
    pub seconds: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Forecast {
    pub outages: Vec<Outage>,
}

//! The times in which a workload did not serve.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

/// A Deployment across its ReplicaSets, or else a pod's controller, or else the pod.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WorkloadName {
    /// Its namespace.
    pub namespace: String,
    /// Its kind, such as `Deployment`.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// A span in which a workload that wanted pods, and had had a ready one, had none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outage {
    /// Whose it is.
    pub workload: WorkloadName,
    /// When it began, since the twin was built.
    pub start: Duration,
    /// How long it lasted, or has so far.
    pub length: Duration,
    /// Whether it still lasts at the time of asking.
    pub ongoing: bool,
    /// Whether a request or a command evicted or deleted the last ready pod, or took its machine down.
    pub by_drain: bool,
}

//! The times in which a workload had no ready pod, and whether the run had said that it might.

mod announcements;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

pub use announcements::Announcements;
use replank_engine::TimeSpan;
use replank_kubernetes::workloads::WorkloadId;
use serde::{Serialize, Serializer};

/// How many outages a terminal or a test result lists.
const MOST_LINES: usize = 10;

/// A time in which a workload wanted pods, and had no ready one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Outage {
    /// Whose.
    #[serde(flatten)]
    pub workload: WorkloadId,
    /// How far into the run it began.
    #[serde(rename = "start_seconds", serialize_with = "seconds")]
    pub start: Duration,
    /// How long it is known to have lasted.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub length: Duration,
    /// Whether it touches a time of which nothing is known, and so may have been longer.
    pub at_least: bool,
    /// Whether the workload was still down when it was last seen.
    pub ongoing: bool,
    /// Whether the run had named the workload before it began.
    pub named: bool,
    /// Whether the operator had waived the check `outages` for it.
    pub accepted: bool,
    /// Whether a drain caused it. Only the twin can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_drain: Option<bool>,
}

fn seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(time.as_secs() + u64::from(time.subsec_nanos() > 0))
}

impl Outage {
    /// Whether the operator had no way to expect it.
    pub fn is_surprise(&self) -> bool {
        !self.named && !self.accepted
    }

    /// Its length in words, as far as it is known.
    pub fn how_long(&self) -> String {
        match (self.at_least || self.ongoing, self.length.as_secs()) {
            (true, 0) => "an unknown time".to_owned(),
            (true, _) => format!("at least {}", TimeSpan(self.length).rounded()),
            (false, 0) => "a moment".to_owned(),
            (false, _) => TimeSpan(self.length).rounded(),
        }
    }

    /// Whether it was announced, in words.
    pub fn standing(&self) -> &'static str {
        match (self.named, self.accepted) {
            (true, _) => "named in the plan",
            (false, true) => "not in the plan, but waived",
            (false, false) => "not in the plan",
        }
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, length, start) =
            (&self.workload, self.how_long(), TimeSpan(self.start).rounded());
        write!(f, "{workload} had no ready pod for {length}, from {start} into the run")?;
        if self.ongoing {
            f.write_str(", and was still down when last seen")?;
        }
        let cause = if self.by_drain == Some(false) { "; no drain caused it" } else { "" };
        write!(f, " ({}{cause})", self.standing())
    }
}

/// Those that nobody expected, and then the longest.
pub fn put_worst_first(outages: &mut [Outage]) {
    outages.sort_by_key(|it| std::cmp::Reverse((it.is_surprise(), it.ongoing, it.length)));
}

/// Such as `3 in 2 workloads, 4m 10s in all; 1 not in the plan`, or `none`.
pub fn tally(outages: &[Outage]) -> String {
    if outages.is_empty() {
        return "none".to_owned();
    }
    let workloads = match BTreeSet::from_iter(outages.iter().map(|it| &it.workload)).len() {
        1 => "1 workload".to_owned(),
        count => format!("{count} workloads"),
    };
    let bound = if outages.iter().any(|it| it.at_least || it.ongoing) { "at least " } else { "" };
    let total = TimeSpan(outages.iter().map(|it| it.length).sum()).rounded();
    let plan = match outages.iter().filter(|it| !it.named).count() {
        0 => "all named in the plan".to_owned(),
        count => format!("{count} not in the plan"),
    };
    format!("{} in {workloads}, {bound}{total} in all; {plan}", outages.len())
}

/// The summary, and under it the first few outages.
pub fn lines(summary: &str, outages: &[Outage]) -> Vec<String> {
    let listed = outages.iter().take(MOST_LINES).map(|outage| format!("  {outage}"));
    let more =
        (outages.len() > MOST_LINES).then(|| format!("  and {} more", outages.len() - MOST_LINES));
    [format!("Outages: {summary}")].into_iter().chain(listed).chain(more).collect()
}

//! What the lock's annotations hold.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use replank_engine::{Outcome, Skipped, Status, StepPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// As for the records in the ConfigMap.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(14 * 24);
/// An object's annotations may have 256 KiB together.
const LONGEST_TEXT: usize = 4000;

/// What a run says of itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunRecord {
    /// What it holds the lock as.
    pub name: String,
    /// Its number in its own journal.
    pub id: i64,
    /// The workflow's name.
    pub pipeline: String,
    /// Its input `version`.
    pub version: Option<String>,
    /// Who last started it, and from where.
    pub operator: String,
    /// When it first started.
    pub began: Timestamp,
    /// When it wrote this, by its own clock.
    pub updated: Timestamp,
    /// How its last process ended, unless that still runs or has died.
    pub ending: Option<Ending>,
    /// How far it has come.
    pub progress: Progress,
    /// The approvals that it lacks.
    pub questions: Vec<Question>,
    /// Who has asked it to pause.
    pub paused_by: Option<String>,
    /// Which nodes it can skip.
    pub skips: Skips,
    /// Those that it skips.
    pub skipped: Vec<Skipped>,
    /// Those that it was asked to skip too late, with the reason.
    pub declined: BTreeMap<String, String>,
    /// The ids of its scripts' latest notifications, so that a run from another machine does not repeat them.
    pub(super) sent: Vec<String>,
}

/// How a process of a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ending {
    /// The verdict.
    pub status: Status,
    /// What stopped it.
    pub reason: Option<String>,
    /// When its window next opens, if it waits only for that.
    pub resume_at: Option<Timestamp>,
}

/// How far a run has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The pools that it has work in.
    pub pools: Vec<PoolProgress>,
    /// About how long that work will still take.
    pub seconds_left: Option<u64>,
    /// The steps that have been under way for longest.
    pub steps: Vec<Activity>,
}

/// How far a pool has come.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PoolProgress {
    /// The pool.
    pub name: String,
    /// How many of its nodes are done.
    pub done: usize,
    /// How many are to be.
    pub all: usize,
}

/// A step that is under way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// Its node and its name, or else its path.
    pub step: String,
    /// When it started.
    pub since: Timestamp,
    /// What it waits for, or else what it uses.
    pub doing: String,
}

/// A step that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The step.
    pub path: StepPath,
    /// What it asks.
    pub message: String,
}

/// Which nodes `replank skip` may leave out.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Skips {
    /// None.
    None,
    /// Any but those of the control plane.
    Workers,
    /// Any.
    #[default]
    Any,
}

/// What an operator asks of the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Request {
    pub by: String,
    #[serde(flatten)]
    pub wish: Wish,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub(super) enum Wish {
    Pause,
    Skip { node: String },
    Approve { run: String, question: Question },
}

impl RunRecord {
    /// Whether a command could resume it.
    pub fn is_unfinished(&self) -> bool {
        self.ending.as_ref().is_none_or(|it| it.status != Status::Succeeded)
    }

    /// Whether it is at work, or may go on with nobody's help: after a crash, or when its window opens.
    pub(super) fn can_be_paused(&self) -> bool {
        self.ending.as_ref().is_none_or(|it| it.resume_at.is_some())
    }

    /// Whether this run, which has just taken the lock, goes on with the work of `earlier`.
    pub(super) fn continues(&self, earlier: &Self) -> bool {
        earlier.is_unfinished()
            && (&self.pipeline, &self.version) == (&earlier.pipeline, &earlier.version)
            && self.updated.duration_since(earlier.updated) < ABANDONED_AFTER
    }
}

impl From<Outcome> for Ending {
    fn from(Outcome { status, failures, resume_at, .. }: Outcome) -> Self {
        Self { status, reason: failures.first().map(|it| shortened(&it.error.message)), resume_at }
    }
}

pub(super) fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

//! Everything that happens in a run. The journal stores these, and all output is made from them.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::value::{TimeSpan, Value, untag};
use crate::{Effect, StepError, StepPath};

/// One thing that happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What.
    #[serde(flatten)]
    pub kind: EventKind,
    /// When, by the run's clock.
    pub time: Timestamp,
    /// To which step.
    pub path: StepPath,
    /// How many times that step has started, over all retries and resumes.
    pub attempt: u32,
}

impl Event {
    /// The form that `--output json` prints: versions and durations as strings, secrets as `***`.
    pub fn to_plain_json(&self) -> serde_json::Value {
        untag(serde_json::json!(self))
    }
}

/// What happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A run began, or was resumed.
    RunStarted {
        /// Its number in the journal.
        run: i64,
        /// The workflow's name.
        pipeline: String,
        /// The cluster, or nothing for a run without one.
        cluster: String,
        /// Who runs it, and from where.
        operator: String,
        /// The command that started it, without its secrets.
        command: String,
        /// Whether it had been started before.
        resumed: bool,
        /// Its inputs.
        inputs: Value,
        /// The name and the digest of its hooks file.
        hooks: Option<String>,
        /// The tunable inputs and the hooks that differ from last time, in words.
        changes: Vec<String>,
    },
    /// An unfinished run was given up for a new one, and has no pending cleanups any more.
    RunAbandoned {
        /// Its number in the journal.
        run: i64,
    },
    /// The run ended, for good or for now.
    RunFinished(Outcome),
    /// A step, block, loop or item is about to act.
    StepStarted {
        /// The step or sub-workflow, if it is not a block or a loop.
        uses: Option<String>,
        /// Set for a step, but not for what only holds other steps.
        effect: Option<Effect>,
    },
    /// It is done.
    StepSucceeded {
        /// What it gives to later steps.
        outputs: Value,
    },
    /// Its `if` was false, or it is an item that an operator has left out.
    StepSkipped,
    /// It failed.
    StepFailed {
        /// Why.
        error: StepError,
        /// The step where it went wrong, which for a block is one inside it.
        origin: StepPath,
        /// The pause before the next attempt, if there will be one.
        retry_in: Option<TimeSpan>,
    },
    /// It was cut short, because the run is stopping or something else failed.
    StepStopped,
    /// A loop knows its items.
    LoopPlanned {
        /// In the order in which they start.
        items: Vec<LoopItem>,
    },
    /// A step is about to do something that must be cleaned up, so the cleanup is now pending.
    CleanupOwed(Cleanup),
    /// A cleanup is about to act. From here on its step, or for an undo its block, counts as not done.
    CleanupStarted {
        /// See [`Cleanup::id`].
        id: u64,
    },
    /// A cleanup ran, and is no longer pending.
    CleanupPaid {
        /// See [`Cleanup::id`].
        id: u64,
    },
    /// A step found that a pending cleanup of its own is not needed after all.
    CleanupDismissed {
        /// See [`Cleanup::id`].
        id: u64,
    },
    /// The block passed its point of no return.
    UndosDropped,
    /// From here on the block counts as not done: a cleanup is about to take back some of its work, or it is to repeat on resume.
    BlockReset,
    /// A step noted something for its next attempt.
    Remembered {
        /// The note's name.
        key: String,
        /// The note.
        value: Value,
    },
    /// A step asks for a person's approval.
    ApprovalRequested {
        /// What is to be approved.
        message: String,
    },
    /// It has the approval, for the rest of the run.
    Approved {
        /// Who gave it.
        by: String,
    },
    /// An operator has asked the run to finish the turns under way, and then to suspend.
    PauseRequested {
        /// Who.
        by: String,
    },
    /// An operator has asked the run to skip an item, and it will.
    SkipRequested(Skipped),
    /// A message for people is queued.
    Notified(Notification),
    /// It is about to be posted.
    NotificationSent {
        /// See [`Notification::id`].
        id: String,
    },
    /// The receiver did not take it, so it is queued again.
    NotificationReturned {
        /// See [`Notification::id`].
        id: String,
    },
    /// A step says what it waits for.
    Waiting {
        /// A phrase that follows "waiting for".
        what: String,
    },
    /// A step measured something, such as the number of healthy etcd members.
    Observed {
        /// What was measured.
        name: String,
        /// The reading.
        value: Value,
    },
    /// A step has something to say.
    Log {
        /// How much it matters.
        level: Level,
        /// The text.
        message: String,
    },
}

/// How much a logged line matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// For the record.
    Info,
    /// The operator should look.
    Warning,
}

/// One item of a loop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoopItem {
    /// What identifies it across resumes.
    pub key: String,
    /// What the loop's variable holds.
    pub value: Value,
}

/// An item that an operator has skipped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its key, such as a node's name.
    pub item: String,
    /// Who asked for it.
    pub by: String,
}

/// A message for people.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notification {
    /// The same for the same message of the same step.
    pub id: String,
    /// What has happened.
    pub about: About,
    /// The text.
    pub message: String,
    /// Whether there is a webhook to post it to.
    pub is_posted: bool,
}

/// What a notification tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum About {
    /// Whatever a step or a script has to say.
    Message,
    /// The run is about to make its first change.
    Started,
    /// It is about to make its first since it was resumed.
    Resumed,
    /// An operator has skipped an item.
    Skipped,
    /// It has ended with the [`Status`] of this name, as with each that follows.
    Succeeded,
    /// See [`Status::Failed`].
    Failed,
    /// See [`Status::Refused`].
    Refused,
    /// See [`Status::Suspended`].
    Suspended,
    /// See [`Status::Locked`].
    Locked,
    /// See [`Status::Interrupted`].
    Interrupted,
}

impl From<Status> for About {
    fn from(status: Status) -> Self {
        match status {
            Status::Succeeded => Self::Succeeded,
            Status::Failed => Self::Failed,
            Status::Refused => Self::Refused,
            Status::Suspended => Self::Suspended,
            Status::Locked => Self::Locked,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

/// When a cleanup runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CleanupKind {
    /// When its block ends, however it ends.
    Defer,
    /// Only if its block fails.
    Undo,
}

impl fmt::Display for CleanupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Defer => "defer",
            Self::Undo => "undo",
        })
    }
}

/// A pending cleanup. It is data, so that another process can run it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cleanup {
    /// Counts up within a run. The highest runs first.
    pub id: u64,
    /// When it runs.
    pub kind: CleanupKind,
    /// The step that it cleans up after.
    pub step: StepPath,
    /// Whether the workflow asked for it. If not, the step itself did.
    pub declared: bool,
    /// The block whose end it waits for.
    pub block: StepPath,
    /// A step's name, or a sub-workflow's file.
    pub uses: String,
    /// Its evaluated inputs.
    pub with: Value,
    /// How long it may take.
    pub timeout: TimeSpan,
}

impl fmt::Display for Cleanup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} of {})", self.uses, self.kind, self.step)
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The verdict.
    pub status: Status,
    /// The workflow's outputs. They are empty unless it succeeded.
    pub outputs: Value,
    /// What stopped it, followed by each cleanup that failed.
    pub failures: Vec<Failure>,
    /// The pending cleanups, which the next run takes over.
    pub owed: Vec<Cleanup>,
    /// What its cleanups have brought back, such as a machine, in a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restored: Vec<String>,
    /// What operators have skipped, over all its resumes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// When it can go on, if it is suspended and waits only for that time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_at: Option<Timestamp>,
}

/// An error, and the step that it came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The step.
    pub path: StepPath,
    /// The error.
    pub error: StepError,
}

/// The verdict on a run. Every run but a successful one can be resumed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every step is done and every cleanup ran.
    Succeeded,
    /// A step or a cleanup failed.
    Failed,
    /// A guard said no, and no change of this run stands.
    Refused,
    /// It stopped in good order, as asked.
    Suspended,
    /// Another run holds the cluster.
    Locked,
    /// A signal stopped it, and it cleaned up.
    Interrupted,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

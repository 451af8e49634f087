//! Approvals that are given between two processes of a run.

use jiff::Timestamp;

use super::{Journal, JournalError};
use crate::StepPath;
use crate::event::{Event, EventKind};

/// A step that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Approval {
    /// The run's number.
    pub run: i64,
    /// The step.
    pub path: StepPath,
    /// What it asks.
    pub message: String,
    #[serde(skip)]
    attempt: u32,
}

impl Journal {
    /// The approvals that unfinished runs have asked for, and lack.
    pub fn approvals(&self) -> Result<Vec<Approval>, JournalError> {
        let mut approvals = Vec::new();
        for run in self.numbers("SELECT id FROM runs WHERE NOT closed ORDER BY id")? {
            let state = self.state(run)?;
            approvals.extend(state.unapproved.iter().map(|(path, message)| Approval {
                run,
                path: path.clone(),
                message: message.clone(),
                attempt: state.attempt(path),
            }));
        }
        Ok(approvals)
    }

    /// Gives one. It takes effect when the run is resumed.
    pub fn approve(
        &self,
        approval: &Approval,
        by: &str,
        time: Timestamp,
    ) -> Result<(), JournalError> {
        let kind = EventKind::Approved { by: by.to_owned() };
        self.append(
            approval.run,
            &[Event { kind, time, path: approval.path.clone(), attempt: approval.attempt }],
        )
    }
}

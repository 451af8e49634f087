//! The person who can approve a step.

use async_trait::async_trait;

/// Answers `core/approve`.
#[async_trait]
pub trait Approver: Send + Sync {
    /// Puts the question. The future may be dropped.
    async fn ask(&self, message: &str) -> Decision;
}

/// An approver's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// Go ahead.
    Approved {
        /// Who said so, for the record.
        by: String,
    },
    /// No, or nobody is there. The run is suspended.
    NotNow,
}

/// A decision that was made beforehand is the answer to every question.
#[async_trait]
impl Approver for Decision {
    async fn ask(&self, _: &str) -> Decision {
        self.clone()
    }
}

//! What a check finds. `core/verdict` collects these.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, StepError};

/// Something that a check has found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The name that waives it.
    pub check: String,
    /// Whether it stops the run.
    pub severity: Severity,
    /// What it is about, such as a node or a budget.
    pub object: String,
    /// What is wrong.
    pub problem: String,
    /// What to do about it.
    pub remedy: String,
}

/// Whether a finding stops the run.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It does, unless its check is waived.
    Blocker,
    /// It is only reported.
    Warning,
}

impl Severity {
    /// A finding of this severity.
    pub fn finding(
        self,
        check: &str,
        object: impl Into<String>,
        problem: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Finding {
        let (object, problem, remedy) = (object.into(), problem.into(), remedy.into());
        Finding { check: check.to_owned(), severity: self, object, problem, remedy }
    }

    /// What a check's error comes to. A refusal is a blocker. Any other error means that the check
    /// could not run, which has this severity.
    pub fn unless_refused(
        self,
        check: &str,
        object: impl Into<String>,
        error: StepError,
    ) -> Finding {
        let remedy =
            error.help.unwrap_or_else(|| "mend that, and run the same command again".to_owned());
        match error.kind {
            ErrorKind::Refused => Self::Blocker.finding(check, object, error.message, remedy),
            _ => self.finding(
                check,
                object,
                format!("the check could not run: {}", error.message),
                remedy,
            ),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}: {}", self.check, self.object, self.problem)
    }
}

/// The outputs of a step that checks something.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Findings {
    /// For `core/verdict`.
    pub findings: Vec<Finding>,
}

impl FromIterator<Finding> for Findings {
    fn from_iter<T: IntoIterator<Item = Finding>>(findings: T) -> Self {
        Self { findings: Vec::from_iter(findings) }
    }
}

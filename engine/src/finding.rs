//! What a check finds. `core/verdict` collects these.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, StepError, Waivers};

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
    /// What a waiver `CHECK:OBJECT` may call its object. Without any, that is the last word of `object`.
    #[serde(default)]
    pub names: Vec<String>,
}

impl Finding {
    /// The same finding, which a waiver of any of these names covers. The first is the one that is offered.
    pub fn named(self, names: impl IntoIterator<Item = String>) -> Self {
        Self { names: Vec::from_iter(names), ..self }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let last_word = self.object.split_whitespace().next_back();
        self.names.iter().map(String::as_str).chain(last_word.filter(|_| self.names.is_empty()))
    }

    /// The waiver of its check for its object alone.
    pub fn waiver(&self) -> String {
        match self.names().next() {
            Some(name) => format!("{}:{name}", self.check),
            None => self.check.clone(),
        }
    }

    /// Whether its check is waived, as a whole or for its object.
    pub fn is_waived(&self, waivers: &Waivers) -> bool {
        waivers.iter().any(|(check, object)| {
            check == self.check && object.is_none_or(|object| self.names().any(|it| it == object))
        })
    }
}

/// Whether a finding stops the run.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It does, unless it is waived.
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
        fix: impl Into<String>,
    ) -> Finding {
        let (object, problem, remedy) = (object.into(), problem.into(), fix.into());
        let (check, names) = (check.to_owned(), Vec::new());
        Finding { check, severity: self, object, problem, remedy, names }
    }

    /// What a check's error comes to. A refusal is a blocker. Any other error means that the check
    /// could not run, which has this severity.
    pub fn unless_refused(
        self,
        check: &str,
        object: impl Into<String>,
        error: StepError,
    ) -> Finding {
        let fix =
            error.help.unwrap_or_else(|| "fix that, and run the same command again".to_owned());
        match error.kind {
            ErrorKind::Refused => Self::Blocker.finding(check, object, error.message, fix),
            _ => self.finding(
                check,
                object,
                format!("the check could not run: {}", error.message),
                fix,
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

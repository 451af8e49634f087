//! How a call fails.

use std::fmt;

use http::StatusCode;
use replank_engine::{ErrorKind, Redactor, StepError};

use super::cause::{Cause, Class};
use super::help;
use super::message::is_one_of;

/// A script's whole output or a proxy's page can be in a message. This much of each end is kept.
const KEPT_CHARACTERS: usize = 1000;

/// A failed call: what was being done, the innermost cause, and whether to try again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ArmError(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    doing: Option<String>,
    class: Class,
    cause: Cause,
    status: Option<StatusCode>,
    request_id: Option<String>,
    help: Option<String>,
    /// The kind of the check's error, for a write that was not sent.
    kind: Option<ErrorKind>,
}

impl ArmError {
    /// Azure's innermost error code, if it gave one.
    pub fn code(&self) -> Option<&str> {
        self.0.cause.code()
    }

    /// Whether a new attempt can help.
    pub fn is_transient(&self) -> bool {
        self.0.class != Class::Final
    }

    pub(super) fn new(class: Class, cause: Cause) -> Self {
        let details = Details {
            doing: None,
            class,
            cause,
            status: None,
            request_id: None,
            help: None,
            kind: None,
        };
        Self(Box::new(details))
    }

    /// A final error of the client's own finding.
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Class::Final, Cause::uncoded(message))
    }

    /// A transient error of the client's own finding.
    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self::new(Class::Transient, Cause::uncoded(message))
    }

    /// A write that the check before it has stopped.
    pub(super) fn not_sent(reason: StepError) -> Self {
        let mut error = Self::invalid(reason.message);
        (error.0.kind, error.0.help) = (Some(reason.kind), reason.help);
        error
    }

    /// An error that a server reported. That of a failed operation has no status.
    pub(super) fn answered(
        cause: Cause,
        status: Option<StatusCode>,
        request_id: Option<&str>,
    ) -> Self {
        let class = match status.map(|status| status.as_u16()) {
            Some(408 | 429 | 500 | 502 | 503 | 504) => Class::Retry,
            _ => cause.class().unwrap_or(Class::Final),
        };
        let mut error = Self::new(class, cause);
        error.0.help = help::for_cause(&error.0.cause, status);
        error.0.status = status;
        error.0.request_id = request_id.map(str::to_owned);
        error
    }

    pub(super) fn class(&self) -> Class {
        self.0.class
    }

    pub(super) fn cause(&self) -> &Cause {
        &self.0.cause
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        self.0.status
    }

    pub(super) fn request_id(&self) -> Option<&str> {
        self.0.request_id.as_deref()
    }

    /// Whether Azure said that this very resource does not exist.
    pub(super) fn is_absence(&self) -> bool {
        let absent =
            |code| is_one_of(code, &["ResourceNotFound", "NotFound", "DeploymentNotFound"]);
        let codes = &self.0.cause.codes;
        self.0.status == Some(StatusCode::NOT_FOUND)
            && !codes.is_empty()
            && codes.iter().map(String::as_str).all(absent)
    }

    pub(super) fn with_class(mut self, class: Class) -> Self {
        self.0.class = class;
        self
    }

    pub(super) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Puts `words` in front of the message.
    pub(super) fn prefixed(mut self, words: impl fmt::Display) -> Self {
        self.0.cause.message = format!("{words}: {}", self.0.cause.message);
        self
    }

    /// Makes the error fit to leave the client: named, free of secrets and of bounded length.
    ///
    /// The first name stays, so a failed sign-in is not blamed on the call that needed it.
    pub(super) fn during(mut self, doing: &str, redactor: &Redactor) -> Self {
        if self.0.doing.is_none() {
            self.0.doing = Some(redactor.redact(doing));
            self.0.cause.message = shortened(redactor.redact(&self.0.cause.message));
        }
        self
    }

    /// Whether this is about something that had to happen first, such as the sign-in.
    pub(super) fn is_from_earlier_call(&self) -> bool {
        self.0.doing.is_some()
    }
}

fn shortened(message: String) -> String {
    let characters: Vec<char> = message.chars().collect();
    if characters.len() <= 2 * KEPT_CHARACTERS {
        return message;
    }
    let start = String::from_iter(&characters[..KEPT_CHARACTERS]);
    let end = String::from_iter(&characters[characters.len() - KEPT_CHARACTERS..]);
    format!("{start} […] {end}")
}

impl fmt::Display for ArmError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { doing, cause, status, request_id, .. } = &*self.0;
        if let Some(doing) = doing {
            write!(f, "could not {doing}: ")?;
        }
        match (cause.code(), cause.message.as_str()) {
            (Some(code), "") => f.write_str(code)?,
            (Some(code), message) => write!(f, "{code}: {message}")?,
            (None, message) => f.write_str(message)?,
        }
        match (status.map(|status| status.as_u16()), request_id) {
            (Some(status), Some(id)) => write!(f, " (HTTP {status}, request id {id})"),
            (Some(status), None) => write!(f, " (HTTP {status})"),
            (None, Some(id)) => write!(f, " (request id {id})"),
            (None, None) => Ok(()),
        }
    }
}

impl std::error::Error for ArmError {}

impl From<ArmError> for StepError {
    fn from(error: ArmError) -> Self {
        let kind = if error.is_transient() { ErrorKind::Transient } else { ErrorKind::Final };
        let mut converted = Self::new(error.0.kind.unwrap_or(kind), error.to_string());
        converted.help = error.0.help;
        converted
    }
}

//! Exit codes, and the errors that end a command before or outside a run.

use std::process::ExitCode;

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme};
use replank_engine::{JournalError, Problems, RunError, Status, StepError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    Invalid = 2,
    Refused = 3,
    Suspended = 4,
    Locked = 5,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Succeeded => Self::Done,
            Status::Failed => Self::Failed,
            Status::Refused => Self::Refused,
            Status::Suspended => Self::Suspended,
            Status::Locked => Self::Locked,
            Status::Interrupted => Self::Interrupted,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// What ends a command without a run's verdict.
#[derive(Debug)]
pub(crate) enum Fatal {
    Workflow(Problems),
    Plain { exit: Exit, message: String, help: Option<String> },
}

impl Fatal {
    pub fn new(exit: Exit, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Plain { exit, message: message.into(), help: Some(help.into()) }
    }

    pub fn invalid(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(Exit::Invalid, message, help)
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Workflow(_) => Exit::Invalid,
            Self::Plain { exit, .. } => *exit,
        }
    }

    pub fn message(&self) -> String {
        match self {
            Self::Workflow(problems) => problems.to_string(),
            Self::Plain { message, .. } => message.clone(),
        }
    }

    /// As the error of the step that has met it.
    pub fn into_error(self) -> StepError {
        let mut error = StepError::failed(self.message());
        // The message of a workflow's problems has their advice.
        if let Self::Plain { help, .. } = self {
            error.help = help;
        }
        error
    }

    pub fn render(&self) -> String {
        let problems = match self {
            Self::Workflow(problems) => problems,
            Self::Plain { message, help, .. } => {
                return crate::progress::error_text(message, help.as_deref());
            }
        };
        let theme = if console::colors_enabled_stderr() {
            GraphicalTheme::unicode()
        } else {
            GraphicalTheme::unicode_nocolor()
        };
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        let mut text = String::new();
        for problem in problems.iter() {
            handler.render_report(&mut text, problem).ok();
            text.push('\n');
        }
        let count = problems.iter().len();
        format!(
            "{text}{count} {}; nothing was run",
            if count == 1 { "mistake" } else { "mistakes" }
        )
    }

    fn of(exit: Exit, error: &dyn Diagnostic) -> Self {
        Self::Plain {
            exit,
            message: error.to_string(),
            help: error.help().map(|help| help.to_string()),
        }
    }
}

impl From<Problems> for Fatal {
    fn from(problems: Problems) -> Self {
        Self::Workflow(problems)
    }
}

/// Outside a run, a step's error is about something that the user gave.
impl From<StepError> for Fatal {
    fn from(error: StepError) -> Self {
        Self::Plain { exit: Exit::Invalid, message: error.message, help: error.help }
    }
}

impl From<JournalError> for Fatal {
    fn from(error: JournalError) -> Self {
        Self::of(Exit::Failed, &error)
    }
}

impl From<RunError> for Fatal {
    fn from(error: RunError) -> Self {
        Self::of(
            if matches!(error, RunError::Changed { .. }) { Exit::Invalid } else { Exit::Failed },
            &error,
        )
    }
}

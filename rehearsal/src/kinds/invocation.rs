//! What a kind may use of the real machine before a rehearsal starts, and how that can fail.

use std::path::PathBuf;

use replank_engine::host::Host;
use replank_engine::{Given, StepError, Value};
use replank_kubernetes::kind::ConnectionFlags;

type RunStep<'a> = &'a dyn Fn(&str, &[(&str, String)], Host) -> Result<Value, SetupError>;

/// The `rehearse` command that was given.
pub struct Invocation<'a> {
    /// Its inputs.
    pub given: &'a mut Given,
    /// The connection flags on its command line.
    pub flags: &'a ConnectionFlags,
    /// The path that its profile has for a connection flag. The profile's secrets are never read.
    pub path_in_profile: &'a dyn Fn(&str) -> Result<Option<PathBuf>, SetupError>,
    /// The real files and programs, with no network and no cluster.
    pub host: Host,
    /// Runs one step with these inputs on this host, and gives its outputs.
    pub run_step: RunStep<'a>,
}

/// Why there is no cluster to rehearse on.
#[derive(Debug)]
pub enum SetupError {
    /// Something that the user gave is wrong.
    Invalid(StepError),
    /// The snapshot is not one that its kind can simulate.
    Unfit(StepError),
    /// A step of [`Invocation::run_step`] failed or refused.
    Step(StepError),
}

impl SetupError {
    /// What is wrong, and what to do about it.
    pub fn invalid(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Invalid(StepError::failed(message).help(help))
    }

    pub(crate) fn of_version(why: String) -> Self {
        Self::invalid(why, "check the version to upgrade to")
    }
}

impl From<StepError> for SetupError {
    fn from(error: StepError) -> Self {
        Self::Invalid(error)
    }
}

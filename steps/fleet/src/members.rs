//! How the steps reach a fleet's clusters.

use std::sync::Arc;

use async_trait::async_trait;
use replank_engine::{Check, Context, StepError, Stopper, Window};
use tokio::sync::watch;

use crate::places::Places;
use crate::{Checked, Ending};

/// What only reads a fleet's clusters.
#[async_trait]
pub trait Members: Send + Sync {
    /// Does a dry run of the pipeline on one.
    async fn check(&self, cluster: &str) -> Checked;

    /// Runs the gate of its stage once.
    async fn ask_gate(&self, cluster: &str) -> Result<Check<()>, StepError>;

    /// When it may be changed.
    fn window(&self, cluster: &str) -> Option<Window>;
}

/// What changes them.
#[async_trait]
pub trait Runner: Send + Sync {
    /// Comes before a cluster's check. An error blocks it, and `true` says that its run is under way already, and needs no check.
    async fn prepare(&self, _context: &Context, _cluster: &str) -> Result<bool, StepError> {
        Ok(false)
    }

    /// Starts or resumes a cluster's run, and returns once that has ended. An error counts as its failure.
    ///
    /// It says how far the run is with [`Context::waiting`], and stops it in good order when `stopper` does.
    async fn run(
        &self,
        context: &Context,
        cluster: &str,
        stopper: Stopper,
    ) -> Result<Ending, StepError>;
}

/// The client of the `fleet/*` steps, for one process of a fleet's run.
pub struct Fleet {
    pub(crate) members: Arc<dyn Members>,
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) stopper: Stopper,
    pub(crate) waits: bool,
    pub(crate) places: watch::Sender<Places>,
}

impl Fleet {
    /// `stopper` is that of the fleet's own run. With `waits`, the run stays for windows however far off they are.
    pub fn new(
        members: Arc<dyn Members>,
        runner: Arc<dyn Runner>,
        stopper: Stopper,
        waits: bool,
    ) -> Self {
        Self { members, runner, stopper, waits, places: watch::Sender::default() }
    }

    pub(crate) fn of(context: &Context) -> Result<&Self, StepError> {
        context.host().client().ok_or_else(|| {
            StepError::failed("this run has no fleet").help("the step is for `replank fleet`")
        })
    }
}

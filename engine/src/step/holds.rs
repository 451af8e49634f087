//! Work that a step leaves running until its block ends.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::Context;
use crate::run::Stop;
use crate::{Outcome, StepError, StepPath, Value};

/// Work that a held step left running.
pub(crate) struct Hold {
    pub path: StepPath,
    pub work: BoxFuture<'static, Result<(), StepError>>,
}

/// Where a block receives the work of its held steps.
#[derive(Clone)]
pub(crate) struct Holds {
    pub sender: UnboundedSender<Hold>,
    pub release: Release,
}

/// Tells a held step that its block has ended.
#[derive(Debug, Clone, Default)]
pub struct Release {
    requested: CancellationToken,
    /// Why the block did not finish, if it did not.
    stop: Arc<OnceLock<Stop>>,
}

impl Release {
    /// Returns once the block has ended and its cleanups have run.
    pub async fn requested(&self) {
        self.requested.cancelled().await;
    }

    /// Once it is requested: how the run ends if the block is all of it. It has no outputs.
    pub fn outcome(&self, context: &Context) -> Outcome {
        context.session.outcome(self.stop.get().cloned().map_or(Ok(Value::Null), Err))
    }

    pub(crate) fn request(&self, stop: Option<&Stop>) {
        stop.inspect(|it| _ = self.stop.set((*it).clone()));
        self.requested.cancel();
    }
}

impl Context {
    /// Leaves `work` running until the enclosing block ends. If it fails, the run stops.
    ///
    /// It must return soon after [`Release::requested`] does. Only a [`Step::HELD`](super::Step::HELD) step may call this.
    pub fn hold<F>(&self, work: impl FnOnce(Release) -> F) -> Result<(), StepError>
    where
        F: Future<Output = Result<(), StepError>> + Send + 'static,
    {
        let holds = self
            .holds
            .as_ref()
            .ok_or_else(|| StepError::failed("only a held step can leave work running"))?;
        let hold = Hold { path: self.path.clone(), work: Box::pin(work(holds.release.clone())) };
        holds.sender.send(hold).map_err(|_| StepError::failed("the step's block has already ended"))
    }
}

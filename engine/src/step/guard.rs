//! What a run asks about its cluster, of which the engine itself knows nothing.

use async_trait::async_trait;

use super::{Context, Declaration, Effect, Step};
use crate::builtin::Script;
use crate::host::Host;
use crate::run::CLUSTER_UID;
use crate::{ErrorKind, StepError};

/// Keeps a run from changing a cluster that is not its to change. See [`Registry::guarded_by`](super::Registry::guarded_by).
#[async_trait]
pub trait ClusterGuard: Send + Sync {
    /// Called before each step that changes something, whoever wrote it. An error is that step's, and it does not run.
    async fn before_change(&self, context: &Context) -> Result<(), StepError>;

    /// Called before the first change of each turn, so that what an operator has just asked is known.
    async fn before_turn(&self, _context: &Context) -> Result<(), StepError> {
        Ok(())
    }

    /// The UID of the host's cluster, if it answers at once. It is asked only if an unfinished run has reached one.
    async fn cluster_uid(&self, host: &Host) -> Option<String>;
}

impl Declaration {
    /// A script changes things only through the steps that it calls, and what a gate may call leaves the cluster alone.
    pub(crate) fn may_change_cluster(&self) -> bool {
        self.effect == Effect::Changes && !self.in_gates && self.name != Script::NAME
    }
}

impl Context {
    /// Ties the run to the cluster with this UID. If it is tied to another, nothing more is changed, not even by cleanups.
    pub fn tie_to_cluster(&self, uid: &str) -> Result<(), StepError> {
        match self.recall_for_run::<String>(CLUSTER_UID)? {
            None => self.remember_for_run(CLUSTER_UID, &uid),
            Some(own) if own == uid => Ok(()),
            Some(own) => Err(StepError::new(
                ErrorKind::Locked,
                format!("this run began on the cluster {own}, but the one that answers is {uid}"),
            )
            .help("check where the server's address leads, then run the same command again")),
        }
    }
}

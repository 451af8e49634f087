//! The cleanups that a step leaves, and what a step may do when it runs as one.

use serde::Serialize;

use super::context::to_json;
use super::{Context, Step};
use crate::StepError;
use crate::event::{Cleanup, CleanupKind, EventKind};
use crate::run::CLEANUP_TIMEOUT;
use crate::value::Value;

/// A pending cleanup of a step. See [`Context::dismiss`].
#[derive(Debug)]
pub struct CleanupId(u64);

impl Context {
    /// Has `S` run when the enclosing block ends, however it ends. Call it before acting.
    pub fn defer<S: Step<Inputs: Serialize>>(
        &self,
        inputs: &S::Inputs,
    ) -> Result<CleanupId, StepError> {
        self.add_cleanup(CleanupKind::Defer, S::NAME, to_json(inputs)?)
    }

    /// Has `S` run if the enclosing block fails. Call it before acting.
    pub fn undo<S: Step<Inputs: Serialize>>(
        &self,
        inputs: &S::Inputs,
    ) -> Result<CleanupId, StepError> {
        self.add_cleanup(CleanupKind::Undo, S::NAME, to_json(inputs)?)
    }

    /// Takes back a pending cleanup of this step.
    pub fn dismiss(&self, CleanupId(id): CleanupId) {
        self.record(EventKind::CleanupDismissed { id });
    }

    /// For a step that runs as a cleanup: it fails with `error`, but does not stay pending.
    ///
    /// A failed undo is tried again before its block runs again, so one that can never succeed would block the run for good.
    pub fn give_up(&self, error: StepError) -> StepError {
        self.as_cleanups().into_iter().for_each(|cleanup| self.dismiss(CleanupId(cleanup.id)));
        error
    }

    /// For a step that runs as a cleanup: it has brought something back, which the ending and the report then say.
    ///
    /// The cleanups that failed before it are tried once more, since they may have failed for want of that.
    pub fn restored(&self, what: impl AsRef<str>) {
        self.warn(&what);
        self.session.note_restored(self.host().redactor.redact(what.as_ref()));
    }

    /// Whether this step runs as a cleanup of a block that has not failed: it succeeded, or was suspended or interrupted.
    pub fn follows_no_failure(&self) -> bool {
        self.as_cleanups().iter().any(|cleanup| !self.session.has_failed(&cleanup.block))
    }

    /// For a step that runs as a defer: its whole block runs again on resume, as after an undo. Call it before acting.
    pub fn reset_block(&self) -> Result<(), StepError> {
        for cleanup in self.as_cleanups() {
            self.session.recorder.record(&cleanup.block, EventKind::BlockReset);
        }
        self.session.recorder.commit()
    }

    /// The pending cleanups that this step is running as.
    fn as_cleanups(&self) -> Vec<Cleanup> {
        let is_this = |cleanup: &&Cleanup| cleanup.step.cleanup(cleanup.kind) == self.path;
        self.session
            .recorder
            .read(|state| state.pending_cleanups().filter(is_this).cloned().collect())
    }

    /// Passes the point of no return, as `commit: true` does: the enclosing block's undos are dropped.
    pub fn commit(&self) -> Result<(), StepError> {
        self.session.drop_undos(&self.block);
        self.session.recorder.commit()
    }

    /// For a step that runs as a cleanup: the next item of the enclosing loop need not wait for it.
    ///
    /// The loop itself still does. It has no effect unless this is the last cleanup of an item that has succeeded.
    pub fn leave_window(&self) {
        let Some(item) = self.path.enclosing_item() else { return };
        let is_last = self.session.recorder.read(|state| {
            let mut pending = state.pending_within(&item).into_iter();
            let is_this = |it: &Cleanup| it.block == item && it.step.cleanup(it.kind) == self.path;
            pending.next().is_some_and(is_this) && pending.next().is_none()
        });
        if is_last {
            self.session.leave_window(&item);
        }
    }

    fn add_cleanup(
        &self,
        kind: CleanupKind,
        uses: &str,
        inputs: serde_json::Value,
    ) -> Result<CleanupId, StepError> {
        let step = (self.session.registry.get(uses)).ok_or_else(|| {
            StepError::failed(format!("the cleanup step `{uses}` is not registered"))
        })?;
        let declaration = step.declaration();
        let with = self.storable(Value::from_json(inputs, &declaration.inputs))?;
        let (step, block, uses) = (self.path.clone(), self.block.clone(), uses.to_owned());
        let timeout = declaration.timeout.unwrap_or(CLEANUP_TIMEOUT);
        let id = self.session.add_cleanup(Cleanup {
            id: 0,
            kind,
            step,
            declared: false,
            block,
            uses,
            with,
            timeout,
        });
        self.session.recorder.commit().map(|()| CleanupId(id))
    }
}

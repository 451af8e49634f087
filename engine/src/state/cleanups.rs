//! The cleanups that have yet to run.

use std::collections::{BTreeMap, BTreeSet};

use super::{RunState, within};
use crate::StepPath;
use crate::event::{Cleanup, CleanupKind};

#[derive(Debug, Default)]
pub(super) struct PendingCleanups {
    by_id: BTreeMap<u64, Pending>,
    by_block: BTreeMap<StepPath, BTreeSet<u64>>,
    last_id: u64,
}

#[derive(Debug)]
struct Pending {
    cleanup: Cleanup,
    /// An undo whose block has been reset. It runs before the block does again.
    is_overdue: bool,
}

impl PendingCleanups {
    pub fn remove(&mut self, id: u64) -> Option<Cleanup> {
        let Pending { cleanup, .. } = self.by_id.remove(&id)?;
        let ids = self.by_block.get_mut(&cleanup.block);
        if ids.is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
            self.by_block.remove(&cleanup.block);
        }
        Some(cleanup)
    }

    pub fn drop_undos(&mut self, block: &StepPath) {
        for id in Vec::from_iter(self.undos_of(block).map(|it| it.cleanup.id)) {
            self.remove(id);
        }
    }

    fn undos_of(&self, block: &StepPath) -> impl Iterator<Item = &Pending> {
        let all =
            self.by_block.get(block).into_iter().flatten().filter_map(|id| self.by_id.get(id));
        all.filter(|it| it.cleanup.kind == CleanupKind::Undo)
    }
}

impl RunState {
    pub(super) fn add_cleanup(&mut self, cleanup: &Cleanup) {
        let PendingCleanups { by_id, by_block, last_id } = &mut self.cleanups;
        *last_id = cleanup.id;
        by_block.entry(cleanup.block.clone()).or_default().insert(cleanup.id);
        by_id.insert(cleanup.id, Pending { cleanup: cleanup.clone(), is_overdue: false });
    }

    /// The reset comes at the start, since a cleanup that was cut short may already have acted.
    pub(super) fn start_cleanup(&mut self, id: u64) {
        let Some(Pending { cleanup, .. }) = self.cleanups.by_id.get(&id) else { return };
        let is_undo = cleanup.kind == CleanupKind::Undo;
        let part = if is_undo { cleanup.block.clone() } else { cleanup.step.clone() };
        if is_undo {
            for it in self.cleanups.by_id.values_mut().filter(|it| part.contains(&it.cleanup.block))
            {
                it.is_overdue |= it.cleanup.kind == CleanupKind::Undo;
            }
        }
        self.results.forget(&part);
        part.enclosing_loop().inspect(|looping| self.results.reopen(looping));
    }

    pub(super) fn finish_cleanup(&mut self, id: u64) {
        if let Some(cleanup) = self.cleanups.remove(id) {
            self.results.forget(&cleanup.step.cleanup(cleanup.kind));
        }
    }

    /// Oldest first. They run in the opposite order.
    pub fn pending_cleanups(&self) -> impl DoubleEndedIterator<Item = &Cleanup> {
        self.cleanups.by_id.values().map(|it| &it.cleanup)
    }

    /// Whether the cleanup with this [`Cleanup::id`] has yet to run.
    pub fn is_pending(&self, id: u64) -> bool {
        self.cleanups.by_id.contains_key(&id)
    }

    /// The pending cleanups of the block, and of those inside it. Oldest first.
    pub(crate) fn pending_within(&self, block: &StepPath) -> Vec<&Cleanup> {
        let ids = BTreeSet::from_iter(within(&self.cleanups.by_block, block).flat_map(|it| it.1));
        ids.into_iter().filter_map(|id| Some(&self.cleanups.by_id.get(id)?.cleanup)).collect()
    }

    pub(crate) fn next_cleanup_id(&self) -> u64 {
        self.cleanups.last_id + 1
    }

    pub(crate) fn has_undos(&self, block: &StepPath) -> bool {
        self.cleanups.undos_of(block).next().is_some()
    }

    /// Whether the block began to run its undos, and did not get through them.
    pub(crate) fn is_unwinding(&self, block: &StepPath) -> bool {
        self.cleanups.undos_of(block).any(|it| it.is_overdue)
    }
}

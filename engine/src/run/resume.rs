//! What runs again when an unfinished block or loop is entered again. Pure decisions.

use indexmap::IndexMap;

use crate::check::{Block, Node};
use crate::event::LoopItem;
use crate::state::{Progress, RunState};
use crate::{Effect, StepPath};

/// For each step of the block, whether its earlier result stands.
pub(super) fn standing(block: &Block, path: &StepPath, state: &RunState) -> Vec<bool> {
    let mut stands = vec![false; block.nodes.len()];
    if block.reach == Effect::Reads && !path.is_root() {
        return stands;
    }
    for (position, node) in block.nodes.iter().enumerate().rev() {
        let mut dependants = node.needed_by.iter().map(|later| stands[*later]);
        stands[position] = match state.progress(&path.child(&node.id)) {
            Progress::NotStarted | Progress::Unfinished => false,
            // Running it now would put it after a step that needs it.
            Progress::Skipped => dependants.any(|stands| stands),
            Progress::Succeeded if is_held(node) => false,
            Progress::Succeeded if lasts(node) => true,
            // What was read is stale, which matters only if something has yet to use it.
            Progress::Succeeded => !node.read_by_outputs && dependants.all(|stands| stands),
        };
    }
    stands
}

pub(super) fn is_held(node: &Node) -> bool {
    node.step().is_some_and(|step| step.declaration().held)
}

/// Changes stay done, and a finished block is never entered again. A sub-workflow that only reads is a step that reads.
pub(super) fn lasts(node: &Node) -> bool {
    match node.block() {
        Some(block) => node.uses().is_none() || block.reach != Effect::Reads,
        None => !is_held(node) && node.effect() == Some(Effect::Changes),
    }
}

/// Items that were begun are kept: first those that the new list lacks, then the rest in its order.
/// One keeps its old value only if it has finished or something rests on that value.
pub(super) fn merge_items(new: Vec<LoopItem>, path: &StepPath, state: &RunState) -> Vec<LoopItem> {
    let has_cleanup =
        |item: &StepPath| state.pending_cleanups().any(|cleanup| item.contains(&cleanup.step));
    let was_begun =
        |item: &StepPath| state.progress(item) != Progress::NotStarted || has_cleanup(item);
    let is_bound = |item: &StepPath| {
        state.progress(item) == Progress::Succeeded
            || state.has_standing_change(item)
            || has_cleanup(item)
    };
    let begun = state.items(path).iter().filter(|item| was_begun(&path.item(&item.key)));
    let mut begun: IndexMap<&str, &LoopItem> =
        begun.map(|item| (item.key.as_str(), item)).collect();
    let merge = |item: LoopItem| {
        begun
            .shift_remove(item.key.as_str())
            .filter(|old| is_bound(&path.item(&old.key)))
            .cloned()
            .unwrap_or(item)
    };
    let listed: Vec<LoopItem> = new.into_iter().map(merge).collect();
    begun.into_values().cloned().chain(listed).collect()
}

//! What runs again when an unfinished block or loop is entered again. Pure decisions.

use indexmap::IndexMap;

use super::state::{Progress, RunState};
use crate::check::{Block, Node};
use crate::event::LoopItem;
use crate::{Effect, StepPath};

/// For each step of the block, whether its earlier result stands.
pub(super) fn standing(block: &Block, path: &StepPath, state: &RunState) -> Vec<bool> {
    let mut stands = vec![false; block.nodes.len()];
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

fn is_held(node: &Node) -> bool {
    node.step().is_some_and(|step| step.declaration().held)
}

/// Changes stay done, and a finished block is never entered again.
pub(super) fn lasts(node: &Node) -> bool {
    !is_held(node) && node.effect().is_none_or(|effect| effect == Effect::Changes)
}

/// Items that were begun keep their value. Those that the new list lacks go first, and the rest
/// follow its order. Items that were never begun give way to the new list.
pub(super) fn merge_items(new: Vec<LoopItem>, path: &StepPath, state: &RunState) -> Vec<LoopItem> {
    let owes = |item: &StepPath| state.owed().any(|cleanup| item.contains(&cleanup.step));
    let was_begun = |item: &&LoopItem| {
        let item = path.item(&item.key);
        state.progress(&item) != Progress::NotStarted || owes(&item)
    };
    let mut begun: IndexMap<&str, &LoopItem> =
        state.items(path).iter().filter(was_begun).map(|it| (it.key.as_str(), it)).collect();
    let listed: Vec<LoopItem> = new
        .into_iter()
        .map(|item| begun.shift_remove(item.key.as_str()).cloned().unwrap_or(item))
        .collect();
    begun.into_values().cloned().chain(listed).collect()
}

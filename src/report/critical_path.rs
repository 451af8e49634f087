//! The chain of steps of which each started when the one before it ended.

use std::collections::{BTreeMap, BTreeSet};

use replank_engine::{Attempt, Outline, RunState, StepStatus};

/// For each place in the workflow, the places in its block that it needs, directly or not.
type Needs = BTreeMap<String, BTreeSet<String>>;

/// The indices of the attempts on it. The run would have ended sooner if any of them had.
pub(super) fn critical_path(run: &RunState, outline: &[Outline]) -> BTreeSet<usize> {
    let mut needs = Needs::new();
    collect_needs("", outline, &mut needs);
    let mut ended = Vec::from_iter(run.attempts().iter().filter(|step| step.acts()));
    ended.sort_by_key(|step| step.last_event);
    // A step that a failure stops is not what the rest then waited for.
    ended.dedup_by(|next, last| {
        last.status == StepStatus::Failed
            && next.status == StepStatus::Stopped
            && next.first_event < last.last_event
    });
    let before = |step: &&Attempt| {
        let mut nested = std::iter::successors(Some(*step), |it| run.parent(it));
        nested.find_map(|it| awaited(it, run.parent(it), &ended, &needs))
    };
    std::iter::successors(ended.last().copied(), before).map(|step| step.index).collect()
}

fn collect_needs(block: &str, steps: &[Outline], needs: &mut Needs) {
    for step in steps {
        let direct = Vec::from_iter(step.needs.iter().map(|id| format!("{block}{id}")));
        let indirect = direct.iter().filter_map(|place| needs.get(place)).flatten();
        let all = BTreeSet::from_iter(indirect.chain(&direct).cloned());
        needs.insert(format!("{block}{}", step.id), all);
        collect_needs(&format!("{block}{}/", step.id), &step.steps, needs);
    }
}

/// The step within `block` whose end let `step` start. It has none if it started with the block.
fn awaited<'a>(
    step: &Attempt,
    block: Option<&Attempt>,
    ended: &[&'a Attempt],
    needs: &Needs,
) -> Option<&'a Attempt> {
    // An item or a cleanup has no `needs`, and starts when anything in its loop or block ends.
    let is_item = step.path.enclosing_loop().is_some();
    let needs = needs.get(&step.path.without_keys()).filter(|_| !is_item);
    let is_awaited = |other: &Attempt| {
        let is_needed = |needs: &BTreeSet<String>| {
            other.path.ancestors().any(|it| it == step.path || needs.contains(&it.without_keys()))
        };
        block.is_none_or(|block| block.path.contains(&other.path))
            && (other.resumes < step.resumes || needs.is_none_or(is_needed))
    };
    let earlier = &ended[..ended.partition_point(|it| it.last_event < step.first_event)];
    let since_the_block_began =
        |it: &&Attempt| block.is_none_or(|block| it.last_event > block.first_event);
    earlier.iter().rev().copied().take_while(since_the_block_began).find(|it| is_awaited(it))
}

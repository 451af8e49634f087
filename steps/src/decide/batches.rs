//! A scale set's instances go in batches: its capacity is one absolute number, which is safe to send only while no instance is being deleted.

use std::collections::BTreeMap;

use super::inventory::Machine;
use super::plan::Assignments;

/// The machines by the number of their batch. `old` is in the order in which they are to go.
///
/// The lowest batch of an earlier plan keeps its number and its machines, since it may have been begun.
pub(super) fn into_batches<'a>(
    old: &[&'a Machine],
    size: usize,
    canary: bool,
    assignments: &mut Assignments,
) -> BTreeMap<u32, Vec<&'a Machine>> {
    let Some(first) = old.first() else { return BTreeMap::new() };
    let prefix = format!("{} ", first.pool);
    let key = |machine: &Machine| format!("{prefix}{}", machine.vm_id);
    let earlier = |machine: &Machine| assignments.get(&key(machine)).copied();
    let is_begun = |machine: &Machine| machine.under_way || machine.successor_index.is_some();
    let lowest = old.iter().filter_map(|machine| earlier(machine)).min();
    let unused = assignments
        .iter()
        .filter(|(key, _)| key.starts_with(&prefix))
        .map(|(_, number)| number + 1)
        .max();
    let start = lowest.or(unused).unwrap_or(1);

    let (mut leading, mut rest) = (Vec::new(), Vec::new());
    for &machine in old {
        let leads = match lowest {
            Some(_) => earlier(machine) == lowest && (leading.len() < size || is_begun(machine)),
            None => is_begun(machine) || canary && leading.is_empty(),
        };
        if leads { &mut leading } else { &mut rest }.push(machine);
    }
    let all = [leading].into_iter().chain(rest.chunks(size.max(1)).map(<[_]>::to_vec));
    let batches: BTreeMap<_, _> = (start..).zip(all.filter(|batch| !batch.is_empty())).collect();
    for (number, batch) in &batches {
        assignments.extend(batch.iter().map(|machine| (key(machine), *number)));
    }
    batches
}

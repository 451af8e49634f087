//! A scale set's instances go in batches: its capacity is one absolute number, which is safe to send only while no instance is being deleted.

use std::collections::{BTreeMap, BTreeSet};

use super::Assignments;
use crate::inventory::Machine;

/// The machines by the number of their batch. `old` is in the order in which they are to go.
///
/// The lowest batch of an earlier plan keeps its number and its machines, since it may have been begun.
pub(crate) fn into_batches<'a>(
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

    let any_begun = old.iter().any(|machine| is_begun(machine));
    let (mut leading, mut rest) = (Vec::new(), Vec::new());
    for &machine in old {
        let leads = match lowest {
            Some(_) => earlier(machine) == lowest && (leading.len() < size || is_begun(machine)),
            None if any_begun => is_begun(machine),
            None => canary && leading.iter().all(|it: &&Machine| it.zone != machine.zone),
        };
        if leads { &mut leading } else { &mut rest }.push(machine);
    }
    let rest = zone_by_zone(rest);
    let all = [leading].into_iter().chain(rest.chunks(size.max(1)).map(<[_]>::to_vec));
    let batches: BTreeMap<_, _> = (start..).zip(all.filter(|batch| !batch.is_empty())).collect();
    for (number, batch) in &batches {
        assignments.extend(batch.iter().map(|machine| (key(machine), *number)));
    }
    batches
}

/// Azure puts each new instance in the zone that has fewest. So only a batch with as many from
/// every zone gets its successors where the old ones are, and their pods' volumes.
pub(crate) fn batch_size(surge: u32, pool: &[Machine]) -> u32 {
    let zones: BTreeSet<_> = pool.iter().map(|machine| &machine.zone).collect();
    let zones = u32::try_from(zones.len()).unwrap_or(u32::MAX).max(1);
    if surge == 0 { 0 } else { (surge - surge % zones).max(zones) }
}

/// The first of each zone, then the second of each, and so on.
fn zone_by_zone(machines: Vec<&Machine>) -> Vec<&Machine> {
    let mut seen = BTreeMap::new();
    let ranked = machines
        .into_iter()
        .map(|it| (*seen.entry(&it.zone).and_modify(|rank| *rank += 1).or_insert(0), it));
    let mut ranked: Vec<(u32, &Machine)> = ranked.collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, machine)| machine).collect()
}

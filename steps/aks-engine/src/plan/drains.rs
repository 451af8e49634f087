//! An aks-engine plan as the forecast of its drains takes it.

use std::collections::BTreeMap;

use replank_kubernetes::forecast::{Departure, Group, Stage, Way};

use super::{Batch, Plan, PoolPlan, Replacement};
use crate::inventory::{Inventory, Pool};

pub(crate) fn drains(
    plan: &Plan,
    cluster: &Inventory,
    canary: bool,
    masters_last: bool,
) -> Vec<Stage> {
    let pools = plan.pool_order.iter().filter_map(|name| plan.pools.get_key_value(name));
    let groups = pools.map(|(name, pool)| group(pool, cluster.pools.get(name), canary));
    let mut stages = match plan.pools_at_once {
        0 | 1 => groups.map(|group| vec![group]).collect(),
        _ => vec![groups.collect()],
    };
    let masters = vec![Group::one_at_a_time(plan.masters.iter().map(departure))];
    stages.insert(if masters_last { stages.len() } else { 0 }, masters);
    stages
}

fn group(plan: &PoolPlan, pool: Option<&Pool>, canary: bool) -> Group {
    let mut nodes = Vec::from_iter(plan.nodes.iter().map(departure));
    let Some((set, pool)) = plan.scale_set.as_ref().zip(pool) else {
        return Group { nodes, window: plan.window, canary };
    };
    let zones = pool.scale_set.as_ref().map_or(&[][..], |it| &it.zones);
    let zone_of = BTreeMap::from_iter(
        pool.machines.iter().filter_map(|it| Some((&*it.name, it.zone.as_deref()?))),
    );
    for zone in
        zones.iter().filter(|zone| is_emptied(zone, zones, &zone_of, &set.batches, Ties::Lost))
    {
        let is_certain = is_emptied(zone, zones, &zone_of, &set.batches, Ties::Won);
        for node in nodes.iter_mut().filter(|it| zone_of.get(&*it.name) == Some(&&**zone)) {
            node.zones = zones.iter().filter(|it| !is_certain || *it != zone).cloned().collect();
        }
    }
    Group { nodes, window: plan.window, canary: false }
}

fn departure(machine: &Replacement) -> Departure {
    let way = match (machine.in_place, machine.keeps_data_disks) {
        (false, _) => Way::Replaced,
        (true, false) => Way::Rebuilt,
        (true, true) => Way::RebuiltWithDisks,
    };
    Departure::new(&machine.name, way)
}

/// Whether a zone gets the new instance when others have as few.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ties {
    Won,
    Lost,
}

/// Whether some batch leaves `zone` without an instance. Azure puts each new one in the zone that has fewest.
fn is_emptied(
    zone: &str,
    zones: &[String],
    zone_of: &BTreeMap<&str, &str>,
    batches: &[Batch],
    ties: Ties,
) -> bool {
    let count = |zone: &str| zone_of.values().filter(|it| **it == zone).count();
    let mut counts = BTreeMap::from_iter(zones.iter().map(|it| (it.as_str(), count(it))));
    let had_some = count(zone) > 0;
    batches.iter().any(|batch| {
        for _ in &batch.nodes {
            let fewest = counts
                .iter_mut()
                .min_by_key(|(it, count)| (**count, (**it == zone) == (ties == Ties::Lost)));
            fewest.into_iter().for_each(|(_, count)| *count += 1);
        }
        for old in batch.nodes.iter().filter_map(|node| zone_of.get(&*node.name)) {
            counts.entry(*old).and_modify(|count| *count -= 1);
        }
        had_some && counts.get(zone) == Some(&0)
    })
}

//! What a plan costs, and the plan in words.

use std::time::Duration;

use replank_engine::{TimeSpan, Version};

use super::{Choices, Plan, PoolPlan};
use crate::inventory::Inventory;

/// Deleting a VM, deploying one and seeing it Ready, as on the twin. A site may differ by a factor of two.
const MACHINE: Duration = Duration::from_secs(480);
/// The last old NIC stays reserved for three minutes, and its disk goes after it.
const CLEARING_AWAY: Duration = Duration::from_secs(240);

/// Fills in the estimate, the downtime and the summary. `etcd` is its version before and after.
pub(crate) fn forecast(
    plan: &mut Plan,
    cluster: &Inventory,
    choices: &Choices,
    settle: TimeSpan,
    etcd: Option<(Version, Version)>,
) {
    let canary = choices.canary;
    let turns = plan.pools.values().map(|pool| turns(pool, canary));
    let turns = if plan.pools_at_once > 1 { turns.max().unwrap_or(0) } else { turns.sum() }
        + plan.masters.len();
    let machines =
        MACHINE.saturating_add(settle.0).saturating_mul(u32::try_from(turns).unwrap_or(u32::MAX));
    let total = if turns == 0 { Duration::ZERO } else { machines.saturating_add(CLEARING_AWAY) };
    plan.estimate = TimeSpan::minutes(total.as_secs().div_ceil(60));
    let is_lone = cluster.masters.machines.len() == 1 && !plan.masters.is_empty();
    plan.api_downtime = is_lone.then_some(TimeSpan(MACHINE));
    plan.summary = describe(plan, cluster, choices, etcd);
}

fn turns(pool: &PoolPlan, canary: bool) -> usize {
    let canaries = usize::from(canary).min(pool.nodes.len());
    match &pool.scale_set {
        Some(set) => set.batches.len(),
        None => canaries + (pool.nodes.len() - canaries).div_ceil(pool.window.max(1) as usize),
    }
}

fn describe(
    plan: &Plan,
    cluster: &Inventory,
    choices: &Choices,
    etcd: Option<(Version, Version)>,
) -> String {
    let (canary, mut lines) = (choices.canary, Vec::new());
    if !plan.masters.is_empty() {
        let names = Vec::from_iter(plan.masters.iter().map(|it| it.name.as_str()));
        lines.push(format!(
            "control-plane nodes: {} to rebuild, one at a time: {}",
            names.len(),
            names.join(", ")
        ));
    }
    lines.extend(
        etcd.filter(|(from, to)| from != to)
            .map(|(from, to)| format!("etcd goes from {from} to {to}")),
    );
    lines.extend(plan.api_downtime.map(|time| {
        format!("there is one control-plane node, so the Kubernetes API will be down while it is rebuilt, for about {time}")
    }));
    for (name, pool) in plan.pools.iter().filter(|(_, pool)| !pool.nodes.is_empty()) {
        let how = if cluster.pools.get(name).is_some_and(|pool| pool.data_disks) {
            "in place, so that each keeps its data disks"
        } else if pool.nodes.iter().all(|node| node.in_place) {
            "in place"
        } else {
            "each after its successor is Ready"
        };
        let lead =
            if canary && pool.window > 1 && pool.nodes.len() > 1 { ", after a canary" } else { "" };
        let names = Vec::from_iter(pool.nodes.iter().map(|it| it.name.as_str()));
        lines.push(format!(
            "pool {name}: {} to replace, {} at a time, {how}{lead}: {}",
            names.len(),
            pool.window,
            names.join(", ")
        ));
    }
    if lines.iter().filter(|line| line.starts_with("pool ")).count() > 1 {
        lines.push(format!(
            "the pools go {}",
            if plan.pools_at_once > 1 { "side by side" } else { "in turn" }
        ));
    }
    for agent in plan.pools.values().flat_map(|pool| &pool.nodes).filter(|it| it.in_place) {
        lines.extend(choices.tied.get(&agent.name).map(|workload| {
            format!("{} is rebuilt under its name, since {workload} is tied to that", agent.name)
        }));
    }
    let last = plan
        .replaced
        .iter()
        .filter(|it| choices.last.contains(*it) && !plan.under_way.contains(it));
    let last = Vec::from_iter(last.map(String::as_str));
    if !last.is_empty() {
        lines.push(format!(
            "last in their pools, since a pod there is waited for: {}",
            last.join(", ")
        ));
    }
    let replaced = std::collections::BTreeSet::from_iter(&plan.replaced);
    let done = Vec::from_iter(
        cluster
            .machines()
            .into_iter()
            .filter(|it| it.done && !replaced.contains(&it.name))
            .map(|it| it.name),
    );
    if !done.is_empty() {
        lines.push(format!(
            "skipped, since they are healthy at {}: {}",
            cluster.target,
            done.join(", ")
        ));
    }
    if !plan.left_outdated.is_empty() {
        lines.push(format!(
            "left as they are, since they are out of scope: {}",
            plan.left_outdated.join(", ")
        ));
    }
    if plan.samples.iter().any(|sample| sample.extra_vms.is_some()) {
        lines.push(match plan.surge_cores {
            Some(cores) => format!("the surge takes {cores} more cores at its peak"),
            None => {
                "the surge's cost in cores is unknown, since the region does not say".to_owned()
            }
        });
    }
    lines.push(match plan.replaced.len() {
        0 => "no machine is replaced".to_owned(),
        count => format!(
            "{count} to bring to {}, in about {} at typical Azure times",
            cluster.target, plan.estimate
        ),
    });
    lines.join("\n")
}

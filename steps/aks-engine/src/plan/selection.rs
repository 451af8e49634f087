//! Which pools and machines a run is limited to.

use std::collections::BTreeSet;

use replank_engine::suggest;

use super::Choices;
use crate::inventory::{Inventory, Machine, Pool};
use crate::names::MASTER;

/// With neither list, it is everything. An empty list selects nothing.
#[derive(Default)]
pub(crate) struct Selection {
    is_limited: bool,
    pools: BTreeSet<String>,
    nodes: BTreeSet<String>,
    except: BTreeSet<String>,
}

impl Selection {
    pub fn new(pools: Option<&[String]>, nodes: Option<&[String]>) -> Self {
        let (is_limited, except) = (pools.or(nodes).is_some(), BTreeSet::new());
        Self { is_limited, pools: folded(pools), nodes: folded(nodes), except }
    }

    pub fn without(self, except: &[String]) -> Self {
        Self { except: folded(Some(except)), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.is_limited && self.pools.is_empty() && self.nodes.is_empty()
    }

    pub fn has(&self, machine: &Machine) -> bool {
        (self.has_all_of(&machine.pool) || self.nodes.contains(&machine.name))
            && !self.except.contains(&machine.name)
    }

    pub fn reaches(&self, name: &str, pool: &Pool) -> bool {
        self.has_all_of(name) || pool.machines.iter().any(|machine| self.has(machine))
    }

    fn has_all_of(&self, pool: &str) -> bool {
        !self.is_limited || self.pools.contains(pool)
    }
}

fn folded(names: Option<&[String]>) -> BTreeSet<String> {
    names.into_iter().flatten().map(|name| name.trim().to_lowercase()).collect()
}

fn objection_to_leaving_out(cluster: &Inventory, name: &str) -> Option<(String, String)> {
    let Some(machine) = cluster.machines().into_iter().find(|it| it.name == name) else {
        return Some((
            format!("the cluster has no machine `{name}`"),
            suggest(name, &cluster.names),
        ));
    };
    let (problem, help) = match machine {
        Machine { under_way: true, .. } => (
            "is half rebuilt, so it cannot be left as it is",
            "leave it out of `except`; if `replank skip` has named it, add --fresh",
        ),
        Machine { done: false, pool, .. } if pool == MASTER => (
            "is part of the control plane, which is upgraded whole",
            "name only workers in `except`",
        ),
        _ => return None,
    };
    Some((format!("{name} {problem}"), help.to_owned()))
}

/// What is wrong with the names, or with replacing those machines before the others, and what to do.
pub(crate) fn objection_to_selection(
    cluster: &Inventory,
    choices: &Choices,
) -> Option<(String, String)> {
    let Selection { pools, nodes, except, .. } = &choices.selection;
    if let Some(objection) = except.iter().find_map(|it| objection_to_leaving_out(cluster, it)) {
        return Some(objection);
    }
    let known_pools = || cluster.pools.keys().map(String::as_str).chain([MASTER]);
    if let Some(pool) = pools.iter().find(|pool| known_pools().all(|known| known != *pool)) {
        return Some((format!("the cluster has no pool `{pool}`"), suggest(pool, known_pools())));
    }
    // Once a refresh has replaced a machine, its name may be gone with it.
    let has_begun = choices.also_replace.iter().any(|id| !cluster.vm_ids.contains(id));
    if let Some(node) = nodes.iter().find(|node| !has_begun && !cluster.names.contains(node)) {
        return Some((
            format!("the cluster has no machine `{node}`"),
            suggest(node, &cluster.names),
        ));
    }
    if !(choices.agents
        || choices.selection.is_empty()
        || choices.selection.reaches(MASTER, &cluster.masters))
    {
        return Some((
            "only workers are selected, and --control-plane-only leaves every worker as it is"
                .to_owned(),
            format!(
                "give one of the two; --pools {MASTER},NAME does the control-plane nodes and then that pool"
            ),
        ));
    }
    let stays_older = |master: &&Machine| {
        !(choices.masters && choices.selection.has(master))
            && master.version.as_ref().is_some_and(|version| *version < cluster.target)
    };
    let master = cluster.masters.machines.iter().find(stays_older)?;
    let is_chosen = |(name, pool): (&String, &Pool)| choices.selection.reaches(name, pool);
    (choices.agents && cluster.pools.iter().any(is_chosen)).then(|| {
        (
            format!("{} is not at {} yet, and no kubelet may be newer than an API server", master.name, cluster.target),
            format!("upgrade the control-plane nodes first: use --control-plane-only, or add `{MASTER}` to the pools"),
        )
    })
}

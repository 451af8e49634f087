//! The order of an upgrade, each pool's window, and the index of every successor.

mod batches;
pub(crate) mod direction;
mod drains;
mod inspect_machines;
mod selection;
mod step;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use replank_engine::{Amount, Registry, TimeSpan, Version};
use replank_kubernetes::forecast::Stage;
use replank_kubernetes::workloads::WorkloadId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::batches::{batch_size, into_batches};
use self::selection::Selection;
use crate::inventory::{Inventory, Machine, Pool};
use crate::names::MASTER;

pub(crate) struct Choices {
    pub max_surge: Amount,
    /// The pools whose surge the quota limits.
    pub surge_limits: BTreeMap<String, u32>,
    pub max_unavailable: Amount,
    pub masters: bool,
    pub agents: bool,
    /// Whether the first batch of a scale set is one instance from each zone.
    pub canary: bool,
    pub selection: Selection,
    /// The `vm_id`s of machines to replace even if they are done.
    pub also_replace: BTreeSet<String>,
    /// The machines with a pod that a drain waits for.
    pub last: BTreeSet<String>,
    /// The machines that a workload is tied to by name.
    pub tied: BTreeMap<String, WorkloadId>,
}

/// For each old worker, by name, the index that an earlier plan of this run gave its successor. For an instance, its batch.
pub(crate) type Assignments = BTreeMap<String, u32>;

/// One machine to replace.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Replacement {
    /// The name of the old VM and of its Node.
    pub name: String,
    /// Its pool.
    pub pool: String,
    /// Its number in the pool.
    pub index: u32,
    /// Its `vmId`.
    pub vm_id: String,
    /// The version that it runs.
    pub version: Option<Version>,
    /// The UID of its Node.
    pub node_uid: Option<String>,
    /// The boot that its replacement must differ from.
    pub boot_id: Option<String>,
    /// The name of the new VM, which is the old name where it is rebuilt in place. For an instance, its scale set's.
    pub successor: String,
    /// Whether it is rebuilt in place.
    pub in_place: bool,
    /// Whether it has data disks of its own, which the new VM gets.
    #[serde(default)]
    pub keeps_data_disks: bool,
}

/// One pool's part of the plan.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PoolPlan {
    /// How many machines are replaced at once.
    pub window: u32,
    /// In order: what is half done, what is broken, the rest, and then those with a pod that is waited for.
    pub nodes: Vec<Replacement>,
    /// How that is done in a scale set.
    pub scale_set: Option<ScaleSetPlan>,
    /// What may be down, where the machines are rebuilt in place.
    pub limit: Option<Limit>,
    /// Whether it follows the other pools, since a drain waits for one of its pods.
    #[serde(default)]
    pub goes_last: bool,
}

/// How many machines of a pool may be down at once.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Limit {
    /// That number.
    pub max_unavailable: u32,
    /// The machines that count.
    pub among: Vec<String>,
    /// Those of them that are down, and that the plan leaves alone.
    pub down: Vec<String>,
}

/// A scale set's part of the plan.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ScaleSetPlan {
    /// Whether it needs a new model even if no instance is replaced.
    pub update_model: bool,
    /// The pool's `nodes`, as they go together.
    pub batches: Vec<Batch>,
}

/// Instances whose successors are added at once.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Batch {
    /// Tells it from the others of its pool, also in a later plan of the run.
    pub number: u32,
    /// The instances.
    pub nodes: Vec<Replacement>,
}

/// A VM or a scale set that stands for its pool.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sample {
    /// Its name.
    pub name: String,
    /// The pool.
    pub pool: String,
    /// How many VMs the pool is going to have, at the peak, on top of today's.
    pub extra_vms: Option<u32>,
}

/// What to replace, and how.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Plan {
    /// The control-plane nodes to rebuild, in order: what is half done, then what is broken, then the rest.
    pub masters: Vec<Replacement>,
    /// The worker pools in scope, by name.
    pub pools: BTreeMap<String, PoolPlan>,
    /// Their names, in the order in which they go.
    #[serde(default)]
    pub pool_order: Vec<String>,
    /// How many pools may be replaced side by side.
    pub pools_at_once: usize,
    /// One new VM for each role, to validate before anything is touched.
    pub samples: Vec<Sample>,
    /// The names of the workers to replace.
    pub old_agents: Vec<String>,
    /// The names of the machines that are not done, and that the plan leaves alone.
    pub left_outdated: Vec<String>,
    /// The names of the machines that an earlier run left half rebuilt.
    pub under_way: Vec<String>,
    /// Whether there is nothing to replace.
    pub nothing_to_do: bool,
    /// Whether that is because `pools` or `nodes` was given, and names nothing.
    #[serde(default)]
    pub selects_nothing: bool,
    /// The names of all the machines to replace.
    pub replaced: Vec<String>,
    /// The boot IDs of those machines, none of which may be left afterwards.
    pub old_boots: Vec<String>,
    /// The cores that the surge takes at its peak, if the region tells.
    pub surge_cores: Option<u64>,
    /// For about how long there is no API, where there is one control-plane node.
    pub api_downtime: Option<TimeSpan>,
    /// About how long it all takes, at typical Azure times.
    pub estimate: TimeSpan,
    /// What the control plane runs, unless it stays or its first node is on its way already. For `kube/inspect-apis`.
    pub from: Option<Version>,
    /// For `kube/note-finished`.
    #[serde(default)]
    pub finished: Finished,
    /// For `kube/inspect-workloads`.
    #[serde(default)]
    pub drains: Vec<Stage>,
    /// All this in words.
    pub summary: String,
}

/// How to tell the machines that are done.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Finished {
    /// By this version, unless `also_replace` is given.
    pub version: Option<Version>,
    /// Otherwise they are these, which it does not list.
    pub nodes: Vec<String>,
}

impl Finished {
    fn of(cluster: &Inventory, also_replace: &BTreeSet<String>) -> Self {
        if also_replace.is_empty() {
            return Self { version: Some(cluster.target.clone()), nodes: Vec::new() };
        }
        let new = cluster.machines().into_iter().filter(|it| !also_replace.contains(&it.vm_id));
        Self { version: None, nodes: new.map(|it| it.name).collect() }
    }
}

impl Plan {
    /// Every machine to replace, the control-plane nodes first.
    pub fn replacements(&self) -> impl Iterator<Item = &Replacement> {
        self.masters.iter().chain(self.pools.values().flat_map(|pool| &pool.nodes))
    }
}

/// Fails with the reason why a pool in scope cannot be upgraded.
pub(crate) fn make_plan(
    cluster: &Inventory,
    choices: &Choices,
    assignments: &mut Assignments,
) -> Result<Plan, String> {
    let mut plan = Plan { pools_at_once: 1, ..Plan::default() };
    let agents = cluster.pools.iter().map(|(name, pool)| (name.as_str(), pool, choices.agents));
    for (name, pool, in_scope) in
        [(MASTER, &cluster.masters, choices.masters)].into_iter().chain(agents)
    {
        let is_chosen = |machine: &Machine| in_scope && choices.selection.has(machine);
        plan.left_outdated
            .extend(pool.outdated.iter().filter(|it| !is_chosen(it)).map(|it| it.name.clone()));
        if !in_scope || !choices.selection.reaches(name, pool) {
            continue;
        }
        if let Some(reason) = &pool.unsupported {
            return Err(format!(
                "replank cannot replace the machines of the pool `{name}`, because {reason}"
            ));
        }
        let mut old: Vec<&Machine> = pool
            .machines
            .iter()
            .filter(|it| is_chosen(it) && (!it.done || choices.also_replace.contains(&it.vm_id)))
            .collect();
        old.sort_by_key(|it| {
            (
                !it.under_way,
                it.successor_index.is_none(),
                it.problems.is_empty(),
                !it.drained,
                choices.last.contains(&it.name),
                it.index,
            )
        });
        plan.under_way.extend(old.iter().filter(|it| it.under_way).map(|it| it.name.clone()));
        let size = u32::try_from(pool.machines.len()).unwrap_or(u32::MAX);
        // A data disk can follow its machine only once the old VM has let go of it.
        let surge = if name == MASTER || pool.data_disks { 0 } else { choices.max_surge.of(size) };
        let surge = choices.surge_limits.get(name).map_or(surge, |limit| surge.min(*limit));
        let surge =
            if pool.scale_set.is_some() { batch_size(surge, &pool.machines) } else { surge };
        let (mut nodes, scale_set) = match &pool.scale_set {
            None => {
                let surges = |it: &Machine| surge > 0 && !choices.tied.contains_key(&it.name);
                (replacements(&old, pool, surges, assignments), None)
            }
            Some(_) if surge == 0 && !old.is_empty() => {
                return Err(format!(
                    "the pool `{name}` is a scale set, which needs a --max-surge of at least 1"
                ));
            }
            Some(set) => {
                let replace = |machine| Replacement::of(machine, Some(set.name.clone()));
                let batches =
                    into_batches(&old, surge as usize, choices.canary, assignments).into_iter();
                let batches: Vec<Batch> = batches
                    .map(|(number, old)| Batch {
                        number,
                        nodes: old.into_iter().map(replace).collect(),
                    })
                    .collect();
                let update_model = set.model_version.as_ref() != Some(&cluster.target)
                    || choices.also_replace.contains(&set.name);
                if update_model && batches.is_empty() {
                    plan.samples.push(Sample {
                        name: set.name.clone(),
                        pool: name.to_owned(),
                        extra_vms: None,
                    });
                }
                (
                    batches.iter().flat_map(|batch| batch.nodes.clone()).collect(),
                    Some(ScaleSetPlan { update_model, batches }),
                )
            }
        };
        nodes.iter_mut().for_each(|node| node.keeps_data_disks = pool.data_disks && node.in_place);
        let begun = old.iter().filter(|machine| machine.successor_index.is_some()).count();
        let to_add =
            nodes.iter().filter(|node| !node.in_place).take(surge as usize).skip(begun).count();
        let extra_vms = u32::try_from(to_add).ok().filter(|count| *count > 0);
        let sample =
            nodes.iter().find(|node| extra_vms.is_some() && !node.in_place).or(nodes.first());
        plan.samples.extend(sample.map(|node| Sample {
            name: node.successor.clone(),
            pool: name.to_owned(),
            extra_vms,
        }));
        plan.replaced.extend(nodes.iter().map(|node| node.name.clone()));
        plan.old_boots.extend(nodes.iter().filter_map(|node| node.boot_id.clone()));

        if name == MASTER {
            plan.masters = nodes;
        } else {
            plan.old_agents.extend(nodes.iter().map(|node| node.name.clone()));
            let max_unavailable = choices.max_unavailable.of(size);
            let (window, limit) = if surge == 0 {
                let limit = Limit::of(pool, &old, max_unavailable);
                (limit.spare().max(1), Some(limit))
            } else {
                (surge, Limit::of_tied(&nodes, &choices.tied, max_unavailable))
            };
            let goes_last = nodes.iter().any(|node| choices.last.contains(&node.name))
                && old.iter().all(|it| !it.under_way && !it.drained);
            plan.pools
                .insert(name.to_owned(), PoolPlan { window, nodes, scale_set, limit, goes_last });
        }
    }
    plan.pool_order = plan.pools.keys().cloned().collect();
    plan.pool_order.sort_by_key(|name| plan.pools[name].goes_last);
    if plan.masters.first().is_some_and(|first| !plan.under_way.contains(&first.name)) {
        plan.from = Some(cluster.control_plane.as_ref().unwrap_or(&cluster.target).clone());
    }
    plan.finished = Finished::of(cluster, &choices.also_replace);
    plan.selects_nothing = choices.selection.is_empty();
    plan.nothing_to_do = plan.samples.is_empty();
    Ok(plan)
}

/// No index that this run has used, for an old VM or a new one, is given out again: an item that
/// was begun under an earlier plan may still be working on it.
fn replacements(
    old: &[&Machine],
    pool: &Pool,
    surges: impl Fn(&Machine) -> bool,
    assignments: &mut Assignments,
) -> Vec<Replacement> {
    let prefix = pool.prefixes.first().map_or("", String::as_str);
    let index_of =
        |name: &str| pool.prefixes.iter().find_map(|it| name.strip_prefix(it)?.parse().ok());
    let earlier = assignments.iter().filter_map(|(old, new)| Some([index_of(old)?, *new]));
    let taken: BTreeSet<u32> = earlier.flatten().chain(pool.used_indices.iter().copied()).collect();
    let mut free = (0..).filter(|index| !taken.contains(index));
    let replacement = |machine: &&Machine| {
        let promised = assignments
            .get(&machine.name)
            .copied()
            .filter(|index| !pool.used_indices.contains(index));
        let index = match machine.successor_index {
            None if surges(machine) && !machine.under_way => promised.or_else(|| free.next()),
            begun => begun,
        };
        assignments.extend(index.map(|index| (machine.name.clone(), index)));
        Replacement::of(machine, index.map(|index| format!("{prefix}{index}")))
    };
    old.iter().map(replacement).collect()
}

impl Limit {
    /// A machine whose successor has been begun is not missed when it goes.
    fn of(pool: &Pool, old: &[&Machine], max_unavailable: u32) -> Self {
        let among = pool.machines.iter().filter(|it| it.successor_index.is_none());
        let stays_down =
            |it: &&Machine| !it.problems.is_empty() && old.iter().all(|old| old.name != it.name);
        Self {
            max_unavailable: max_unavailable.max(1),
            down: among.clone().filter(stays_down).map(|it| it.name.clone()).collect(),
            among: among.map(|it| it.name.clone()).collect(),
        }
    }

    /// In a pool that surges only the machines that keep their names count, since the others leave it.
    fn of_tied(
        nodes: &[Replacement],
        tied: &BTreeMap<String, WorkloadId>,
        max_unavailable: u32,
    ) -> Option<Self> {
        let among = nodes.iter().filter(|it| it.in_place && tied.contains_key(&it.name));
        let among = Vec::from_iter(among.map(|it| it.name.clone()));
        (!among.is_empty()).then(|| Self {
            max_unavailable: max_unavailable.max(1),
            among,
            down: Vec::new(),
        })
    }

    /// How many more may go down.
    pub fn spare(&self) -> u32 {
        self.max_unavailable.saturating_sub(u32::try_from(self.down.len()).unwrap_or(u32::MAX))
    }
}

impl Replacement {
    pub fn of(machine: &Machine, successor: Option<String>) -> Self {
        Self {
            name: machine.name.clone(),
            pool: machine.pool.clone(),
            index: machine.index,
            vm_id: machine.vm_id.clone(),
            version: machine.version.clone(),
            node_uid: machine.node_uid.clone(),
            boot_id: machine.boot_id.clone(),
            in_place: successor.is_none(),
            keeps_data_disks: false,
            successor: successor.unwrap_or_else(|| machine.name.clone()),
        }
    }
}

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(inspect_machines::InspectMachines).with(step::MakePlan)
}

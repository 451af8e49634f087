//! `aks-engine/plan`.

use replank_engine::{Amount, Context, Effect, Step, StepError};

use crate::decide::inventory::Inventory;
use crate::decide::plan::{Choices, Plan, make_plan};
use crate::decide::selection::{Selection, objection_to_selection};

/// Fixes the order, each pool's window and the name of every new VM, so that parallel items cannot race.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/discover`.
    cluster: Inventory,
    /// How many extra VMs a pool may have at once. With 0, agents are rebuilt in place. A scale set takes at least one for each of its zones.
    #[serde(default = "default_surge")]
    max_surge: Amount,
    /// Without surge, how many agents of a pool may be down at once. It is at least 1.
    max_unavailable: Option<Amount>,
    /// Whether to replace masters.
    #[serde(default = "yes")]
    masters: bool,
    /// Whether to replace agents.
    #[serde(default = "yes")]
    agents: bool,
    /// Whether the first batch of a scale set is one instance from each zone.
    #[serde(default = "yes")]
    canary: bool,
    /// Only these pools, of which the masters are `master`. With neither this nor `nodes`, all.
    #[serde(default)]
    pools: Vec<String>,
    /// Only these machines, besides those of `pools`.
    #[serde(default)]
    nodes: Vec<String>,
    /// The `vm_id`s of machines to replace even if they are done.
    #[serde(default)]
    also_replace: Vec<String>,
}

fn default_surge() -> Amount {
    Amount::Percent(33)
}

fn yes() -> bool {
    true
}

pub(super) struct MakePlan;

impl Step for MakePlan {
    const NAME: &'static str = "aks-engine/plan";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Plan;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Plan, StepError> {
        let Inputs {
            cluster,
            max_surge,
            max_unavailable,
            masters,
            agents,
            canary,
            pools,
            nodes,
            also_replace,
        } = inputs;
        let max_unavailable = max_unavailable.unwrap_or(Amount::Count(1));
        let choices = Choices {
            max_surge,
            max_unavailable,
            masters,
            agents,
            canary,
            selection: Selection::new(&pools, &nodes),
            also_replace: also_replace.into_iter().collect(),
        };
        if let Some((message, help)) = objection_to_selection(&cluster, &choices) {
            return Err(StepError::refused(message).help(help));
        }
        let mut assignments = context.recall("assignments")?.unwrap_or_default();
        let plan = make_plan(&cluster, &choices, &mut assignments).map_err(|reason| {
            StepError::refused(reason).help("--pools and --control-plane-only leave an agent pool alone; docs/cluster-shapes.md says what replank replaces")
        })?;
        context.remember("assignments", &assignments)?;
        if !plan.masters.is_empty() {
            context.log(format!("masters: {} to rebuild, one at a time", plan.masters.len()));
            if cluster.masters.machines.len() == 1 {
                context.warn(
                    "there is one master, so the Kubernetes API will be down while it is rebuilt",
                );
            }
        }
        for (name, pool) in plan.pools.iter().filter(|(_, pool)| !pool.nodes.is_empty()) {
            let how = if cluster.pools.get(name).is_some_and(|pool| pool.data_disks) {
                "in place, so that each keeps its data disks"
            } else if pool.nodes.iter().all(|node| node.in_place) {
                "in place"
            } else {
                "each after its successor is Ready"
            };
            context.log(format!(
                "pool {name}: {} to replace, {} at a time, {how}",
                pool.nodes.len(),
                pool.window
            ));
        }
        if !plan.left_outdated.is_empty() {
            context.warn(format!("left as they are: {}", plan.left_outdated.join(", ")));
        }
        Ok(plan)
    }
}

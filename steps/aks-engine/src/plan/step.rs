//! `aks-engine/plan`.

use replank_engine::{Amount, Context, Effect, Step, StepError, TimeSpan};
use replank_kubernetes::Kube;
use replank_kubernetes::autoscaler::find::describe_pause;
use replank_kubernetes::plan::node_needs::{nodes_to_drain_last, nodes_to_keep_named};

use super::drains::drains;
use super::selection::{Selection, objection_to_selection};
use super::summary::forecast;
use super::{Assignments, Choices, Plan, make_plan};
use crate::ApiModel;
use crate::capacity::headroom::Headroom;
use crate::capacity::quota::{Claim, share_out};
use crate::inventory::Inventory;
use crate::templates::Templates;

/// Fixes the order, each pool's window and the name of every new VM, so that parallel items cannot race.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/discover`.
    cluster: Inventory,
    /// The outputs of `aks-engine/load-templates`. With them, the surge shrinks to fit the quota of cores.
    templates: Option<Templates>,
    /// Whether pools go side by side, where that quota is known to have room.
    #[serde(default = "crate::yes")]
    side_by_side: bool,
    /// How many extra VMs a pool may have at once. With 0, workers are rebuilt in place. A scale set takes at least one for each of its zones.
    #[serde(default = "default_surge")]
    max_surge: Amount,
    /// Without surge, how many workers of a pool may be down at once. It is at least 1, and one that is down already counts.
    max_unavailable: Option<Amount>,
    /// Whether to replace control-plane nodes.
    #[serde(default = "crate::yes")]
    masters: bool,
    /// Whether the run takes the control-plane nodes after the workers, which `drains` then says.
    #[serde(default)]
    masters_last: bool,
    /// Whether to replace workers.
    #[serde(default = "crate::yes")]
    agents: bool,
    /// Whether the first batch of a scale set is one instance from each zone.
    #[serde(default = "crate::yes")]
    canary: bool,
    /// Only these pools, of which the control-plane nodes are `master`. With neither this nor `nodes`, all. An empty list is none.
    pools: Option<Vec<String>>,
    /// Only these machines, besides those of `pools`.
    nodes: Option<Vec<String>>,
    /// Machines to leave as they are.
    #[serde(default)]
    except: Vec<String>,
    /// The `vm_id`s of machines to replace even if they are done.
    #[serde(default)]
    also_replace: Vec<String>,
    /// Fail unless the control plane runs the target version already.
    #[serde(default)]
    refresh: bool,
    /// The fixed pause for each machine, which counts towards the estimate.
    #[serde(default)]
    settle: TimeSpan,
}

fn default_surge() -> Amount {
    Amount::Percent(33)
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
            templates,
            side_by_side,
            max_surge,
            max_unavailable,
            masters,
            masters_last,
            agents,
            canary,
            pools,
            nodes,
            except,
            also_replace,
            refresh,
            settle,
        } = inputs;
        if refresh && cluster.control_plane.as_ref() != Some(&cluster.target) {
            return Err(StepError::failed(format!(
                "the control plane does not run {}, so this would be an upgrade and no refresh",
                cluster.target
            )));
        }
        let max_unavailable = max_unavailable.unwrap_or(Amount::Count(1));
        let mut choices = Choices {
            surge_limits: Default::default(),
            max_surge,
            max_unavailable,
            masters,
            agents,
            canary,
            selection: Selection::new(pools.as_deref(), nodes.as_deref()).without(&except),
            also_replace: also_replace.into_iter().collect(),
            last: Default::default(),
            tied: Default::default(),
        };
        if let Some((message, help)) = objection_to_selection(&cluster, &choices) {
            return Err(StepError::refused(message).help(help));
        }
        let mut assignments: Assignments = context.recall("assignments")?.unwrap_or_default();
        let plan_with = |choices: &Choices, assignments: &mut Assignments| {
            make_plan(&cluster, choices, assignments).map_err(|reason| {
            StepError::refused(reason).help("--pools and --control-plane-only leave a worker pool alone; docs/aks-engine.md says what replank replaces")
        })
        };
        if !plan_with(&choices, &mut assignments.clone())?.replaced.is_empty() {
            (choices.last, choices.tied) =
                futures::join!(nodes_to_drain_last(context), nodes_to_keep_named(context));
        }
        let wish = plan_with(&choices, &mut assignments.clone())?;
        let room = match templates.as_ref().filter(|_| !wish.old_agents.is_empty()) {
            Some(templates) => Headroom::look(context, templates, &cluster).await?,
            None => None,
        };
        if let Some(room) = &room {
            let claims = room.claims(&wish);
            choices.surge_limits = share_out(claims.clone(), room.cores);
            choices.surge_limits.retain(|pool, limit| *limit < claims[pool].extra_vms);
            for (pool, limit) in &choices.surge_limits {
                let (cores, wished) = (room.cores, claims[pool].extra_vms);
                context.warn(format!("the quota leaves {cores} cores, so the pool {pool} surges by {limit}, not {wished}"));
            }
        }
        let mut plan = plan_with(&choices, &mut assignments)?;
        let fits = |room: &Headroom| {
            room.claims(&plan).values().map(|claim| claim.cores()).sum::<u64>() <= room.cores
        };
        if side_by_side && room.as_ref().is_some_and(fits) {
            plan.pools_at_once = plan.pools.len().max(1);
        }
        context.remember("assignments", &assignments)?;
        context.note_half_done(plan.under_way.clone());
        plan.surge_cores = room.and_then(|room| {
            let each = room.claims(&plan).into_values().map(Claim::cores);
            if plan.pools_at_once > 1 { Some(each.sum()) } else { each.max() }
        });
        let etcd = match templates.filter(|_| !plan.masters.is_empty()) {
            Some(templates) => ApiModel::of(context)?
                .etcd_version()
                .zip(templates.open(context)?.model.etcd_version()),
            None => None,
        };
        forecast(&mut plan, &cluster, &choices, settle, etcd);
        plan.drains = drains(&plan, &cluster, canary, masters_last);
        if plan.selects_nothing {
            context.warn(
                "an empty list selects no machine; to select all, leave out `pools` and `nodes`",
            );
        }
        if !plan.nothing_to_do {
            let pauses = describe_pause(&Kube::of(context).await?).await;
            plan.summary = [pauses, vec![plan.summary]].concat().join("\n");
        }
        plan.summary.lines().for_each(|line| context.log(line));
        Ok(plan)
    }
}

//! `aks-engine/inspect-machines`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::control_plane::watch::wait_for_quorum;
use replank_kubernetes::plan::order::none_to_spare;

use super::direction::Direction;
use super::{Plan, PoolPlan};
use crate::Azure;
use crate::inventory::{Inventory, Machine};

const IDENTITY: &str = "cluster_identity";
const ORPHANS: &str = "orphans";

/// The checks `cluster_identity`, `version_skew`, `quorum`, `etcd_health`, `nodes_ready`, `max_unavailable` and `orphans`.
///
/// What an earlier run left half done is no finding.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/discover`.
    cluster: Inventory,
    /// The outputs of `aks-engine/plan`.
    plan: Plan,
    /// Which way the version may move, as for `aks-engine/discover`.
    #[serde(default)]
    direction: Direction,
}

pub(super) struct InspectMachines;

impl Step for InspectMachines {
    const NAME: &'static str = "aks-engine/inspect-machines";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] =
        &["cluster_identity", "etcd_health", "nodes_ready", "orphans", "quorum", "version_skew"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(
        &self,
        context: &Context,
        Inputs { cluster, plan, direction }: Inputs,
    ) -> Result<Findings, StepError> {
        let (kube, machines) = (Kube::of(context).await?, cluster.machines());
        let group = Azure::arm(context).await?.group_scope();
        let (nodes, quorum) =
            futures::join!(kube.list::<Node>(None, &[]), check_quorum(&kube, &cluster, &plan));
        let mut findings = match nodes {
            Ok(nodes) => Vec::from_iter(
                elsewhere(&cluster, &nodes, group.as_str())
                    .into_iter()
                    .chain(strays(&cluster, &nodes)),
            ),
            Err(error) => vec![Blocker.unless_refused(IDENTITY, "the Nodes", error.into())],
        };
        let skew = direction.objection(&machines, &cluster.target);
        findings.extend(skew.map(|(problem, fix)| {
            Blocker.finding("version_skew", format!("version {}", cluster.target), problem, fix)
        }));
        findings.extend(quorum.err().map(|error| Blocker.unless_refused("quorum", "etcd", error)));
        findings.extend(machines.iter().filter_map(unhealthy));
        findings
            .extend(plan.pools.iter().filter_map(|(name, pool)| lacks_spare(name, pool, &cluster)));
        Ok(Findings::from_iter(findings))
    }
}

/// Two clusters of one DNS prefix have the same names, so only the Nodes' own word tells them apart.
fn elsewhere(cluster: &Inventory, nodes: &[Node], group: &str) -> Option<Finding> {
    let here = format!("{}/", group.to_lowercase());
    let masters = nodes
        .iter()
        .filter(|node| cluster.masters.machines.iter().any(|it| it.name == node.name_any()));
    let mut ids = masters
        .filter_map(|node| Some((node.name_any(), node.spec.as_ref()?.provider_id.as_deref()?)));
    let (name, id) = ids.find(|(_, id)| {
        id.to_lowercase().contains("/resourcegroups/") && !id.to_lowercase().contains(&here)
    })?;
    let problem = format!("the kubeconfig's node is the VM {id}, which is not in {group}");
    Some(Blocker.finding(
        IDENTITY,
        name,
        problem,
        "check that --kubeconfig, --subscription-id and --resource-group are of one cluster",
    ))
}

fn strays(cluster: &Inventory, nodes: &[Node]) -> Vec<Finding> {
    let known = BTreeSet::from_iter(&cluster.names);
    let is_surging = |pool: &String| {
        cluster
            .pools
            .get(pool)
            .is_some_and(|pool| pool.machines.iter().any(|it| it.successor_index.is_some()))
    };
    let strays = nodes.iter().filter(|node| {
        !known.contains(&node.name_any()) && !node.labels().get("agentpool").is_some_and(is_surging)
    });
    let finding = |node: &Node| {
        let fix = match cluster.leftovers.iter().any(|it| it.name == node.name_any()) {
            true => "the upgrade deletes it",
            false => "it stays as it is, so upgrade it by other means or delete it",
        };
        Warning.finding(ORPHANS, node.name_any(), "this Node has no VM in the resource group", fix)
    };
    strays.map(finding).collect()
}

fn unhealthy(machine: &Machine) -> Option<Finding> {
    let check = match machine {
        _ if machine.problems.is_empty() || machine.under_way => return None,
        Machine { node_uid: None, .. } => ORPHANS,
        _ if machine.is_master() => "etcd_health",
        _ => "nodes_ready",
    };
    Some(Warning.finding(
        check,
        &machine.name,
        machine.problems.join(", "),
        "if it is in scope, it is replaced first",
    ))
}

/// Rebuilding a machine that is down already takes nothing from the pool.
fn lacks_spare(name: &str, pool: &PoolPlan, cluster: &Inventory) -> Option<Finding> {
    let limit = pool.limit.as_ref().filter(|limit| limit.spare() == 0)?;
    let mut serving = cluster.pools.get(name)?.machines.iter().filter(|it| it.problems.is_empty());
    serving
        .any(|machine| pool.nodes.iter().any(|it| it.in_place && it.name == machine.name))
        .then(|| none_to_spare(format!("pool {name}"), &limit.down, limit.max_unavailable))
}

async fn check_quorum(kube: &Kube, cluster: &Inventory, plan: &Plan) -> Result<(), StepError> {
    let Some(first) = plan.masters.first().filter(|it| !plan.under_way.contains(&it.name)) else {
        return Ok(());
    };
    let names = Vec::from_iter(cluster.masters.machines.iter().map(|it| it.name.clone()));
    wait_for_quorum(kube, &first.name, Some(&names)).await
}

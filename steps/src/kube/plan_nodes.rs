//! `kube/plan-nodes`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Step, StepError};

use super::{
    Layout, api_server_pods, describe_pause, external_etcd, nodes_to_drain_last, unverified_nodes,
};
use crate::Connection;
use crate::decide::drain_forecast::Way;
use crate::decide::node::boot_id;
use crate::decide::rota::{Rota, Scope, make_rota};

/// Puts the cluster's Linux nodes in the order in which they can be taken down in place.
///
/// Its checks are `nodes_ready`, `max_unavailable`, `windows`, `external_etcd`, `etcd_health` and `earlier_run`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    scope: Scope,
    /// The `boots` of an earlier plan. Only the nodes that are still in those boots are then due.
    boots: Option<BTreeMap<String, String>>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    #[serde(flatten)]
    rota: Rota,
    /// By node, the boot that is to end.
    boots: BTreeMap<String, String>,
    /// The nodes in scope that are passed over, since they have left the boots of the earlier plan.
    done: Vec<String>,
}

pub(super) struct PlanNodes;

impl Step for PlanNodes {
    const NAME: &'static str = "kube/plan-nodes";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { scope, boots } = inputs;
        let kube = Connection::kube(context).await?;
        let nodes = kube.list::<Node>(None, &[]).await?;
        let unverified = unverified_nodes(context, &kube, &nodes).await?;
        let earlier = |name: &str| boots.as_ref()?.get(name).cloned();
        // A node that the earlier plan did not have is due, since this run's scope may be wider.
        let is_due =
            |node: &Node| earlier(&node.name_any()).is_none_or(|old| boot_id(node) == Some(&old));
        let last = nodes_to_drain_last(context).await;
        let mut rota =
            make_rota(&nodes, &scope, Way::Rebooted, &unverified, &last, is_due, |node| {
                scope.holds(node)
            })?;
        for turn in rota.masters.iter_mut().chain(&mut rota.workers) {
            turn.boot_id = earlier(&turn.name).or(turn.boot_id.take());
        }
        let done =
            nodes.iter().filter(|node| scope.holds(node) && !is_due(node)).map(Node::name_any);
        let done = Vec::from_iter(done.filter(|name| !rota.names.contains(name)));
        rota.findings.extend(done.iter().map(|name| {
            let problem = "rebooted since an unfinished run began, and so passed over";
            Warning.finding(
                "earlier_run",
                name,
                problem,
                "for another reboot, run it again afterwards",
            )
        }));
        if !rota.names.is_empty()
            && let Layout::External(etcd) =
                Layout::read(&kube, &api_server_pods(&kube).await?).await?
        {
            let workers = Vec::from_iter(rota.workers.iter().map(|turn| turn.name.clone()));
            let if_unknown = if rota.masters.is_empty() { Warning } else { Blocker };
            rota.findings
                .extend(external_etcd::findings(&kube, &etcd, &workers, if_unknown).await?);
        }
        rota.describe().iter().for_each(|line| context.log(line));
        if !rota.names.is_empty() {
            describe_pause(&kube).await.iter().for_each(|line| context.log(line));
        }
        if scope.nodes.as_ref().is_some_and(Vec::is_empty) {
            context.warn("an empty list selects no node; to select all, leave out `nodes`");
        }
        Ok(Outputs { boots: boots.into_iter().flatten().chain(rota.boots()).collect(), rota, done })
    }
}

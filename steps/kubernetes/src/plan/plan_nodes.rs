//! `kube/plan-nodes`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::Warning;
use replank_engine::{Context, Effect, Step, StepError};

use super::node_needs::nodes_to_drain_last;
use super::order::{NodeOrder, Scope, order_nodes};
use crate::Kube;
use crate::control_plane::control_plane;
use crate::control_plane::members::api_server_pods;
use crate::drain::displaced::unverified_nodes;
use crate::forecast::Way;
use crate::nodes::state::boot_id;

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
    order: NodeOrder,
    /// By node, the boot that is to end.
    boots: BTreeMap<String, String>,
    /// The nodes in scope that are passed over, since they have left the boots of the earlier plan.
    done: Vec<String>,
}

pub(super) struct PlanNodes;

impl Step for PlanNodes {
    const NAME: &'static str = "kube/plan-nodes";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] =
        &["earlier_run", "etcd_health", "external_etcd", "nodes_ready", "windows"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["max_unavailable"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { scope, boots } = inputs;
        let kube = Kube::of(context).await?;
        let nodes = kube.list::<Node>(None, &[]).await?;
        let unverified = unverified_nodes(context, &kube, &nodes).await?;
        let earlier = |name: &str| boots.as_ref()?.get(name).cloned();
        // A node that the earlier plan did not have is due, since this run's scope may be wider.
        let is_due =
            |node: &Node| earlier(&node.name_any()).is_none_or(|old| boot_id(node) == Some(&old));
        let last = nodes_to_drain_last(context).await;
        let mut order =
            order_nodes(&nodes, &scope, Way::Rebooted, &unverified, &last, is_due, |node| {
                scope.holds(node)
            })?;
        for turn in order.masters.iter_mut().chain(&mut order.workers) {
            turn.boot_id = earlier(&turn.name).or(turn.boot_id.take());
        }
        let done =
            nodes.iter().filter(|node| scope.holds(node) && !is_due(node)).map(Node::name_any);
        let done = Vec::from_iter(done.filter(|name| !order.names.contains(name)));
        order.findings.extend(done.iter().map(|name| {
            let problem = "rebooted since an unfinished run began, and so passed over";
            Warning.finding(
                "earlier_run",
                name,
                problem,
                "for another reboot, run it again afterwards",
            )
        }));
        if !order.names.is_empty() {
            let layout = control_plane(&kube, &api_server_pods(&kube).await?).await?;
            order.findings.extend(layout.reboot_findings(&kube, &order).await?);
        }
        scope.announce(&kube, order.describe(), !order.names.is_empty()).await;
        Ok(Outputs {
            boots: boots.into_iter().flatten().chain(order.boots()).collect(),
            order,
            done,
        })
    }
}

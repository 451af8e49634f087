//! `kube/plan-upgrade`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::Blocker;
use replank_engine::{Context, Effect, Step, StepError, Version};

use super::node_needs::nodes_to_drain_last;
use super::order::NodeOrder;
use super::upgrade_scope::UpgradeScope;
use crate::Kube;
use crate::drain::displaced::unverified_nodes;
use crate::nodes::state::{is_control_plane, kubelet_version};
use crate::versions::objection_to_hop;

/// Plans an upgrade in place by the versions of the kubelets, for a kind of cluster that has no plan step of its own.
///
/// `nodes` and `except` choose among the workers: the whole control plane always goes first.
/// Its checks are `version_skew`, `nodes_ready`, `max_unavailable` and `windows`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    scope: UpgradeScope,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    #[serde(flatten)]
    order: NodeOrder,
    /// The oldest version among the control-plane nodes that are due, unless a node is half done.
    from: Option<Version>,
    /// Whether no node needs anything.
    nothing_to_do: bool,
    /// The plan, in words.
    summary: String,
}

pub(super) struct PlanUpgrade;

impl Step for PlanUpgrade {
    const NAME: &'static str = "kube/plan-upgrade";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["nodes_ready", "version_skew", "windows"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["max_unavailable"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, Inputs { scope }: Inputs) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let nodes = kube.list::<Node>(None, &[]).await?;
        let unverified = unverified_nodes(context, &kube, &nodes).await?;
        let mut plan = decide(&scope, &nodes, &unverified, &nodes_to_drain_last(context).await)?;
        context.note_half_done(plan.order.under_way.clone());
        let lines = plan.summary.lines().map(str::to_owned).collect();
        plan.summary = scope.workers.announce(&kube, lines, !plan.nothing_to_do).await;
        Ok(plan)
    }
}

fn decide(
    scope: &UpgradeScope,
    nodes: &[Node],
    unverified: &BTreeSet<String>,
    last: &BTreeSet<String>,
) -> Result<Outputs, StepError> {
    let version = &scope.version;
    let mut order = scope.order(nodes, unverified, last)?;
    let skew = nodes.iter().find_map(|node| {
        objection_to_hop(&node.name_any(), is_control_plane(node), &kubelet_version(node)?, version)
    });
    order.findings.extend(skew.map(|(problem, _)| {
        let fix = "go up one minor version at a time, and bring the workers along each time";
        Blocker.finding("version_skew", format!("version {version}"), problem, fix)
    }));
    let from = order.masters.iter().filter_map(|node| node.version.clone()).min();
    let nothing_to_do = order.names.is_empty();
    let heading = match nothing_to_do {
        true => format!("Every node in scope runs {version} already"),
        false => format!("Upgrade to {version}"),
    };
    Ok(Outputs {
        from: from.filter(|_| order.under_way.is_empty()),
        summary: [vec![heading], order.describe()].concat().join("\n"),
        nothing_to_do,
        order,
    })
}

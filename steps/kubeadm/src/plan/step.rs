//! `kubeadm/plan`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::Blocker;
use replank_engine::{Context, Effect, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::drain::displaced::unverified_nodes;
use replank_kubernetes::nodes::state::{is_control_plane, is_ready, is_windows, kubelet_version};
use replank_kubernetes::plan::node_needs::nodes_to_drain_last;
use replank_kubernetes::plan::order::{NodeOrder, PlannedNode, names};
use replank_kubernetes::plan::upgrade_scope::UpgradeScope;
use replank_kubernetes::versions::objection_to_hop;

use super::skew::worker_skew;
use crate::control_plane::progress::{Begun, configured_version, running_versions};
use crate::control_plane::static_pods::{Running, behind, is_untouched};

/// Reads the nodes from the API, and fixes which of them are upgraded, in what order and how many at once.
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
    /// The control-plane nodes on which kubeadm has yet to run, in order. Their kubelets follow, as `masters`.
    control_plane: Vec<PlannedNode>,
    #[serde(flatten)]
    order: NodeOrder,
    /// Every node that the run upgrades.
    hosts: Vec<String>,
    /// The other workers that the control plane's upgrade gives new pods, such as kube-proxy's, and so needs images on.
    bystanders: Vec<String>,
    /// The oldest version that the control plane runs.
    from: Version,
    /// Whether no node needs anything.
    nothing_to_do: bool,
    /// The plan, in words.
    summary: String,
}

pub(super) struct Plan;

impl Step for Plan {
    const NAME: &'static str = "kubeadm/plan";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["nodes_ready", "version_skew", "windows"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["max_unavailable"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, Inputs { scope }: Inputs) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let configured = configured_version(&kube).await?;
        let (nodes, running) =
            (kube.list::<Node>(None, &[]).await?, running_versions(&kube).await?);
        let begun = Begun::read(&kube, &scope.version).await?.map(|begun| begun.node);
        let unverified = unverified_nodes(context, &kube, &nodes).await?;
        let last = nodes_to_drain_last(context).await;
        let mut plan = decide(&scope, &nodes, &running, configured, begun, &unverified, &last)?;
        let lines = plan.summary.lines().map(str::to_owned).collect();
        plan.summary = scope.workers.announce(&kube, lines, !plan.nothing_to_do).await;
        Ok(plan)
    }
}

fn decide(
    scope: &UpgradeScope,
    nodes: &[Node],
    running: &Running,
    configured: Version,
    begun: Option<String>,
    unverified: &BTreeSet<String>,
    last: &BTreeSet<String>,
) -> Result<Outputs, StepError> {
    let version = &scope.version;
    let mut members = Vec::from_iter(nodes.iter().filter(|node| is_control_plane(node)));
    let mut order = scope.order(nodes, unverified, last)?;

    let components =
        running.iter().flat_map(|(name, all)| all.values().flatten().map(move |it| (name, it)));
    let from = components.clone().map(|(_, it)| it).fold(&configured, Ord::min).clone();
    let skew =
        (components.clone().find_map(|(name, runs)| objection_to_hop(name, true, runs, version)))
            .or_else(|| {
                nodes.iter().find_map(|it| {
                    objection_to_hop(&it.name_any(), false, &kubelet_version(it)?, version)
                })
            });
    // A kubeadm cluster has no `rollback`, and no `--force`.
    let is_downgrade = components
        .map(|(_, it)| it.clone())
        .chain(nodes.iter().filter_map(kubelet_version))
        .any(|it| it > *version);
    if skew.is_none() {
        let workers = nodes.iter().filter(|node| !is_control_plane(node) && !is_windows(node));
        order.findings.extend(workers.filter_map(|node| {
            let name = node.name_any();
            worker_skew(&name, &kubelet_version(node)?, &from, version, order.names.contains(&name))
        }));
    }
    order.findings.extend(skew.map(|(problem, fix)| {
        let fix = if is_downgrade {
            "check the version: Kubernetes has no downgrade".to_owned()
        } else {
            fix
        };
        Blocker.finding("version_skew", format!("version {version}"), problem, fix)
    }));

    let is_begun = |node: &Node| begun == Some(node.name_any());
    let lone = members.len() == 1;
    members.sort_by_key(|node| (!is_begun(node), is_ready(node), node.name_any()));
    let first = members.first().copied();
    members.retain(|node| is_begun(node) || behind(running, &node.name_any(), version).is_some());
    // Someone's `upgrade apply` may have stopped before it recorded the version.
    members.extend(first.filter(|_| members.is_empty() && configured != *version));
    let control_plane = Vec::from_iter(members.into_iter().map(PlannedNode::of));
    // A kubeadm that changed nothing, or put all back, is no reason to relax any check.
    order.under_way.extend(begun.filter(|node| !is_untouched(running, node, version)));

    let mut hosts = Vec::from_iter(control_plane.iter().map(|turn| turn.name.clone()));
    hosts.extend(order.names.clone());
    hosts.sort();
    hosts.dedup();
    let is_bystander = |node: &&Node| {
        let name = node.name_any();
        order.left.contains(&name)
            && !scope.workers.except.contains(&name)
            && is_ready(node)
            && !is_windows(node)
    };
    let bystanders = nodes.iter().filter(is_bystander).filter(|_| !control_plane.is_empty());
    let bystanders = bystanders.map(Node::name_any).collect();
    let mut lines = vec![match hosts.is_empty() {
        true => format!("Every node in scope runs {version} already"),
        false => format!("Upgrade from {from} to {version}"),
    }];
    if !control_plane.is_empty() {
        lines.push(format!(
            "Run kubeadm on the control-plane nodes one at a time: {}",
            names(&control_plane)
        ));
        lines.extend(lone.then(|| "The API is away while its only server restarts".to_owned()));
    }
    lines.extend(order.describe());
    let (nothing_to_do, summary) = (hosts.is_empty(), lines.join("\n"));
    Ok(Outputs { control_plane, order, hosts, bystanders, from, nothing_to_do, summary })
}

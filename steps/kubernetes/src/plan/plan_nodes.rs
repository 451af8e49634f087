//! `kube/plan-nodes`.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::Warning;
use replank_engine::{Context, Effect, Step, StepError};

use super::node_needs::nodes_to_drain_last;
use super::order::{NodeOrder, PlannedNode, Scope, order_nodes};
use crate::Kube;
use crate::control_plane::control_plane;
use crate::control_plane::members::api_server_pods;
use crate::control_plane::read_etcd::read_etcd;
use crate::drain::displaced::unverified_nodes;
use crate::forecast::Way;
use crate::nodes::state::{boot_id, is_control_plane};
use crate::turns::select_nodes::Selection;

/// Puts the cluster's Linux nodes in the order in which they can be taken down in place.
///
/// Its checks are `nodes_ready`, `max_unavailable`, `windows`, `external_etcd`, `etcd_health` and `earlier_run`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    scope: Scope,
    /// The `boots` of an earlier plan. Only the nodes that are still in those boots are then due.
    boots: Option<BTreeMap<String, String>>,
    /// The outputs of `kube/select-nodes`. Only its nodes are then planned, without those that are done.
    selection: Option<Selection>,
    /// Nodes that need no turn.
    #[serde(default)]
    passed_over: BTreeSet<String>,
    /// The order within the control plane and within the workers. A node that is half done or down goes first all the same.
    #[serde(default)]
    order: Order,
    /// Whether the nodes are going to be drained, which the plan then says.
    #[serde(default = "yes")]
    drain: bool,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Order {
    #[default]
    ByName,
    AsListed,
    EtcdLeaderLast,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    #[serde(flatten)]
    order: NodeOrder,
    /// By node, the boot that is to end.
    boots: BTreeMap<String, String>,
    /// The nodes in scope that are passed over, since an unfinished run has done them.
    done: Vec<String>,
    /// The input of that name.
    passed_over: BTreeSet<String>,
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
        let kube = Kube::of(context).await?;
        let mut nodes = kube.list::<Node>(None, &[]).await?;
        inputs.sort(&kube, &mut nodes).await?;
        let mut first = unverified_nodes(context, &kube, &nodes).await?;
        first.extend(inputs.selection.iter().flat_map(|it| it.half_done.clone()));
        let last = nodes_to_drain_last(context).await;
        let is_due = |node: &Node| !inputs.is_done(node) && !inputs.is_passed_over(node);
        let is_chosen = |node: &Node| inputs.is_chosen(node);
        let mut order =
            order_nodes(&nodes, &inputs.scope, Way::Rebooted, &first, &last, is_due, is_chosen)?;
        for turn in order.masters.iter_mut().chain(&mut order.workers) {
            turn.boot_id = inputs.boot_to_end(turn);
        }
        let done = nodes.iter().filter(|node| is_chosen(node) && inputs.is_done(node));
        let done = Vec::from_iter(done.map(Node::name_any).filter(|it| !order.names.contains(it)));
        order.findings.extend(done.iter().map(|name| {
            let problem = "an unfinished run has done it, so it is passed over";
            let fix = "to do it once more, run the command again after this run has finished";
            Warning.finding("earlier_run", name, problem, fix)
        }));
        if !order.names.is_empty() {
            let layout = control_plane(&kube, &api_server_pods(&kube).await?).await?;
            order.findings.extend(layout.reboot_findings(&kube, &order).await?);
        }
        let mut lines =
            order.describe_as(if inputs.drain { "Drain" } else { "With no drain, take" });
        if !inputs.passed_over.is_empty() {
            let names = Vec::from_iter(inputs.passed_over.iter().map(String::as_str)).join(", ");
            lines.push(format!("Passed over, since they need nothing: {names}"));
        }
        inputs.scope.announce(&kube, lines, !order.names.is_empty()).await;
        context.note_half_done(order.under_way.clone());
        let boots = inputs.boots.into_iter().flatten().chain(order.boots()).collect();
        Ok(Outputs { boots, order, done, passed_over: inputs.passed_over })
    }
}

impl Inputs {
    fn is_passed_over(&self, node: &Node) -> bool {
        self.passed_over.contains(&node.name_any())
    }

    fn is_chosen(&self, node: &Node) -> bool {
        let is_selected =
            self.selection.as_ref().is_none_or(|it| it.names.contains(&node.name_any()));
        self.scope.holds(node) && is_selected && !self.is_passed_over(node)
    }

    fn earlier_boot(&self, name: &str) -> Option<&String> {
        self.boots.as_ref()?.get(name)
    }

    /// A node that the earlier plan did not have is not, since this run's scope may be wider.
    fn is_done(&self, node: &Node) -> bool {
        let name = node.name_any();
        self.selection.as_ref().is_some_and(|it| it.done.contains(&name))
            || self.earlier_boot(&name).is_some_and(|old| boot_id(node) != Some(old))
    }

    /// The node may have left that boot already. One that is done goes again only to be uncordoned.
    fn boot_to_end(&self, PlannedNode { name, boot_id, .. }: &PlannedNode) -> Option<String> {
        match &self.selection {
            Some(selection) if selection.done.contains(name) => None,
            Some(selection) => selection.boots.get(name).or(boot_id.as_ref()).cloned(),
            None => self.earlier_boot(name).or(boot_id.as_ref()).cloned(),
        }
    }

    async fn sort(&self, kube: &Kube, nodes: &mut [Node]) -> Result<(), StepError> {
        nodes.sort_by_cached_key(Node::name_any);
        match self.order {
            Order::ByName => {}
            Order::AsListed => {
                let listed = self.scope.nodes.as_ref().ok_or_else(|| {
                    StepError::refused("`order` is `as-listed`, but `nodes` is not given")
                        .help("list the nodes in their order, as in `--nodes b,a`")
                })?;
                nodes
                    .sort_by_cached_key(|node| listed.iter().position(|it| *it == node.name_any()));
            }
            Order::EtcdLeaderLast => {
                let goes =
                    |it: &Node| is_control_plane(it) && self.is_chosen(it) && !self.is_done(it);
                if nodes.iter().filter(|node| goes(node)).count() > 1 {
                    let leader = read_etcd(kube).await?.leader.ok_or_else(|| {
                        StepError::refused("no member of etcd that answers is its leader")
                            .help("repair the control plane, or give another `order`")
                    })?;
                    kube.context().log(format!("etcd's leader is on {leader}"));
                    nodes.sort_by_key(|node| node.name_any() == leader);
                }
            }
        }
        Ok(())
    }
}

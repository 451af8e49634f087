//! Which of the nodes that a run has finished no longer serve.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;

use crate::control_plane::quorum::Member;
use crate::nodes::marks::Mark;
use crate::nodes::state::{is_control_plane, is_ready, obstacle_to_pods, taints};

/// A finished node that no longer serves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failed {
    /// The node.
    pub name: String,
    /// Whether it is a control-plane node.
    pub is_control_plane: bool,
    /// What is wrong with it.
    pub problem: String,
}

impl fmt::Display for Failed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.name, self.problem)
    }
}

/// Control-plane nodes first. A node that replank has cordoned is being worked on, and one without a Node has been removed.
pub(crate) fn failed(
    finished: &BTreeSet<String>,
    nodes: &[Node],
    members: &[Member],
) -> Vec<Failed> {
    let in_service = |node: &&Node| {
        finished.contains(&node.name_any()) && !Mark::Cordoned.is_on(node) && !is_leaving(node)
    };
    let failed = nodes.iter().filter(in_service).filter_map(|node| {
        let name = node.name_any();
        let problem = match members.iter().find(|member| member.name == name) {
            Some(member) => (!member.is_healthy()).then(|| member.problems.join(", ")),
            None => obstacle_to_pods(node).map(|obstacle| format!("its Node {obstacle}")),
        };
        Some(Failed { is_control_plane: is_control_plane(node), problem: problem?, name })
    });
    let mut failed = Vec::from_iter(failed);
    failed.sort_by_key(|it| !it.is_control_plane);
    failed
}

/// A worker that the autoscaler is removing, or whose VM was stopped as a spot VM is, says nothing of the new version.
fn is_leaving(node: &Node) -> bool {
    const TAINTS: [&str; 2] =
        ["ToBeDeletedByClusterAutoscaler", "node.cloudprovider.kubernetes.io/shutdown"];
    !is_control_plane(node) && taints(node).iter().any(|taint| TAINTS.contains(&taint.key.as_str()))
}

/// Whether `next` has to stay in service because of them. One that does not serve itself takes nothing away.
pub(crate) fn must_wait(next: Option<&str>, failed: &[Failed], nodes: &[Node]) -> bool {
    let is_down = |name: &str| {
        failed.iter().any(|it| it.name == name)
            || !nodes.iter().any(|node| node.name_any() == name && is_ready(node))
    };
    !failed.is_empty() && !next.is_some_and(is_down)
}

/// What a message says of them.
pub fn describe(failed: &[Failed]) -> String {
    const NAMED: usize = 5;
    let named = Vec::from_iter(failed.iter().take(NAMED).map(Failed::to_string)).join("; ");
    match failed.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named}; and {more} more"),
    }
}

//! What replank puts on a Node for a while. Each mark comes with a note that it is replank's, so
//! that the same thing set by an operator is never taken away.

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::state::is_cordoned;

pub(crate) const EXCLUDED_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const KEEP_ANNOTATION: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const OUTDATED_TAINT: &str = "replank/outdated";

/// What replank has put on a Node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// No new pod lands on it.
    Cordoned,
    /// New pods go elsewhere if they can.
    Outdated,
    /// Load balancers send it no traffic.
    OutOfLoadBalancers,
    /// The autoscaler does not remove it.
    NoScaleDown,
}

/// As Go reads a boolean.
fn is_false(text: &str) -> bool {
    matches!(text, "0" | "f" | "F" | "false" | "False" | "FALSE")
}

impl Mark {
    /// Every mark.
    pub const ALL: [Self; 4] =
        [Self::Cordoned, Self::Outdated, Self::OutOfLoadBalancers, Self::NoScaleDown];

    fn note(self) -> &'static str {
        match self {
            Self::Cordoned => "replank/cordoned",
            Self::Outdated => OUTDATED_TAINT,
            Self::OutOfLoadBalancers => "replank/out-of-load-balancers",
            Self::NoScaleDown => "replank/no-scale-down",
        }
    }

    /// Whether replank put it there.
    pub fn is_on(self, node: &Node) -> bool {
        node.annotations().contains_key(self.note())
    }

    /// Marks the Node.
    pub fn put(self, node: &mut Node) {
        let mut note = "true".to_owned();
        match self {
            Self::Cordoned if !is_cordoned(node) => {
                node.spec.get_or_insert_default().unschedulable = Some(true)
            }
            Self::Outdated if !self.is_on(node) => {
                let taint = Taint {
                    key: OUTDATED_TAINT.into(),
                    effect: "PreferNoSchedule".into(),
                    ..Taint::default()
                };
                node.spec.get_or_insert_default().taints.get_or_insert_default().push(taint);
            }
            // Newer controllers read the label's value, so an operator's "false" has to give way for a while.
            Self::OutOfLoadBalancers
                if node.labels().get(EXCLUDED_LABEL).is_none_or(|it| is_false(it)) =>
            {
                note =
                    node.labels_mut().insert(EXCLUDED_LABEL.into(), "true".into()).unwrap_or(note);
            }
            Self::NoScaleDown if !node.annotations().contains_key(KEEP_ANNOTATION) => {
                node.annotations_mut().insert(KEEP_ANNOTATION.into(), "true".into());
            }
            _ => return,
        }
        node.annotations_mut().insert(self.note().into(), note);
    }

    /// Takes the mark off, if it is replank's.
    pub fn remove(self, node: &mut Node) {
        let Some(note) = node.annotations_mut().remove(self.note()) else { return };
        let spec = node.spec.get_or_insert_default();
        match self {
            Self::Cordoned => spec.unschedulable = None,
            Self::Outdated => {
                spec.taints.get_or_insert_default().retain(|taint| taint.key != OUTDATED_TAINT)
            }
            Self::OutOfLoadBalancers if is_false(&note) => {
                drop(node.labels_mut().insert(EXCLUDED_LABEL.into(), note))
            }
            Self::OutOfLoadBalancers => drop(node.labels_mut().remove(EXCLUDED_LABEL)),
            Self::NoScaleDown => drop(node.annotations_mut().remove(KEEP_ANNOTATION)),
        }
    }
}

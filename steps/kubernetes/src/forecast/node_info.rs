//! A node, and what takes its place.

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;

use super::amounts::{Amounts, ONE, is_host_port};
use super::constraints::{Constraints, HOSTNAME, successor_of};
use super::schedule::{Departure, Turn, Way};
use crate::nodes::marks::Mark;
use crate::nodes::state::{is_cordoned, is_serving, taints};

const CORDON: &str = "node.kubernetes.io/unschedulable";
/// A node's turn ends only once these are gone.
const PASSING_TAINTS: [&str; 2] = ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"];

pub(crate) struct NodeInfo<'a> {
    pub object: &'a Node,
    pub name: &'a str,
    pub turn: Option<Turn>,
    /// The pods on it.
    pub pods: Vec<usize>,
    /// What the pods that never leave it take. Its successor gets the like of them.
    pub fixed: Amounts,
    /// What each node that may replace it would look like.
    successors: Vec<Node>,
    allocatable: Amounts,
    taints: Vec<Taint>,
}

/// Whether a pod may run on a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fit {
    /// Its selector and its affinity pick the node, so that a topology spread counts it.
    pub is_selected: bool,
    pub before: bool,
    /// On what is there once the node's turn is over.
    pub after: bool,
    /// The same, if the successor comes up in a zone that suits it.
    pub after_at_best: bool,
}

impl<'a> NodeInfo<'a> {
    pub fn new(node: &'a Node, departure: Option<(&Departure, Turn)>) -> Self {
        let successors = match departure.filter(|(it, _)| it.way == Way::Replaced) {
            Some((it, _)) if it.zones.is_empty() => vec![successor_of(node, None)],
            Some((it, _)) => it.zones.iter().map(|zone| successor_of(node, Some(zone))).collect(),
            None => Vec::new(),
        };
        let passes = |taint: &Taint| {
            departure.is_some() && PASSING_TAINTS.iter().any(|it| taint.key.starts_with(it))
        };
        let mut taints = Vec::from_iter(taints(node).iter().filter(|it| !passes(it)).cloned());
        // An operator's own cordon is carried over.
        if is_cordoned(node) && !(departure.is_some() && Mark::Cordoned.is_on(node)) {
            taints.push(Taint {
                key: CORDON.to_owned(),
                effect: "NoSchedule".to_owned(),
                ..Taint::default()
            });
        }
        Self {
            object: node,
            name: node.metadata.name.as_deref().unwrap_or_default(),
            turn: departure.map(|(_, turn)| turn),
            pods: Vec::new(),
            fixed: Amounts::default(),
            successors,
            allocatable: node
                .status
                .as_ref()
                .map(|it| Amounts::of(&it.allocatable))
                .unwrap_or_default(),
            taints,
        }
    }

    pub fn fit(&self, pod: &Constraints) -> Fit {
        let is_open =
            (self.turn.is_some() || is_serving(self.object)) && pod.tolerates(&self.taints);
        let before = is_open && pod.matches(self.object);
        let (after, after_at_best) = match self.successors.len() {
            0 => (before, before),
            all => {
                let fitting =
                    self.successors.iter().filter(|it| is_open && pod.matches(it)).count();
                (fitting == all, fitting > 0)
            }
        };
        Fit { is_selected: pod.selects(self.object), before, after, after_at_best }
    }

    pub fn resources(&self) -> impl Iterator<Item = &str> {
        self.allocatable.iter().map(|(resource, _)| resource)
    }

    /// What is left of a resource beside `taken`.
    pub fn free(&self, resource: &str, taken: &Amounts) -> i128 {
        (if is_host_port(resource) { ONE } else { self.allocatable.get(resource) })
            - taken.get(resource)
    }

    /// How many pods of this size fit beside `taken`.
    pub fn room(&self, size: &Amounts, taken: &Amounts) -> usize {
        let each = size.iter().map(|(resource, amount)| self.free(resource, taken).max(0) / amount);
        each.min().and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
    }

    /// Its value of a topology key.
    pub fn domain(&self, key: &str) -> Option<&'a str> {
        if key == HOSTNAME {
            Some(self.name)
        } else {
            self.object.labels().get(key).map(String::as_str)
        }
    }

    pub fn goes_in_place(&self) -> Option<Turn> {
        self.turn.filter(|turn| turn.is_in_place())
    }
}

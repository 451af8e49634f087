//! The nodes and the pods, indexed for the forecast.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use k8s_openapi::api::core::v1::{Node, Pod};

use super::amounts::{Amounts, is_host_port};
use super::constraints::Constraints;
use super::labels::LabelIndex;
use super::node_info::{Fit, NodeInfo};
use super::schedule::{Stage, Turn};
use crate::workloads::{Objects, WorkloadId, eviction, is_replica, node_of, serves};

pub(crate) struct Cluster<'a> {
    pub objects: &'a Objects,
    pub nodes: Vec<NodeInfo<'a>>,
    pub node_named: BTreeMap<&'a str, usize>,
    /// The pods that have not ended, workload by workload.
    pub pods: Vec<PodInfo<'a>>,
    pub workloads: Vec<Workload<'a>>,
    pub reaches: Vec<Reach>,
    pub labels: LabelIndex<'a>,
}

pub(crate) struct PodInfo<'a> {
    pub object: &'a Pod,
    pub workload: usize,
    /// `None` until it is scheduled.
    pub node: Option<usize>,
    pub size: Amounts,
    /// Whether a drain has to get it off its node.
    pub leaves: bool,
    /// Whether its successor is sure to wait for this same node, and so be there again once that is back.
    pub returns: bool,
    /// Where its successor may run. `None` if it stays where it is.
    pub reach: Option<usize>,
}

pub(super) struct Workload<'a> {
    pub id: &'a WorkloadId,
    pub pods: Range<usize>,
}

/// The nodes that some pods may run on.
pub(crate) struct Reach {
    /// For each node.
    pub fits: Vec<Fit>,
    /// The nodes that they fit at any time.
    pub nodes: Vec<usize>,
}

impl<'a> Cluster<'a> {
    /// The pods of a workload that `is_paused` are gone before the first drain.
    pub fn new(
        objects: &'a Objects,
        nodes: &'a [Node],
        stages: &[Stage],
        is_paused: impl Fn(&WorkloadId) -> bool,
    ) -> Self {
        let turns = BTreeMap::from_iter(Turn::all(stages).map(|it| (it.0.name.as_str(), it)));
        let turn_of = |node: &Node| turns.get(node.metadata.name.as_deref()?).copied();
        let mut nodes = Vec::from_iter(nodes.iter().map(|node| NodeInfo::new(node, turn_of(node))));
        let node_named =
            BTreeMap::from_iter(nodes.iter().enumerate().map(|(at, it)| (it.name, at)));
        // What no node reports cannot be compared with anything.
        let counted =
            BTreeSet::from_iter(nodes.iter().flat_map(NodeInfo::resources).map(str::to_owned));

        let (mut pods, mut workloads, mut reaches) = (Vec::new(), Vec::new(), Reaches::default());
        for id in objects.pods.workloads().filter(|id| !is_paused(id)) {
            let first = pods.len();
            for pod in objects.pods.of(id).filter(|pod| is_live(pod)) {
                let node = node_of(pod).and_then(|name| node_named.get(name)).copied();
                let mut size = pod.spec.as_ref().map(Amounts::requested).unwrap_or_default();
                size.retain(|resource| is_host_port(resource) || counted.contains(resource));
                let is_drained = node.is_some_and(|at| nodes[at].turn.is_some());
                let leaves = is_drained
                    && (!eviction::belongs_to_node(pod) || objects.has_lost_daemon_set(pod));
                let is_placed_anew =
                    (leaves || node_of(pod).is_none()) && !eviction::belongs_to_node(pod);
                let reach = is_placed_anew
                    .then(|| reaches.of(&Constraints::of_pod(pod, id, objects), &nodes));
                if let Some(node) = node.map(|at| &mut nodes[at]) {
                    node.pods.push(pods.len());
                    if !leaves {
                        node.fixed.add(&size);
                    }
                }
                pods.push(PodInfo {
                    object: pod,
                    workload: workloads.len(),
                    node,
                    size,
                    leaves,
                    returns: false,
                    reach,
                });
            }
            workloads.push(Workload { id, pods: first..pods.len() });
        }
        let labels = LabelIndex::new(pods.iter().map(|it| it.object));
        Self { objects, nodes, node_named, pods, workloads, reaches: reaches.all, labels }
    }

    pub fn pods_of(&self, workload: usize) -> &[PodInfo<'a>] {
        &self.pods[self.workloads[workload].pods.clone()]
    }

    pub fn ready(&self, workload: usize) -> impl Iterator<Item = &PodInfo<'a>> {
        self.pods_of(workload).iter().filter(|it| is_replica(it.object) && serves(it.object))
    }

    pub fn id_of(&self, pod: &PodInfo) -> &'a WorkloadId {
        self.workloads[pod.workload].id
    }

    pub fn leaving(&self) -> impl Iterator<Item = &PodInfo<'a>> {
        self.pods.iter().filter(|it| it.leaves)
    }

    pub fn turn_of(&self, pod: &PodInfo) -> Option<Turn> {
        self.nodes[pod.node?].turn
    }
}

pub(crate) fn is_live(pod: &Pod) -> bool {
    !eviction::is_finished(pod) && pod.metadata.deletion_timestamp.is_none()
}

/// Most pods have the same constraints, so the nodes are gone through once for each kind.
#[derive(Default)]
struct Reaches {
    all: Vec<Reach>,
    by_constraints: HashMap<String, usize>,
    by_fits: HashMap<Vec<Fit>, usize>,
}

impl Reaches {
    fn of(&mut self, constraints: &Constraints, nodes: &[NodeInfo]) -> usize {
        *self.by_constraints.entry(constraints.key()).or_insert_with(|| {
            let fits = Vec::from_iter(nodes.iter().map(|node| node.fit(constraints)));
            *self.by_fits.entry(fits.clone()).or_insert_with(|| {
                let nodes =
                    (0..fits.len()).filter(|at| fits[*at].before || fits[*at].after_at_best);
                self.all.push(Reach { nodes: nodes.collect(), fits });
                self.all.len() - 1
            })
        })
    }
}

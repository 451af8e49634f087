//! Whether the pods that move may use up the room that another needs.
//!
//! To keep a pod off a node, the others must take so much of a resource that less than its request is left.
//! If together they are too few or too small to do that on every node, it has room however they are placed.

use std::collections::{BTreeMap, HashMap};

use super::amounts::{Amounts, is_host_port};
use super::cluster::{Cluster, PodInfo};
use super::node_info::NodeInfo;
use super::schedule::{Order, Turn};
use super::worst_case::{Places, most_down};

pub(crate) struct Pressure<'a> {
    cluster: &'a Cluster<'a>,
    /// By reach and resource.
    demands: HashMap<(usize, &'a str), Share>,
    /// By reach and size, for each resource of that size. It is empty where no node goes down in place.
    supplies: HashMap<(usize, &'a Amounts), Vec<Share>>,
    /// By reach, size and the number of nodes that its own replicas close.
    taken: HashMap<(usize, &'a Amounts, usize), Option<String>>,
}

/// An amount of a resource, and among how many pods or nodes it is.
#[derive(Debug, Clone, Copy, Default)]
struct Share {
    amount: i128,
    count: i128,
}

impl<'a> Pressure<'a> {
    pub fn new(cluster: &'a Cluster<'a>) -> Self {
        Self { cluster, demands: HashMap::new(), supplies: HashMap::new(), taken: HashMap::new() }
    }

    /// The resource that may run out while nodes are down in place.
    pub fn scarce(&mut self, pod: &'a PodInfo<'a>, places: Places<'a>) -> Option<String> {
        let (cluster, reach) = (self.cluster, pod.reach?);
        let supplies = self.supplies.entry((reach, &pod.size)).or_insert_with(|| {
            let nodes = Vec::from_iter(places.iter());
            let is_ever_short = nodes.iter().any(|node| node.goes_in_place().is_some());
            pod.size
                .iter()
                .filter(|_| is_ever_short)
                .map(|(resource, amount)| supply(&nodes, resource, amount))
                .collect()
        });
        let fits = &cluster.reaches[reach].fits;
        let own = cluster.pods_of(pod.workload).iter();
        let own = own.filter(|it| it.leaves && it.node.is_some_and(|at| fits[at].before));
        let (resource, _) =
            pod.size.iter().map(|it| it.0).zip(supplies).find(|(resource, supply)| {
                let all = *self
                    .demands
                    .entry((reach, resource))
                    .or_insert_with(|| demand(cluster, reach, resource));
                let own = share(own.clone(), resource);
                all.amount - own.amount >= supply.amount && all.count - own.count >= supply.count
            })?;
        Some(resource.to_owned())
    }

    /// The resource that may be short even once every node is up.
    ///
    /// A node's pods fit it again, or its successor, unless those of another node in the window get there first.
    /// `closed` is the number of nodes that the workload's other replicas keep it off.
    pub fn taken_by_others(
        &mut self,
        pod: &'a PodInfo<'a>,
        places: Places<'a>,
        closed: usize,
    ) -> Option<String> {
        let (cluster, reach) = (self.cluster, pod.reach?);
        let find = || {
            let nodes = Vec::from_iter(places.iter());
            let turn = nodes.iter().find_map(|node| node.turn)?;
            let mut turns = cluster.nodes.iter().filter_map(|it| it.turn);
            turns.find(|it| turn.order_of(Some(*it)) == Order::Beside)?;
            let mut requests = pod.size.iter().filter(|(resource, _)| !is_host_port(resource));
            let (resource, _) = requests.find(|(resource, amount)| {
                let (inside, outside) = loads(cluster, reach, resource);
                let room = nodes.iter().map(|node| node.free(resource, &node.fixed) - amount + 1);
                let mut room = Vec::from_iter(room);
                room.sort_unstable();
                // The scheduler fills an open node only once the closed ones are within one pod of it.
                let largest = largest(cluster, reach, resource);
                for room in room.iter_mut().rev().take(closed.min(nodes.len() - 1)) {
                    *room = (*room - largest).max(*amount);
                }
                inside.amount - amount + most_beside(turn, &outside) >= room.iter().sum()
            })?;
            Some(resource.to_owned())
        };
        self.taken.entry((reach, &pod.size, closed)).or_insert_with(find).clone()
    }
}

/// The largest request among the pods that move off the nodes of a reach.
fn largest(cluster: &Cluster, reach: usize, resource: &str) -> i128 {
    let pods = cluster.reaches[reach].nodes.iter().flat_map(|at| &cluster.nodes[*at].pods);
    let moving = pods.map(|at| &cluster.pods[*at]).filter(|pod| pod.leaves);
    moving.map(|pod| pod.size.get(resource)).max().unwrap_or(0)
}

/// The most that these nodes can send off during `turn`.
fn most_beside(turn: Turn, loads: &[(&NodeInfo, Share)]) -> i128 {
    let mut groups = BTreeMap::<_, Vec<i128>>::new();
    for (node, load) in loads {
        if let Some(other) = node.turn.filter(|it| turn.order_of(Some(*it)) == Order::Beside) {
            let places = other.window - usize::from(other.group == turn.group);
            groups.entry((other.group, places)).or_default().push(load.amount);
        }
    }
    let largest = |((_, places), mut amounts): (_, Vec<i128>)| {
        amounts.sort_unstable();
        amounts.iter().rev().take(places).sum::<i128>()
    };
    groups.into_iter().map(largest).sum()
}

/// What it takes to close every node that is up to a pod that needs this amount.
fn supply(nodes: &[&NodeInfo], resource: &str, needed: i128) -> Share {
    let at_least = |weight: &dyn Fn(&NodeInfo) -> i128| {
        let weighed = nodes.iter().map(|node| (*node, weight(node)));
        weighed.clone().map(|(_, weight)| weight).sum::<i128>() - most_down(weighed)
    };
    Share {
        amount: at_least(&|node| node.free(resource, &node.fixed) - needed + 1),
        count: at_least(&|_| 1),
    }
}

/// The pods that move among the nodes of a reach, and those that one window of other nodes may send there.
///
/// More do not gather there, since the scheduler prefers the emptied nodes once they are back.
fn demand<'a>(cluster: &'a Cluster<'a>, reach: usize, resource: &str) -> Share {
    let (inside, outside) = loads(cluster, reach, resource);
    Share {
        amount: inside.amount + most_down(outside.iter().map(|(node, load)| (*node, load.amount))),
        count: inside.count + most_down(outside.iter().map(|(node, load)| (*node, load.count))),
    }
}

/// The moving pods that may land in a reach: those that are in it already, and those of each other node.
fn loads<'a>(
    cluster: &'a Cluster<'a>,
    reach: usize,
    resource: &str,
) -> (Share, Vec<(&'a NodeInfo<'a>, Share)>) {
    let fits = &cluster.reaches[reach].fits;
    let mut meets = HashMap::new();
    let (mut inside, mut outside) = (Share::default(), Vec::new());
    for (node, fit) in cluster.nodes.iter().zip(fits).filter(|(node, _)| node.turn.is_some()) {
        let moving = node.pods.iter().map(|it| &cluster.pods[*it]).filter(|pod| {
            pod.reach.is_some_and(|own| {
                *meets
                    .entry(own)
                    .or_insert_with(|| cluster.reaches[own].nodes.iter().any(|at| fits[*at].after))
            })
        });
        let load = share(moving, resource);
        match fit.before {
            true => {
                inside =
                    Share { amount: inside.amount + load.amount, count: inside.count + load.count }
            }
            false => outside.push((node, load)),
        }
    }
    (inside, outside)
}

fn share<'a>(pods: impl Iterator<Item = &'a PodInfo<'a>>, resource: &str) -> Share {
    let amounts = pods.map(|pod| pod.size.get(resource)).filter(|amount| *amount > 0);
    amounts.fold(Share::default(), |all, amount| Share {
        amount: all.amount + amount,
        count: all.count + 1,
    })
}

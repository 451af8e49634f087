//! The most room that a workload can find while one node is drained. What does not fit here cannot fit in any run.
//!
//! A pod leaves its node only by that node's drain. So a node whose turn has yet to come holds at least what
//! it holds today, and one whose turn may be over is taken to hold only the pods that had to return to it.

use std::collections::{BTreeMap, BTreeSet};

use super::amounts::Amounts;
use super::cluster::{Cluster, PodInfo, Reach};
use super::constraints::HOSTNAME;
use super::neighbours::{Neighbours, Spread};
use super::node_info::NodeInfo;
use super::schedule::{Order, Turn};
use crate::workloads::{is_replica, serves};

/// Each pod is tried on every node, so past this many nodes the returning ones are not looked for.
const MOST_NODES_FOLLOWED: usize = 30;

/// A value of a topology key. Under the hostname, a successor is a domain of its own.
type Domain<'a> = (&'a str, bool);

/// A node that may be there during the drain, and how many of the pods it can take.
struct Offer<'a> {
    node: &'a NodeInfo<'a>,
    is_successor: bool,
    room: usize,
}

/// How many more of the pods each domain of a key can take.
struct Limit<'a> {
    key: &'a str,
    each: usize,
    taken: BTreeMap<Domain<'a>, usize>,
}

struct Search<'a> {
    cluster: &'a Cluster<'a>,
    pod: &'a PodInfo<'a>,
    reach: &'a Reach,
    drained: usize,
    turn: Turn,
}

/// Finds the pods that fit nowhere else while their node is down. The next drain begins only once they are back on it.
pub(super) fn mark_returning(cluster: &mut Cluster, neighbours: &[Neighbours]) {
    if cluster.nodes.len() > MOST_NODES_FOLLOWED {
        return;
    }
    let turns =
        cluster.nodes.iter().enumerate().filter_map(|(at, node)| Some((node.goes_in_place()?, at)));
    let mut turns = Vec::from_iter(turns);
    turns.sort_by_key(|(turn, _)| (turn.round, turn.position));
    for (_, node) in turns {
        for at in cluster.nodes[node].pods.clone() {
            let pod = &cluster.pods[at];
            let own = &neighbours[pod.workload];
            // What only its predecessor keeps it from is open once that is gone.
            let is_bound_by_others =
                own.spreads.is_empty() && own.apart.iter().all(|key| *key == HOSTNAME);
            let returns = is_replica(pod.object)
                && serves(pod.object)
                && pod.reach.is_some_and(|it| cluster.reaches[it].fits[node].after)
                && is_bound_by_others
                && room(cluster, own, pod, 1) == 0;
            cluster.pods[at].returns = returns;
        }
    }
}

/// How many pods like `pod`, up to `wanted`, can start while its node is drained and still has one of them.
pub(super) fn room(
    cluster: &Cluster,
    neighbours: &Neighbours,
    pod: &PodInfo,
    wanted: usize,
) -> usize {
    let (Some(reach), Some(drained), Some(turn)) = (pod.reach, pod.node, cluster.turn_of(pod))
    else {
        return 0;
    };
    let search = Search { cluster, pod, reach: &cluster.reaches[reach], drained, turn };
    let own = || cluster.pods_of(pod.workload).iter();
    let apart = neighbours.apart.iter().map(|key| Limit {
        key,
        each: 1,
        taken: search.staying(key, own()),
    });
    let shunned = neighbours.rivals.iter().map(|(key, rivals)| {
        // Those on the drained node go too.
        let rivals = rivals.iter().map(|it| &cluster.pods[*it]).filter(|it| it.node != pod.node);
        let closed = search.staying(key, rivals).into_keys().map(|domain| (domain, usize::MAX));
        Limit { key, each: usize::MAX, taken: closed.collect() }
    });
    let spread = neighbours.spreads.iter().filter_map(|it| search.limit_of(it));
    let mut limits = Vec::from_iter(apart.chain(shunned).chain(spread));

    let partners = neighbours.partners.iter();
    let partners = Vec::from_iter(
        partners.filter_map(|(key, all)| Some((*key, search.domains_of(key, all)?))),
    );
    let has_partners = |offer: &Offer| {
        partners
            .iter()
            .all(|(key, domains)| offer.node.domain(key).is_some_and(|it| domains.contains(it)))
    };

    let mut found = 0;
    for offer in search.offers().filter(has_partners) {
        let left = |limit: &Limit| match offer.domain(limit.key) {
            Some(domain) => {
                limit.each.saturating_sub(limit.taken.get(&domain).copied().unwrap_or(0))
            }
            None => usize::MAX,
        };
        let count = limits.iter().map(left).fold(offer.room.min(wanted - found), usize::min);
        for limit in limits.iter_mut().filter(|_| count > 0) {
            if let Some(domain) = offer.domain(limit.key) {
                *limit.taken.entry(domain).or_default() += count;
            }
        }
        found += count;
        if found == wanted {
            break;
        }
    }
    found
}

impl<'a> Offer<'a> {
    fn domain(&self, key: &str) -> Option<Domain<'a>> {
        Some((self.node.domain(key)?, self.is_successor && key == HOSTNAME))
    }
}

impl<'a> Search<'a> {
    fn offers(&self) -> impl Iterator<Item = Offer<'a>> {
        self.reach.nodes.iter().flat_map(|at| {
            let (node, fit) = (&self.cluster.nodes[*at], self.reach.fits[*at]);
            let (order, is_replaced) =
                (self.turn.order_of(node.turn), node.turn.is_some_and(|it| !it.is_in_place()));
            let (is_old_there, is_new_there) = match order {
                _ if *at == self.drained => (false, is_replaced),
                Order::Before => (false, true),
                Order::Beside => (is_replaced, true),
                Order::AfterOrNever => (true, false),
            };
            let offer = |is_successor, taken: &Amounts| Offer {
                node,
                is_successor,
                room: node.room(&self.pod.size, taken),
            };
            let old =
                (is_old_there && fit.before).then(|| offer(false, &self.load(node, |_| true)));
            let is_there = |it: &PodInfo| !it.leaves || (it.returns && order == Order::Before);
            let new = (is_new_there && fit.after_at_best)
                .then(|| offer(is_replaced, &self.load(node, is_there)));
            new.into_iter().chain(old)
        })
    }

    /// What the pods on a node take, apart from those that may end by themselves or be preempted.
    fn load(&self, node: &NodeInfo, is_there: impl Fn(&PodInfo) -> bool) -> Amounts {
        let priority =
            |it: &PodInfo| it.object.spec.as_ref().and_then(|spec| spec.priority).unwrap_or(0);
        let policy = self.pod.object.spec.as_ref().and_then(|it| it.preemption_policy.as_deref());
        let stays = |it: &&PodInfo| {
            is_there(it)
                && self.cluster.id_of(it).kind != "Job"
                && (policy == Some("Never") || priority(it) >= priority(self.pod))
        };
        let mut load = Amounts::default();
        node.pods
            .iter()
            .map(|it| &self.cluster.pods[*it])
            .filter(stays)
            .for_each(|it| load.add(&it.size));
        load
    }

    /// Whether it is still on its node, or is there again.
    fn has_not_moved(&self, pod: &PodInfo) -> bool {
        let order = self.turn.order_of(self.cluster.turn_of(pod));
        pod.node == Some(self.drained)
            || order == Order::AfterOrNever
            || (order == Order::Before && pod.returns)
    }

    /// The domains of these pods, unless one of them may be anywhere.
    fn domains_of(&self, key: &str, pods: &[usize]) -> Option<BTreeSet<&'a str>> {
        let domain = |at: &usize| {
            let pod = &self.cluster.pods[*at];
            let stays = !pod.leaves
                || pod.returns
                || (pod.node != Some(self.drained) && self.has_not_moved(pod));
            self.cluster.nodes[pod.node.filter(|_| stays && pod.workload != self.pod.workload)?]
                .domain(key)
        };
        pods.iter()
            .map(domain)
            .collect::<Option<BTreeSet<_>>>()
            .filter(|domains| !domains.is_empty())
    }

    /// How many of these pods are sure to be in each domain.
    fn staying(
        &self,
        key: &str,
        pods: impl Iterator<Item = &'a PodInfo<'a>>,
    ) -> BTreeMap<Domain<'a>, usize> {
        let mut counts = BTreeMap::new();
        for node in pods.filter(|it| self.has_not_moved(it)).filter_map(|it| it.node) {
            if let Some(domain) = self.cluster.nodes[node].domain(key) {
                *counts.entry((domain, false)).or_default() += 1;
            }
        }
        counts
    }

    /// A domain that can take no pod holds all the others down to its own count and the skew.
    fn limit_of(&self, spread: &Spread<'a>) -> Option<Limit<'a>> {
        let (key, own) = (spread.key, self.cluster.pods_of(self.pod.workload));
        if spread.others > 0
            || !spread.counts_closed_nodes
            || !own.iter().all(|it| self.has_not_moved(it))
        {
            return None;
        }
        let mut taken = self.staying(key, own.iter());
        let here = own.iter().filter(|it| it.node == Some(self.drained)).count();
        let home = (self.cluster.nodes[self.drained].domain(key)?, false);
        let count_at_home = taken.get(&home).copied().unwrap_or(0);
        // The last pod on the drained node stays until the others are ready.
        taken.insert(home, count_at_home - here + usize::from(here > 1 || spread.counts_released));

        let open = BTreeSet::from_iter(
            self.offers().filter(|it| it.room > 0).filter_map(|it| it.domain(key)),
        );
        let is_there = |node: &NodeInfo| {
            node.goes_in_place().is_some() || self.turn.order_of(node.turn) == Order::AfterOrNever
        };
        let counted = self
            .cluster
            .nodes
            .iter()
            .zip(&self.reach.fits)
            .filter(|(node, fit)| fit.is_selected && is_there(node));
        let closed = counted
            .filter_map(|(node, _)| Some((node.domain(key)?, false)))
            .filter(|it| !open.contains(it));
        let count = |domain| match domain == home && here > 1 {
            true => count_at_home - 1,
            false => taken.get(&domain).copied().unwrap_or(0),
        };
        let each = closed.map(count).min()? + spread.max_skew;
        Some(Limit { key, each, taken })
    }
}

//! Whether a pod's successor may find no node at some time of the run, wherever the other pods have gone by then.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use super::amounts::{Amounts, is_host_port};
use super::cluster::{Cluster, PodInfo, Reach};
use super::constraints::HOSTNAME;
use super::neighbours::{Neighbours, Spread};
use super::node_info::NodeInfo;
use super::pressure::Pressure;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Shortage {
    /// Its selector, affinity, tolerations and volumes leave it only nodes that are down together.
    NoOtherNode,
    Resource(String),
    Rivals,
    Partners,
    /// It has no place while the pod that it replaces is there.
    OwnAntiAffinity,
    Spread,
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoOtherNode => write!(f, "no other node that it can run on is up meanwhile"),
            Self::Resource(name) => {
                write!(f, "the other nodes that it can run on are short of {name}")
            }
            Self::Rivals => write!(f, "anti-affinity keeps it off the other nodes"),
            Self::Partners => write!(f, "its pod affinity keeps it with pods that move too"),
            Self::OwnAntiAffinity => {
                write!(f, "its anti-affinity leaves no place for a second pod")
            }
            Self::Spread => write!(f, "its topology spread leaves no place for another pod"),
        }
    }
}

pub(crate) struct WorstCase<'a> {
    cluster: &'a Cluster<'a>,
    pressure: Pressure<'a>,
    /// By reach and size.
    sizes: HashMap<(usize, &'a Amounts), Option<Shortage>>,
}

/// The nodes that are large enough for a pod, and that it may run on throughout.
#[derive(Clone, Copy)]
pub(crate) struct Places<'a> {
    cluster: &'a Cluster<'a>,
    reach: &'a Reach,
    size: &'a Amounts,
}

impl<'a> WorstCase<'a> {
    pub fn new(cluster: &'a Cluster<'a>) -> Self {
        Self { cluster, pressure: Pressure::new(cluster), sizes: HashMap::new() }
    }

    /// For one pod, while all of its workload's other pods are on the drained node.
    pub fn shortage(&mut self, pod: &'a PodInfo<'a>, neighbours: &Neighbours) -> Option<Shortage> {
        let (cluster, at) = (self.cluster, pod.reach?);
        let places = Places { cluster, reach: &cluster.reaches[at], size: &pod.size };
        let ready = cluster.ready(pod.workload).count();
        (self.sizes.entry((at, &pod.size)).or_insert_with(|| places.by_size()).clone())
            .or_else(|| places.are_crowded(neighbours).then_some(Shortage::Rivals))
            .or_else(|| {
                neighbours
                    .partners
                    .iter()
                    .any(|(key, all)| places.may_lack_partner(key, all))
                    .then_some(Shortage::Partners)
            })
            .or_else(|| {
                let mut keys = neighbours.apart.iter().filter(|key| **key != HOSTNAME);
                keys.any(|key| places.may_be_in_one_domain(key))
                    .then_some(Shortage::OwnAntiAffinity)
            })
            .or_else(|| {
                neighbours
                    .spreads
                    .iter()
                    .any(|it| places.may_be_skewed(it, ready))
                    .then_some(Shortage::Spread)
            })
            .or_else(|| self.pressure.scarce(pod, places).map(Shortage::Resource))
    }

    /// The resource that other nodes' pods may use up on the nodes that this pod needs.
    pub fn taken_by_others(
        &mut self,
        pod: &'a PodInfo<'a>,
        neighbours: &Neighbours,
    ) -> Option<String> {
        let cluster = self.cluster;
        let places = Places { cluster, reach: &cluster.reaches[pod.reach?], size: &pod.size };
        let is_one_a_node = neighbours.apart.contains(HOSTNAME)
            || pod.size.iter().any(|(resource, _)| is_host_port(resource));
        let others = cluster.ready(pod.workload).skip(1).filter(|_| is_one_a_node);
        self.pressure.taken_by_others(pod, places, others.count())
    }
}

impl<'a> Places<'a> {
    fn allowed(self) -> impl Iterator<Item = &'a NodeInfo<'a>> {
        self.reach
            .nodes
            .iter()
            .filter(move |at| self.reach.fits[**at].after)
            .map(move |at| &self.cluster.nodes[*at])
    }

    pub fn iter(self) -> impl Iterator<Item = &'a NodeInfo<'a>> {
        self.allowed().filter(move |node| node.room(self.size, &node.fixed) > 0)
    }

    fn by_size(self) -> Option<Shortage> {
        if !one_stays_up(self.allowed()) {
            return Some(Shortage::NoOtherNode);
        }
        let is_short = |(resource, amount): &(&str, i128)| {
            self.allowed().any(|it| it.free(resource, &it.fixed) < *amount)
        };
        let (resource, _) =
            self.size.iter().find(|it| !one_stays_up(self.iter()) && is_short(it))?;
        Some(Shortage::Resource(resource.to_owned()))
    }

    fn domains_of(
        self,
        key: &str,
        pods: impl Iterator<Item = &'a PodInfo<'a>>,
    ) -> BTreeSet<&'a str> {
        pods.filter_map(|it| self.cluster.nodes[it.node?].domain(key)).collect()
    }

    /// A rival that stays closes its domain. One that moves may close any.
    fn are_crowded(self, neighbours: &Neighbours) -> bool {
        neighbours.rivals.iter().any(|(key, rivals)| {
            let rivals = || rivals.iter().map(|it| &self.cluster.pods[*it]);
            let closed = self.domains_of(key, rivals().filter(|it| !it.leaves));
            let is_open = |node: &&NodeInfo| node.domain(key).is_none_or(|it| !closed.contains(it));
            let can_meet = |rival: &&PodInfo| {
                let nodes = rival.reach.iter().flat_map(|it| &self.cluster.reaches[*it].nodes);
                *key != HOSTNAME || nodes.copied().any(|at| self.reach.fits[at].after)
            };
            let moving = rivals().filter(|it| it.leaves).filter(can_meet).count();
            // Where nodes are replaced, each rival's node has a successor too.
            let (mut all, is_in_place) =
                (self.iter().filter(is_open), self.iter().any(|it| it.goes_in_place().is_some()));
            !all.any(|node| node.domain(key).is_none())
                && domains_up(key, self.iter().filter(is_open))
                    <= if is_in_place { moving } else { 0 }
        })
    }

    fn may_lack_partner(self, key: &str, partners: &[usize]) -> bool {
        let partners = || partners.iter().map(|it| &self.cluster.pods[*it]);
        let has_partner = |domains: &BTreeSet<&str>| {
            one_stays_up(
                self.iter().filter(|node| node.domain(key).is_some_and(|it| domains.contains(it))),
            )
        };
        if has_partner(&self.domains_of(key, partners().filter(|it| !it.leaves))) {
            return false;
        }
        let reaches = BTreeSet::from_iter(partners().filter_map(|it| it.reach));
        let nodes = reaches.into_iter().flat_map(|it| &self.cluster.reaches[it].nodes);
        let domains =
            BTreeSet::from_iter(nodes.filter_map(|at| self.cluster.nodes[*at].domain(key)));
        key == HOSTNAME
            || domains.is_empty()
            || domains.into_iter().any(|it| !has_partner(&BTreeSet::from([it])))
    }

    /// Whether all the nodes that are up may be in the domain of the drained one.
    fn may_be_in_one_domain(self, key: &str) -> bool {
        let mut seen = BTreeSet::new();
        let drained =
            self.iter().filter(|node| node.turn.is_some()).filter_map(|node| node.domain(key));
        // Three domains that each keep a node settle it, however many nodes there are.
        let mut domains = drained.filter(|it| seen.insert(*it)).take(3);
        domains.any(|own| {
            !one_stays_up(self.iter().filter(|node| node.domain(key).is_some_and(|it| it != own)))
        })
    }

    fn may_be_skewed(self, spread: &Spread, ready: usize) -> bool {
        let key = spread.key;
        let counted = || {
            let nodes = self.cluster.nodes.iter().zip(&self.reach.fits);
            let nodes = nodes
                .filter(|(_, fit)| fit.is_selected && (spread.counts_closed_nodes || fit.before));
            BTreeSet::from_iter(nodes.filter_map(|(node, _)| node.domain(key))).len()
        };
        let at_home = if ready > 1 { ready - 1 } else { usize::from(spread.counts_released) };
        let is_home_full = || {
            key != HOSTNAME
                && at_home >= spread.max_skew
                && self.may_be_in_one_domain(key)
                && counted().max(spread.min_domains) > 1
        };
        let are_others_in_the_way = || {
            let up = domains_up(key, self.iter());
            up < counted() && spread.others >= up * spread.max_skew
        };
        !one_stays_up(self.iter().filter(|node| node.domain(key).is_some()))
            || is_home_full()
            || (spread.others > 0
                && self.iter().any(|it| it.goes_in_place().is_some())
                && are_others_in_the_way())
    }
}

/// Whether at no time of the run all of these nodes are down. A node that is replaced has its successor first.
fn one_stays_up<'a>(nodes: impl Iterator<Item = &'a NodeInfo<'a>>) -> bool {
    let (mut round, mut groups) = (None, BTreeMap::<usize, usize>::new());
    for node in nodes {
        let Some(turn) = node.goes_in_place() else { return true };
        let count = groups.entry(turn.group).or_default();
        *count += 1;
        if *round.get_or_insert(turn.round) != turn.round || *count > turn.window {
            return true;
        }
    }
    false
}

/// The most that these nodes, each with its weight, can lose to the windows at one time.
pub(crate) fn most_down<'a>(nodes: impl Iterator<Item = (&'a NodeInfo<'a>, i128)>) -> i128 {
    let mut groups = BTreeMap::<_, Vec<i128>>::new();
    for (node, weight) in nodes {
        if let Some(turn) = node.goes_in_place() {
            groups.entry((turn.round, turn.group, turn.window)).or_default().push(weight);
        }
    }
    let mut rounds = BTreeMap::<usize, i128>::new();
    for ((round, _, window), mut weights) in groups {
        weights.sort_unstable();
        *rounds.entry(round).or_default() += weights.iter().rev().take(window).sum::<i128>();
    }
    rounds.into_values().max().unwrap_or(0)
}

/// The fewest domains of a key in which one of these nodes is up.
fn domains_up<'a>(key: &str, nodes: impl Iterator<Item = &'a NodeInfo<'a>>) -> usize {
    let mut domains = BTreeMap::<&str, Vec<&NodeInfo>>::new();
    for node in nodes {
        if let Some(domain) = node.domain(key) {
            domains.entry(domain).or_default().push(node);
        }
    }
    let exposed = domains.values().filter(|nodes| !one_stays_up(nodes.iter().copied()));
    let down = most_down(exposed.map(|nodes| (nodes[0], 1)));
    domains.len() - usize::try_from(down).unwrap_or(0)
}

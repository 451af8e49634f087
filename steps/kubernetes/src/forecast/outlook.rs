//! Whether a workload is going to be without a ready pod, why, and for how long.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::core::v1::Pod;

use super::amounts::{Amounts, is_host_port};
use super::cluster::PodInfo;
use super::neighbours::Spread;
use super::quotas::Shortfall;
use super::worst_case::{Shortage, WorstCase};
use super::{Facts, best_case};
use crate::workloads::successor::Obstacle;
use crate::workloads::{is_replica, is_unschedulable, ordinals, serves, successor, volumes_of};

/// A workload on more nodes than this does not gather on one, since the scheduler spreads replicas where it can.
const GATHERS_FROM: usize = 3;
const USUAL_START_SECONDS: u64 = 30;
/// A pod that became ready later than this has been ready before.
const LONGEST_START_SECONDS: u64 = 900;
const LONGEST_USUAL_STOP_SECONDS: u64 = 30;
const DISK_MOVE_SECONDS: u64 = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Outlook {
    pub cause: Cause,
    /// Whether it happens however the pods are placed.
    pub is_certain: bool,
    /// `None` if it does not end by itself.
    pub seconds: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Cause {
    Singleton(Obstacle),
    NoRoom(Shortage),
    QuotaFull(String),
    ComesBack,
    /// No node fits it once the run is over.
    Stranded,
    QuotaExceeded(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Singleton(obstacle) => obstacle.fmt(f),
            Self::NoRoom(shortage) => shortage.fmt(f),
            Self::QuotaFull(name) => write!(f, "the quota {name} has no room for a second pod"),
            Self::ComesBack => write!(
                f,
                "its pods come back to the cordoned node, and are evicted again as that goes down"
            ),
            Self::Stranded => write!(
                f,
                "no node is left that fits its selector, affinity, tolerations and volumes"
            ),
            Self::QuotaExceeded(name) => {
                write!(f, "the quota {name} is exceeded, so that no pod is made again")
            }
        }
    }
}

/// Why an evicted replica of the workload never comes back.
pub(super) fn loss(facts: &Facts, workload: usize) -> Option<Outlook> {
    let cluster = &facts.cluster;
    let leaving = Vec::from_iter(cluster.ready(workload).filter(|it| it.leaves));
    let lost = |cause, is_certain| Outlook { cause, is_certain, seconds: None };
    if let Some(Shortfall::Exceeded(name)) = facts.shortfall(leaving.first()?.object) {
        return Some(lost(Cause::QuotaExceeded(name), true));
    }
    let reaches = BTreeSet::from_iter(leaving.iter().filter_map(|it| it.reach));
    let stranded = reaches.into_iter().map(|it| &cluster.reaches[it]).filter_map(|reach| {
        let mut fits = reach.nodes.iter().map(|at| reach.fits[*at]);
        (!fits.clone().any(|it| it.after)).then(|| !fits.any(|it| it.after_at_best))
    });
    stranded.max().map(|is_certain| lost(Cause::Stranded, is_certain && facts.is_whole))
}

/// A drain takes a workload's last ready pod only where all of its pods are on one node, and no other can be had first.
pub(super) fn outage<'a>(
    facts: &'a Facts<'a>,
    worst: &mut WorstCase<'a>,
    workload: usize,
) -> Option<Outlook> {
    let (cluster, neighbours) = (&facts.cluster, &facts.neighbours[workload]);
    let mut pods = Vec::from_iter(cluster.ready(workload));
    if pods.is_empty() {
        // They may be ready by the time of the drain, unless they fit no node at all.
        let fits = |pod: &PodInfo| {
            let mut nodes = pod
                .reach
                .iter()
                .flat_map(|it| &cluster.reaches[*it].nodes)
                .map(|at| &cluster.nodes[*at]);
            pod.node.is_some() || nodes.any(|node| node.room(&pod.size, &node.fixed) > 0)
        };
        pods.extend(
            cluster.pods_of(workload).iter().filter(|it| is_replica(it.object) && fits(it)),
        );
    }
    let first = *pods.first()?;
    let may_leave = |it: &&PodInfo| {
        let mut nodes = it.reach.iter().flat_map(|reach| &cluster.reaches[*reach].nodes);
        it.leaves || nodes.any(|at| cluster.nodes[*at].turn.is_some())
    };
    if !pods.iter().all(may_leave) {
        return None;
    }
    let are_together = pods.iter().all(|it| it.node == first.node);
    if let Some(loss) = loss(facts, workload) {
        return Some(loss);
    } else if !are_together && !may_gather(facts, &pods) {
        return None;
    }

    let is_due = are_together && first.leaves && serves(first.object);
    let shortage = pods.iter().find_map(|it| Some((*it, worst.shortage(it, neighbours)?)));
    let has_no_room =
        |pod| is_due && facts.is_whole && best_case::room(cluster, neighbours, pod, 1) == 0;
    let obstacle =
        are_together.then(|| successor::obstacle(first.object, cluster.objects)).flatten();
    let (cause, is_certain) = match (obstacle, facts.shortfall(first.object), &shortage) {
        (Some(Obstacle::BudgetSaysNever(_)), ..) => return None,
        (Some(obstacle), ..) if pods.len() == 1 => (Cause::Singleton(obstacle), is_due),
        (_, Some(Shortfall::Full(name)), _) if pods.len() == 1 => (Cause::QuotaFull(name), is_due),
        (.., Some((pod, shortage))) => (Cause::NoRoom(shortage.clone()), has_no_room(pod)),
        (Some(claim @ Obstacle::Claim(_)), ..) if are_together => (Cause::Singleton(claim), false),
        _ if cluster.objects.comes_back(first.object) => (Cause::ComesBack, false),
        _ => return None,
    };
    let awaits_node = match shortage {
        Some((_, Shortage::OwnAntiAffinity)) | None => false,
        Some(_) => true,
    };
    let away =
        cluster.turn_of(first).filter(|_| awaits_node).map_or(0, |turn| turn.way.seconds_away());
    Some(Outlook {
        cause,
        is_certain,
        seconds: Some(rounded(away + seconds_to_move(first.object))),
    })
}

/// Whether pods that are on several nodes today can all come to be on one that is drained.
fn may_gather(facts: &Facts, pods: &[&PodInfo]) -> bool {
    let cluster = &facts.cluster;
    let mut size = Amounts::default();
    pods.iter().for_each(|it| size.add(&it.size));
    let reaches = Vec::from_iter(BTreeSet::from_iter(pods.iter().filter_map(|it| it.reach)));
    let takes_all = |at: &usize| {
        let node = &cluster.nodes[*at];
        node.turn.is_some()
            && reaches.iter().all(|it| cluster.reaches[*it].fits[*at].before)
            && node.room(&size, &node.fixed) > 0
    };
    let neighbours = &facts.neighbours[pods[0].workload];
    let keeps_apart = |spread: &Spread| {
        let domains = pods.iter().filter_map(|it| cluster.nodes[it.node?].domain(spread.key));
        spread.counts_closed_nodes
            && spread.others == 0
            && pods.len() > spread.max_skew
            && BTreeSet::from_iter(domains).len() > 1
    };
    BTreeSet::from_iter(pods.iter().map(|it| it.node)).len() <= GATHERS_FROM
        && neighbours.apart.is_empty()
        && !neighbours.spreads.iter().any(keeps_apart)
        && !size.iter().any(|(resource, _)| is_host_port(resource))
        && reaches.first().is_some_and(|it| cluster.reaches[*it].nodes.iter().any(takes_all))
}

/// To stop, to move its disks, and to start as slowly as it did last time.
fn seconds_to_move(pod: &Pod) -> u64 {
    let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
    let stop = grace
        .and_then(|it| u64::try_from(it).ok())
        .unwrap_or(u64::MAX)
        .min(LONGEST_USUAL_STOP_SECONDS);
    let has_disk =
        volumes_of(pod).any(|it| it.persistent_volume_claim.is_some() || it.azure_disk.is_some());
    let since = |kind: &str| {
        let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
        Some(
            conditions
                .find(|it| it.type_ == kind && it.status == "True")?
                .last_transition_time
                .as_ref()?
                .0
                .as_second(),
        )
    };
    let start = since("Ready")
        .zip(since("PodScheduled"))
        .and_then(|(end, start)| u64::try_from(end - start).ok());
    let start =
        start.filter(|it| (1..=LONGEST_START_SECONDS).contains(it)).unwrap_or(USUAL_START_SECONDS);
    stop + start + if has_disk { DISK_MOVE_SECONDS } else { 0 }
}

fn rounded(seconds: u64) -> u64 {
    seconds.next_multiple_of(if seconds <= 30 { 30 } else { 60 })
}

/// Whether one of its pods fits no node today, and would fit one whose turn has emptied it.
pub(super) fn awaits_room(facts: &Facts, workload: usize) -> bool {
    let cluster = &facts.cluster;
    cluster.pods_of(workload).iter().filter(|it| is_unschedulable(it.object)).any(|pod| {
        let reach = pod.reach.iter().flat_map(|it| &cluster.reaches[*it].nodes);
        let mut nodes = reach.map(|at| &cluster.nodes[*at]);
        nodes.any(|node| node.turn.is_some() && node.room(&pod.size, &node.fixed) > 0)
    })
}

/// The pod of an ordered StatefulSet that is not ready, and that a pod which has to move would wait for.
pub(super) fn unready_predecessor(facts: &Facts, workload: usize) -> Option<String> {
    let (cluster, objects) = (&facts.cluster, facts.cluster.objects);
    let id = cluster.workloads[workload].id;
    let is_short = objects.desired(id).is_some_and(|desired| objects.pods.ready(id) < desired);
    let mut leaving = cluster.ready(workload).filter(|it| is_short && it.leaves);
    leaving.find_map(|it| ordinals::unready_before(it.object, objects).into_iter().next())
}

//! What the drains of a run are going to do to the workloads.
//!
//! Where each pod lands is the scheduler's choice, so nothing is simulated. What does not fit even in the best case
//! is sure to happen, and only that blocks. What does not fit in the worst case may happen, and is named too.

mod amounts;
mod best_case;
mod budgets;
mod cluster;
mod constraints;
pub(crate) mod forecast_note;
mod inspect_workloads;
mod labels;
mod losses;
mod neighbours;
mod node_info;
mod outages;
mod outlook;
mod pressure;
mod quotas;
mod schedule;
#[cfg(test)]
mod tests;
mod ties;
mod vital;
mod waits;
mod worst_case;

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod, ResourceQuota};
use replank_engine::{Finding, Registry, Waivers};

use self::cluster::Cluster;
use self::neighbours::Neighbours;
use self::outlook::Cause;
use self::quotas::Shortfall;
use self::schedule::Turn;
pub use self::schedule::{Departure, Group, Stage, Way};
pub(crate) use self::ties::tied_nodes;
use self::vital::Vitals;
pub(crate) use self::waits::nodes_with_holds;
use self::worst_case::WorstCase;
use crate::autoscaler::state::is_autoscaler;
use crate::workloads::outage::{Forecast, Outage};
use crate::workloads::{
    Objects, Store, WorkloadId, holds, is_replica, namespace_of, outage, webhooks,
};

/// The checks other than `local_data`.
pub(crate) const CHECKS: [&str; 5] =
    [budgets::CHECK, holds::CHECK, losses::LOST_PODS, outage::CHECK, webhooks::CHECK];

/// What the drains may lose.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Consent {
    pub unmanaged_pods: bool,
    pub emptydir_data: Option<bool>,
}

/// A run, and the cluster as it is before it.
pub(crate) struct BeforeRun<'a> {
    pub objects: &'a Objects,
    pub nodes: &'a [Node],
    pub quotas: &'a Store<ResourceQuota>,
    pub stages: &'a [Stage],
    /// Whether `stages` are a plan's. If not, the run may add nodes, and may leave the autoscaler running.
    pub is_planned: bool,
    pub consent: Consent,
    pub waivers: &'a Waivers,
    pub now: Timestamp,
}

struct Facts<'a> {
    cluster: Cluster<'a>,
    /// For each workload.
    neighbours: Vec<Neighbours<'a>>,
    quotas: &'a Store<ResourceQuota>,
    /// Whether every node that the run will have is known. Without that, no lack of room is certain.
    is_whole: bool,
}

impl Facts<'_> {
    fn shortfall(&self, pod: &Pod) -> Option<Shortfall> {
        quotas::shortfall(self.quotas.in_namespace(namespace_of(pod)), pod.spec.as_ref()?)
    }
}

/// The findings of all the checks of the workloads, and the outages that they name.
pub(crate) fn foresee(before_run: &BeforeRun) -> (Vec<Finding>, Forecast) {
    let BeforeRun { objects, nodes, quotas, stages, is_planned, consent, waivers, now } =
        *before_run;
    let is_paused =
        |id: &WorkloadId| is_planned && objects.deployment(id).is_some_and(is_autoscaler);
    let mut cluster = Cluster::new(objects, nodes, stages, is_paused);
    let neighbours = Neighbours::of_all(&cluster);
    best_case::mark_returning(&mut cluster, &neighbours);
    let is_whole =
        is_planned && Turn::all(stages).all(|(it, _)| cluster.node_named.contains_key(&*it.name));
    let facts = &Facts { neighbours, cluster, quotas, is_whole };
    let (cluster, mut worst) = (&facts.cluster, WorstCase::new(&facts.cluster));

    let (mut findings, mut down) =
        (losses::findings(cluster, consent, waivers, now), BTreeMap::new());
    for (at, workload) in cluster.workloads.iter().enumerate() {
        let id = workload.id;
        // Another project's DaemonSet has no pod to bring back once its node is gone.
        if id.kind.starts_with("DaemonSet") {
            continue;
        }
        let outage = outlook::outage(facts, &mut worst, at);
        let said = outage.clone().or_else(|| outlook::loss(facts, at));
        findings.extend(said.iter().map(|outlook| outages::finding(id, outlook)));
        let mut leaving =
            cluster.pods_of(at).iter().filter(|it| it.leaves && is_replica(it.object));
        if said.is_none_or(|it| it.cause != Cause::ComesBack)
            && leaving.any(|it| objects.comes_back(it.object))
        {
            findings.push(outages::comes_back(id));
        }
        findings.extend(outlook::awaits_room(facts, at).then(|| outages::takes_room(id)));
        let mut moving = cluster.ready(at).filter(|it| it.leaves);
        let taken = moving.find_map(|it| worst.taken_by_others(it, &facts.neighbours[at]));
        findings.extend(taken.map(|resource| outages::loses_room(id, &resource)));
        let predecessor = outlook::unready_predecessor(facts, at);
        findings.extend(predecessor.map(|pod| outages::waits_for_predecessor(id, &pod)));
        down.extend(outage.map(|outlook| (id, outlook)));
    }
    let vitals = Vitals::inspect(cluster, &down);
    findings.extend(vitals.findings);
    findings.extend(budgets::findings(facts, &mut worst));
    findings.extend(waits::findings(cluster, now));

    let named = down.into_iter().filter(|(id, _)| !vitals.must_stay_up.contains(id));
    let outages = named.map(|(id, it)| Outage {
        workload: id.clone(),
        reason: it.cause.to_string(),
        seconds: it.seconds,
    });
    (findings, Forecast { outages: outages.collect() })
}

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(inspect_workloads::InspectWorkloads)
}

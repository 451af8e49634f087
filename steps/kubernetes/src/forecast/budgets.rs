//! The check `budgets`: disruption budgets that would stop a drain.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, Severity};

use super::cluster::PodInfo;
use super::worst_case::WorstCase;
use super::{Facts, best_case};
use crate::rollout::progress::is_behind;
use crate::workloads::budget::Budget;
use crate::workloads::{Objects, WorkloadId, controller, eviction, is_replica, successor};

pub(super) const CHECK: &str = "budgets";

type Objection = (Severity, String, &'static str);

/// One budget, and the pods that it covers.
struct Covered<'a> {
    facts: &'a Facts<'a>,
    budget: &'a Budget,
    pods: Vec<&'a PodInfo<'a>>,
    by_node: BTreeMap<Option<usize>, Vec<&'a PodInfo<'a>>>,
    expected: usize,
    desired: usize,
    healthy: usize,
}

/// One finding at most for each budget and workload.
pub(super) fn findings<'a>(facts: &'a Facts<'a>, worst: &mut WorstCase<'a>) -> Vec<Finding> {
    let (cluster, mut findings, mut first_budget) = (&facts.cluster, Vec::new(), BTreeMap::new());
    for budget in cluster.objects.budgets.iter() {
        let namespace = budget.object["metadata"]["namespace"].as_str().unwrap_or_default();
        let name = format!("{namespace}/{}", budget.name());
        let covered = Covered::new(facts, budget, namespace);
        let mut leaving = BTreeMap::<usize, Vec<&PodInfo>>::new();
        for pod in covered.pods.iter().filter(|it| it.leaves && is_running(it.object)) {
            leaving.entry(pod.workload).or_default().push(pod);
        }
        for (workload, pods) in leaving {
            let mut shared = None;
            for pod in pods.iter().map(|it| eviction::name(it.object)) {
                let other = first_budget.insert(pod.clone(), name.clone());
                shared = shared.or(other.map(|other| {
                    let problem = format!("pod {pod} is under the budget {other} too, and Kubernetes evicts no pod that has two");
                    (Blocker, problem, "change a selector, so that each pod has one budget")
                }));
            }
            let (id, pod) = (cluster.workloads[workload].id, pods[0].object);
            let own = || {
                let (severity, problem, fix) = covered.judge(&pods, worst)?;
                Some(match is_operators(budget, pod, id, cluster.objects) {
                    true => (
                        Warning,
                        format!(
                            "it holds a pod of {id} now, and the drain waits for its operator to move the pod or lift the budget"
                        ),
                        "check that the operator runs, and that it acts on a cordon",
                    ),
                    false => (severity, problem, fix),
                })
            };
            findings.extend(shared.or_else(own).map(|(severity, problem, fix)| {
                let pods = pods.iter().map(|it| eviction::name(it.object)).take(1);
                let names = [id.object(), name.clone()].into_iter().chain(pods);
                severity.finding(CHECK, format!("budget {name}"), problem, fix).named(names)
            }));
        }
    }
    findings
}

impl<'a> Covered<'a> {
    fn new(facts: &'a Facts<'a>, budget: &'a Budget, namespace: &str) -> Self {
        let selector =
            serde_json::from_value(budget.object["spec"]["selector"].clone()).unwrap_or_default();
        let picked = facts.cluster.labels.select(namespace, &selector).into_iter();
        let pods = Vec::from_iter(
            picked.map(|it| &facts.cluster.pods[it]).filter(|it| budget.covers(it.object)),
        );
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        pods.iter().for_each(|it| by_node.entry(it.node).or_default().push(*it));
        let [expected, desired, healthy] = ["expectedPods", "desiredHealthy", "currentHealthy"]
            .map(|field| {
                budget.object["status"][field]
                    .as_u64()
                    .and_then(|it| it.try_into().ok())
                    .unwrap_or(0)
            });
        Self { facts, budget, pods, by_node, expected, desired, healthy }
    }

    /// `leaving` are the pods of one workload that the drains would evict.
    fn judge(&self, leaving: &[&'a PodInfo<'a>], worst: &mut WorstCase<'a>) -> Option<Objection> {
        let Self { facts, budget, expected, desired, healthy, .. } = *self;
        let (cluster, status) = (&facts.cluster, &budget.object["status"]);
        let lets_unready_go = budget.object["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow";
        let held = Vec::from_iter(
            leaving.iter().copied().filter(|it| !lets_unready_go || eviction::is_ready(it.object)),
        );
        let first = *held.first()?;
        let (pod, is_only) = (
            eviction::name(first.object),
            cluster.ready(first.workload).count() == 1 && eviction::is_ready(first.object),
        );
        let obstacle = is_only.then(|| self.obstacle(first.object)).flatten();
        let starts_first = is_only && obstacle.is_none() && desired <= expected;

        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        if let Some(failure) = conditions.find(|it| it["reason"] == "SyncFailed") {
            let message = failure["message"].as_str().unwrap_or_default();
            let problem = format!(
                "its status cannot be worked out, so pod {pod} cannot be evicted: {message}"
            );
            return Some((Blocker, problem, "fix the budget, or delete it"));
        } else if budget.says_never() {
            let problem =
                format!("it allows no disruption at all, so it can never let pod {pod} go");
            return Some((Blocker, problem, "loosen the budget"));
        } else if is_behind(&budget.object, &status["observedGeneration"]) {
            let problem =
                format!("its status is about an earlier spec, so pod {pod} could not go now");
            return Some((Warning, problem, "check that the controller manager runs"));
        } else if expected > 0 && desired >= expected && !starts_first {
            let why = obstacle.map(|it| format!(", and no successor can start first, since {it}"));
            let problem = format!(
                "it needs {desired} of {expected} pods, so it can never let pod {pod} go{}",
                why.unwrap_or_default()
            );
            return Some((Blocker, problem, "add a replica, or loosen the budget"));
        }

        let nodes = BTreeMap::from_iter(held.iter().filter_map(|it| Some((it.node?, *it))));
        if let Some((node, pod)) = nodes.iter().find(|(node, _)| self.is_stuck_on(**node)) {
            // Its successor may also land on the cordoned node.
            let is_certain = facts.is_whole && !cluster.objects.comes_back(pod.object);
            let (node, pod) = (cluster.nodes[*node].name, eviction::name(pod.object));
            let problem = format!(
                "it needs {desired} ready pods, and too few have anywhere to go while {node} is drained, so it can never let pod {pod} go"
            );
            let fix = "make room for the pods on another node, or loosen the budget";
            return Some((if is_certain { Blocker } else { Warning }, problem, fix));
        } else if healthy <= desired && !(starts_first && healthy == desired) {
            let problem = format!(
                "it needs {desired} healthy pods and has {healthy}, so pod {pod} could not go now"
            );
            return Some((Warning, problem, "bring its other pods back before the drain"));
        }
        let may_gather =
            facts.neighbours[first.workload].apart.is_empty() && self.by_node.len() <= 2;
        let is_tight = |node: &usize| {
            desired > 0 && (may_gather || self.by_node[&Some(*node)].len() > healthy - desired)
        };
        let mut tight = nodes.iter().filter(|(node, it)| is_tight(node) && is_replica(it.object));
        let shortage =
            tight.find_map(|(_, it)| worst.shortage(it, &facts.neighbours[it.workload]))?;
        let problem = format!("it may stop the drain of pod {pod}, if {shortage}");
        Some((
            Warning,
            problem,
            "make room for the pods on another node, or take fewer nodes down at once",
        ))
    }

    /// Why the pod's successor cannot start first.
    fn obstacle(&self, pod: &Pod) -> Option<String> {
        let of_quota = || {
            self.facts.shortfall(pod).map(|_| "its quota has no room for a second pod".to_owned())
        };
        successor::obstacle(pod, self.facts.cluster.objects)
            .map(|it| it.to_string())
            .or_else(of_quota)
    }

    /// The last pod on a node can go only once the budget is met by pods on other nodes.
    fn is_stuck_on(&self, node: usize) -> bool {
        let (cluster, here) = (&self.facts.cluster, &self.by_node[&Some(node)]);
        let pending = self.by_node.get(&None).map_or(&[][..], Vec::as_slice);
        let unplaced = pending.len() + self.expected.saturating_sub(self.pods.len());
        let own = |it: &&&PodInfo| here.iter().any(|other| other.workload == it.workload);
        // Another workload's pending pod may find room at any time.
        let elsewhere = self.pods.len() - here.len() - pending.iter().filter(own).count();
        let mut needed = self.desired.saturating_sub(elsewhere);
        let mut kinds = BTreeMap::<_, (&PodInfo, usize)>::new();
        for pod in here {
            // A pod that is no replica counts for as long as it stays, or makes way by ending.
            match pod.leaves && is_replica(pod.object) {
                true => kinds.entry((pod.workload, pod.reach)).or_insert((pod, unplaced)).1 += 1,
                false => needed = needed.saturating_sub(1),
            }
        }
        for (pod, count) in kinds.into_values() {
            if needed > 0 {
                needed -= best_case::room(
                    cluster,
                    &self.facts.neighbours[pod.workload],
                    pod,
                    needed.min(count),
                );
            }
        }
        needed > 0
    }
}

/// Whether the budget belongs to an operator that also runs the pod, and so can act on a cordon.
///
/// One that merely installs a Deployment leaves its pods to Kubernetes, and never lifts the budget.
fn is_operators(budget: &Budget, pod: &Pod, workload: &WorkloadId, objects: &Objects) -> bool {
    let is_custom = |api_version: &str| {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        !matches!(group, "" | "apps" | "batch" | "extensions")
    };
    let mut owners = budget.object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let is_owned = owners.any(|it| it["apiVersion"].as_str().is_some_and(is_custom));
    match controller(pod) {
        // Longhorn sets no owner. It gives a pod, its controller and its budget one name.
        Some(owner) if is_custom(&owner.api_version) => {
            is_owned || [&*owner.name, &pod.name_any()] == [budget.name(); 2]
        }
        Some(owner) if owner.kind == "StatefulSet" => {
            let set = objects.stateful_sets.get(&workload.namespace, &workload.name);
            is_owned
                && set.is_some_and(|set| {
                    set.owner_references().iter().any(|it| is_custom(&it.api_version))
                })
        }
        _ => false,
    }
}

/// No budget holds a pod that is pending.
fn is_running(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Running")
}

//! PodDisruptionBudgets: their status, and what they allow.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::workloads::{SCALED, replicas_of};
use crate::Harm;
use crate::cluster::kubelets::pods::{controller_of, is_finished, is_terminating, node_of};
use crate::cluster::store::is_ready;
use crate::cluster::store::workload_index::pod_selector;
use crate::cluster::{Cluster, Key, Kind, is_healthy, release_of};
use crate::json::Lookup;

/// The first release whose controller passes over a pod without a controller as it adds up the scale.
const FIRST_TO_SKIP_ORPHANS: (u32, u32) = (1, 22);

/// What its budgets say to a pod's eviction.
pub(crate) enum EvictionDecision {
    Allowed,
    Refused { budget: String, healthy: usize, desired: usize },
    SeveralBudgets,
}

struct Standing<'a> {
    pods: Vec<(&'a Key, &'a Value)>,
    expected: usize,
    desired: usize,
    healthy: usize,
}

impl Standing<'_> {
    fn allowed(&self) -> usize {
        if self.expected == 0 { 0 } else { self.healthy.saturating_sub(self.desired) }
    }
}

impl Cluster {
    /// The replicas that the pods' controllers want in all. None if that cannot be told, and then the budget allows nothing.
    fn scale_of(&self, pods: &[(&Key, &Value)]) -> Option<usize> {
        let mut servers = self.machines.control_plane().filter_map(|machine| machine.api_server());
        let skips_orphans = servers.all(|version| release_of(version) >= FIRST_TO_SKIP_ORPHANS);
        let mut scales = BTreeMap::new();
        for (_, pod) in
            pods.iter().filter(|(_, pod)| !(skips_orphans && controller_of(pod).is_null()))
        {
            let (owner, scale) = match self.keeper_of(pod).filter(|(kind, _)| SCALED.contains(kind))
            {
                Some((_, workload)) => (&workload["metadata"], replicas_of(workload)),
                None => (controller_of(pod), self.operators_scale(pod)?),
            };
            scales.insert(owner["uid"].text(), scale);
        }
        Some(scales.values().sum())
    }

    pub(super) fn budgets_of<'a>(
        &'a self,
        pod: &'a Value,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        let budgets =
            self.store.owners_and_selectors_of(pod).filter(|(kind, _)| *kind == Kind::Budget);
        budgets.filter_map(|(kind, key)| Some((key, self.store.get(*kind, key)?)))
    }

    pub(super) fn pods_under<'a>(
        &'a self,
        key: &'a Key,
        budget: &Value,
    ) -> Vec<(&'a Key, &'a Value)> {
        let selector = pod_selector(Kind::Budget, budget).into_iter();
        selector.flat_map(|it| self.store.pods_matching(&key.namespace, it)).collect()
    }

    /// Whether it would allow no eviction even if each of its pods were healthy.
    pub(super) fn never_allows(&self, key: &Key, budget: &Value) -> bool {
        let Standing { expected, desired, .. } = self.standing(key, budget);
        desired >= expected
    }

    fn standing<'a>(&'a self, key: &'a Key, budget: &Value) -> Standing<'a> {
        let (spec, pods) = (&budget["spec"], self.pods_under(key, budget));
        let counts = match (&spec["minAvailable"], &spec["maxUnavailable"]) {
            (least @ Value::Number(_), _) => Some((pods.len(), amount(least, 0))),
            (least @ Value::String(_), _) => {
                self.scale_of(&pods).map(|all| (all, amount(least, all)))
            }
            (_, Value::Null) => None,
            (_, most) => {
                self.scale_of(&pods).map(|all| (all, all.saturating_sub(amount(most, all))))
            }
        };
        let (expected, desired) = counts.unwrap_or_default();
        let healthy = pods.iter().filter(|(_, pod)| is_healthy(pod)).count();
        Standing { pods, expected, desired, healthy }
    }

    /// Their status is written only when someone could tell: before a request about one.
    pub fn report_budgets(&mut self) {
        let kinds = [&[Kind::Budget, Kind::Pod], &SCALED[..]].concat();
        let Some(seen) = self.changed_since_last_run("budgets", &kinds) else { return };
        // A new scale makes or ends a pod, and so affects the budget too.
        for key in self.store.affected_since(Kind::Budget, seen) {
            let Some(budget) = self.store.get(Kind::Budget, &key) else { continue };
            let standing = self.standing(&key, budget);
            let status = json!({
                "observedGeneration": budget["metadata"]["generation"],
                "expectedPods": standing.expected,
                "desiredHealthy": standing.desired,
                "currentHealthy": standing.healthy,
                "disruptionsAllowed": standing.allowed(),
            });
            self.store.set(Kind::Budget, &key, &["status"], status);
        }
    }

    pub fn judge_eviction(&self, pod: &Value) -> EvictionDecision {
        if is_finished(pod) || is_terminating(pod) || pod["status"]["phase"] == "Pending" {
            return EvictionDecision::Allowed;
        }
        let mut budgets = self
            .budgets_of(pod)
            .map(|(budget_key, budget)| (budget_key, budget, self.standing(budget_key, budget)));
        let Some((budget_key, budget, standing)) = budgets.next() else {
            return EvictionDecision::Allowed;
        };
        if budgets.next().is_some() {
            return EvictionDecision::SeveralBudgets;
        }
        let Standing { healthy, desired, .. } = standing;
        let costs_nothing = !is_ready(pod)
            && (budget["spec"]["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow"
                || (desired > 0 && healthy >= desired));
        if costs_nothing || standing.allowed() > 0 {
            EvictionDecision::Allowed
        } else {
            EvictionDecision::Refused { budget: budget_key.name.clone(), healthy, desired }
        }
    }

    /// Counts pods that really serve: those on a dead machine read Ready for a while yet.
    pub fn budgets_broken_by(&self, victims: &[&Key]) -> Vec<Harm> {
        let broken = |(key, budget): (&Key, &Value)| {
            let Standing { mut pods, desired, .. } = self.standing(key, budget);
            pods.retain(|(_, pod)| is_healthy(pod) && self.kubelet_of(node_of(pod)).is_some());
            let healthy = pods.iter().filter(|(key, _)| !victims.contains(key)).count();
            (healthy < pods.len() && healthy < desired).then(|| Harm::BudgetBroken {
                budget: key.to_string(),
                healthy,
                desired,
            })
        };
        let pods = victims.iter().filter_map(|key| self.store.get(Kind::Pod, key));
        let budgets = BTreeMap::from_iter(pods.flat_map(|pod| self.budgets_of(pod)));
        budgets.into_iter().filter_map(broken).collect()
    }
}

/// A count, or a percentage of `total` rounded up.
fn amount(value: &Value, total: usize) -> usize {
    match value.text().strip_suffix('%').and_then(|percent| percent.parse::<usize>().ok()) {
        Some(percent) => total.saturating_mul(percent).div_ceil(100),
        None => value.as_u64().unwrap_or_default() as usize,
    }
}

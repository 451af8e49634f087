//! PodDisruptionBudgets: their status, and what they allow.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::pods::{controller_of, is_finished, is_healthy, is_terminating, node_of};
use super::store::is_ready;
use super::workloads::replicas_of;
use super::{Key, Kind, Selector, World};
use crate::Harm;
use crate::json::Lookup;

const SCALED: [Kind; 4] =
    [Kind::Deployment, Kind::StatefulSet, Kind::ReplicaSet, Kind::ReplicationController];

/// What its budgets say to a pod's eviction.
pub(crate) enum Verdict {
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

/// An empty selector matches everything in policy/v1, and nothing before.
fn selector_of(budget: &Value) -> Option<Selector> {
    Selector::from_object(&budget["spec"]["selector"])
        .filter(|selector| !selector.is_empty() || budget["apiVersion"] == "policy/v1")
}

impl World {
    fn standing(&self, key: &Key, budget: &Value) -> Standing<'_> {
        let spec = &budget["spec"];
        let selector = selector_of(budget);
        let covered =
            |(_, pod): &(&Key, &Value)| selector.as_ref().is_some_and(|it| it.matches(pod));
        let pods: Vec<_> = self.store.within(Kind::Pod, &key.namespace).filter(covered).collect();
        let scale = || {
            let owners = pods.iter().map(|(_, pod)| controller_of(pod)["uid"].text());
            let owners = BTreeSet::from_iter(owners);
            let workloads = SCALED.iter().flat_map(|kind| self.store.within(*kind, &key.namespace));
            let workloads =
                workloads.filter(|(_, it)| owners.contains(it["metadata"]["uid"].text()));
            workloads.map(|(_, workload)| replicas_of(workload)).sum::<usize>()
        };
        let (expected, desired) = match (&spec["minAvailable"], &spec["maxUnavailable"]) {
            (least @ Value::Number(_), _) => (pods.len(), amount(least, 0)),
            (least @ Value::String(_), _) => (scale(), amount(least, scale())),
            (_, Value::Null) => (0, 0),
            (_, most) => (scale(), scale().saturating_sub(amount(most, scale()))),
        };
        let healthy = pods.iter().filter(|(_, pod)| is_healthy(pod)).count();
        Standing { pods, expected, desired, healthy }
    }

    /// Their status is written only when someone could tell: before a request about one.
    pub fn report_budgets(&mut self) {
        if self.news("budgets", &[&[Kind::Budget, Kind::Pod], &SCALED[..]].concat()).is_none() {
            return;
        }
        for key in self.store.keys(Kind::Budget) {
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

    pub fn judge_eviction(&self, key: &Key, pod: &Value) -> Verdict {
        if is_finished(pod) || is_terminating(pod) || pod["status"]["phase"] == "Pending" {
            return Verdict::Allowed;
        }
        let mut budgets = (self.store.within(Kind::Budget, &key.namespace))
            .filter(|(_, budget)| selector_of(budget).is_some_and(|it| it.matches(pod)))
            .map(|(budget_key, budget)| (budget_key, budget, self.standing(budget_key, budget)));
        let Some((budget_key, budget, standing)) = budgets.next() else { return Verdict::Allowed };
        if budgets.next().is_some() {
            return Verdict::SeveralBudgets;
        }
        let Standing { healthy, desired, .. } = standing;
        let costs_nothing = !is_ready(pod)
            && (budget["spec"]["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow"
                || (desired > 0 && healthy >= desired));
        if costs_nothing || standing.allowed() > 0 {
            Verdict::Allowed
        } else {
            Verdict::Refused { budget: budget_key.name.clone(), healthy, desired }
        }
    }

    /// Counts pods that really serve: those on a dead VM read Ready for a while yet.
    pub(super) fn budgets_broken_by(&self, victims: &[&Key]) -> Vec<Harm> {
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
        self.store.all(Kind::Budget).filter(|_| !victims.is_empty()).filter_map(broken).collect()
    }
}

/// A count, or a percentage of `total` rounded up.
fn amount(value: &Value, total: usize) -> usize {
    match value.text().strip_suffix('%').and_then(|percent| percent.parse::<usize>().ok()) {
        Some(percent) => total.saturating_mul(percent).div_ceil(100),
        None => value.as_u64().unwrap_or_default() as usize,
    }
}

//! Disruption budgets that would stop a drain.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use replank_engine::Finding;
use replank_engine::Severity::{Blocker, Warning};
use serde_json::Value;

use super::eviction;
use super::rollout::is_behind;

pub(crate) const CHECK: &str = "budgets";

/// Whether a `LabelSelector` picks these labels. One that cannot be read is taken to, so that nothing is overlooked.
pub(crate) fn selects(selector: &Value, labels: &BTreeMap<String, String>) -> bool {
    selector_of(selector).is_none_or(|selector| selector.matches(labels))
}

fn selector_of(selector: &Value) -> Option<Selector> {
    serde_json::from_value::<LabelSelector>(selector.clone()).ok()?.try_into().ok()
}

/// `leaving` are the pods that the drains would evict. An empty selector picks every pod only in `policy/v1`.
pub(crate) fn inspect_budgets(budgets: &[Value], is_v1: bool, leaving: &[&Pod]) -> Vec<Finding> {
    let mut by_namespace = BTreeMap::<_, Vec<&Pod>>::new();
    for pod in leaving.iter().filter(|pod| is_running(pod)) {
        by_namespace.entry(pod.metadata.namespace.as_deref()).or_default().push(pod);
    }
    let (mut findings, mut first_budget) = (Vec::new(), BTreeMap::new());
    for budget in budgets {
        let (namespace, name) =
            (budget["metadata"]["namespace"].as_str(), budget["metadata"]["name"].as_str());
        let object =
            format!("budget {}/{}", namespace.unwrap_or_default(), name.unwrap_or_default());
        let selector =
            selector_of(&budget["spec"]["selector"]).filter(|it| is_v1 || !it.selects_all());
        let neighbours = by_namespace.get(&namespace).into_iter().flatten();
        let covered = Vec::from_iter(
            neighbours.filter(|pod| selector.as_ref().is_some_and(|it| it.matches(pod.labels()))),
        );

        let lets_unready_go = budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow";
        let held = covered.iter().find(|pod| !lets_unready_go || eviction::is_ready(pod));
        findings.extend(held.and_then(|pod| judge(budget, &object, &eviction::name(pod))));
        let mut shared = None;
        for pod in covered.iter().map(|pod| eviction::name(pod)) {
            shared = shared
                .or(first_budget.insert(pod.clone(), object.clone()).map(|other| (pod, other)));
        }
        findings.extend(shared.map(|(pod, other)| {
            let problem = format!(
                "pod {pod} is under the {other} too, and Kubernetes evicts no pod that has two"
            );
            Blocker.finding(
                CHECK,
                object,
                problem,
                "change a selector, so that each pod has one budget",
            )
        }));
    }
    findings
}

fn judge(budget: &Value, object: &str, pod: &str) -> Option<Finding> {
    let status = &budget["status"];
    let [expected, desired, healthy] = ["expectedPods", "desiredHealthy", "currentHealthy"]
        .map(|field| status[field].as_u64().unwrap_or(0));
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    if let Some(failure) = conditions.find(|it| it["reason"] == "SyncFailed") {
        let problem = format!(
            "its status cannot be worked out, so pod {pod} cannot be evicted: {}",
            failure["message"].as_str().unwrap_or_default()
        );
        Some(Blocker.finding(CHECK, object, problem, "mend the budget, or delete it"))
    } else if is_behind(budget, &status["observedGeneration"]) {
        let problem = format!("its status is about an earlier spec, so pod {pod} could not go now");
        Some(Warning.finding(CHECK, object, problem, "check that the controller manager runs"))
    } else if expected > 0 && desired >= expected {
        let problem =
            format!("it needs {desired} of {expected} pods, so it can never let pod {pod} go");
        Some(Blocker.finding(CHECK, object, problem, "add a replica, or loosen the budget"))
    } else if healthy <= desired {
        let problem = format!(
            "it needs {desired} healthy pods and has {healthy}, so pod {pod} could not go now"
        );
        Some(Warning.finding(CHECK, object, problem, "bring its other pods back before the drain"))
    } else {
        None
    }
}

/// No budget holds a pod that is pending, finished or on its way out.
fn is_running(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Running")
}

//! ResourceQuotas, as far as they count pods and what those ask for.

use serde_json::{Value, json};

use crate::cluster::kubelets::pods::is_finished;
use crate::cluster::scheduler::{Bound, amount_of, quantity};
use crate::cluster::store::Selector;
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

/// In thousandths. None for what is not about pods.
fn cost(pod: &Value, resource: &str) -> Option<u128> {
    let (bound, name) = match resource.split_once('.') {
        _ if resource == "count/pods" => return Some(1000),
        _ if resource == "pods" => return Some(if is_finished(pod) { 0 } else { 1000 }),
        Some(("requests", name)) if name != "storage" => (Bound::Requests, name),
        Some(("limits", name)) => (Bound::Limits, name),
        None if ["cpu", "memory", "ephemeral-storage"].contains(&resource) => {
            (Bound::Requests, resource)
        }
        _ => return None,
    };
    Some(if is_finished(pod) { 0 } else { amount_of(pod, bound, name) })
}

fn covers(quota: &Value, pod: &Value) -> bool {
    let (spec, class) = (&quota["spec"], &pod["spec"]["priorityClassName"]);
    let asks = || ["cpu", "memory"].iter().any(|it| amount_of(pod, Bound::Requests, it) > 0);
    let is_in = |scope: &Value| match scope.text() {
        "Terminating" => pod["spec"]["activeDeadlineSeconds"].is_number(),
        "NotTerminating" => pod["spec"]["activeDeadlineSeconds"].is_null(),
        "BestEffort" => !asks(),
        "NotBestEffort" => asks(),
        "PriorityClass" => class.is_string(),
        _ => false,
    };
    let meets = |term: &Value| match term["scopeName"].text() {
        "PriorityClass" => {
            let expression =
                json!({ "key": "class", "operator": term["operator"], "values": term["values"] });
            Selector::from_object(&json!({ "matchExpressions": [expression] })).is_some_and(|it| {
                it.matches(&json!({ "metadata": { "labels": { "class": class } } }))
            })
        }
        _ => is_in(&term["scopeName"]),
    };
    spec["scopes"].items().iter().all(is_in)
        && spec["scopeSelector"]["matchExpressions"].items().iter().all(meets)
}

fn written(thousandths: u128) -> String {
    match thousandths % 1000 {
        0 => (thousandths / 1000).to_string(),
        _ => format!("{thousandths}m"),
    }
}

impl Cluster {
    fn used(&self, key: &Key, quota: &Value, resource: &str) -> u128 {
        let pods =
            self.store.within(Kind::Pod, &key.namespace).filter(|(_, pod)| covers(quota, pod));
        pods.filter_map(|(_, pod)| cost(pod, resource)).sum()
    }

    /// What the first quota says that has no room for the pod.
    pub(super) fn exceeded_quota(&self, pod: &Value) -> Option<String> {
        let quotas = self.store.within(Kind::ResourceQuota, pod["metadata"]["namespace"].text());
        quotas.filter(|(_, quota)| covers(quota, pod)).find_map(|(key, quota)| {
            quota["spec"]["hard"].members().find_map(|(resource, hard)| {
                let own = cost(pod, resource).filter(|own| *own > 0)?;
                let (used, hard) = (self.used(key, quota, resource), quantity(hard)?);
                let [requested, used_text, limited] = [own, used, hard].map(|it| format!("{resource}={}", written(it)));
                (used + own > hard).then(|| {
                    format!("exceeded quota: {}, requested: {requested}, used: {used_text}, limited: {limited}", key.name)
                })
            })
        })
    }

    /// Their status is written only when someone could tell: before a request about one.
    pub(super) fn report_quotas(&mut self, namespace: &str) {
        let quotas = self.store.all(Kind::ResourceQuota);
        let quotas = quotas.filter(|(key, _)| namespace.is_empty() || key.namespace == namespace);
        let reports = Vec::from_iter(quotas.map(|(key, quota)| {
            let hard = || quota["spec"]["hard"].members();
            let used =
                hard().map(|(resource, _)| (resource, written(self.used(key, quota, resource))));
            let limits = hard().map(|(resource, it)| {
                (resource, it.as_str().map_or_else(|| it.to_string(), str::to_owned))
            });
            (
                key.clone(),
                json!({ "hard": Value::from_iter(limits), "used": Value::from_iter(used) }),
            )
        }));
        for (key, status) in reports {
            self.store.set(Kind::ResourceQuota, &key, &["status"], status);
        }
    }
}

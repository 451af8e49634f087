//! Whether a namespace's quotas let a pod's successor be made.

use k8s_openapi::api::core::v1::{PodSpec, ResourceQuota, ResourceQuotaSpec};
use kube::ResourceExt;

use super::amounts::{Amounts, ONE};

/// With the name of the quota.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shortfall {
    /// The successor can be made once the pod is gone.
    Full(String),
    /// Not even then.
    Exceeded(String),
}

/// `quotas` are those of the pod's namespace.
pub(super) fn shortfall<'a>(
    quotas: impl Iterator<Item = &'a ResourceQuota>,
    pod: &PodSpec,
) -> Option<Shortfall> {
    let of_quota = |quota: &ResourceQuota| {
        let (requests, limits) = (Amounts::requested(pod), Amounts::limited(pod));
        let spec = quota.spec.as_ref().filter(|spec| applies(spec, pod, &requests))?;
        let used = quota.status.as_ref().map(|it| Amounts::of(&it.used)).unwrap_or_default();
        let of_resource = |(name, hard): (&str, i128)| {
            let needed = match (name.strip_prefix("limits."), name.strip_prefix("requests.")) {
                _ if name == "count/pods" => ONE,
                (Some(resource), _) => limits.get(resource),
                (_, resource) => requests.get(resource.unwrap_or(name)),
            };
            match used.get(name).max(needed) {
                _ if needed == 0 => None,
                used if used > hard => Some(Shortfall::Exceeded(quota.name_any())),
                used => (used + needed > hard).then(|| Shortfall::Full(quota.name_any())),
            }
        };
        Amounts::of(&spec.hard).iter().filter_map(of_resource).max()
    };
    quotas.filter_map(of_quota).max()
}

fn applies(quota: &ResourceQuotaSpec, pod: &PodSpec, requests: &Amounts) -> bool {
    let is_best_effort = requests.get("cpu") == 0 && requests.get("memory") == 0;
    let class = pod.priority_class_name.as_ref().filter(|name| !name.is_empty());
    let holds = |scope: &str, operator: &str, values: &[String]| match (scope, operator) {
        ("BestEffort", _) => is_best_effort,
        ("NotBestEffort", _) => !is_best_effort,
        ("Terminating", _) => pod.active_deadline_seconds.is_some(),
        ("NotTerminating", _) => pod.active_deadline_seconds.is_none(),
        ("PriorityClass", "Exists") => class.is_some(),
        ("PriorityClass", "DoesNotExist") => class.is_none(),
        ("PriorityClass", _) => class.is_some_and(|it| values.contains(it)) == (operator == "In"),
        _ => false,
    };
    let mut expressions =
        quota.scope_selector.iter().flat_map(|it| it.match_expressions.iter().flatten());
    quota.scopes.iter().flatten().all(|scope| holds(scope, "Exists", &[]))
        && expressions
            .all(|it| holds(&it.scope_name, &it.operator, it.values.as_deref().unwrap_or_default()))
}

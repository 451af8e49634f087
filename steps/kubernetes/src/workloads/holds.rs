//! Pods that a drain waits for, and does not evict.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{Job, PodFailurePolicyRule};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use replank_engine::TimeSpan;

use super::{Objects, WorkloadId, eviction};

pub(crate) const CHECK: &str = "do_not_evict";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const DRAIN_LABEL: &str = "cluster.x-k8s.io/drain";
const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
const DEFAULT_BACKOFF_LIMIT: i32 = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Hold {
    NoRetryLeft,
    /// The label or annotation, with its value.
    Marked(String),
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRetryLeft => write!(f, "its Job has no retry left"),
            Self::Marked(mark) => write!(f, "it is marked {mark}"),
        }
    }
}

/// `evicted` counts the other pods of its Job that are being evicted, since each uses up a retry.
pub(crate) fn hold(pod: &Pod, objects: &Objects, evicted: u32, now: Timestamp) -> Option<Hold> {
    if eviction::is_finished(pod) || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let ends_job = || {
        !eviction::is_safe_to_evict(pod)
            && retries_left(pod, objects).is_some_and(|left| left <= evicted)
    };
    mark(pod, now).map(Hold::Marked).or_else(|| ends_job().then_some(Hold::NoRetryLeft))
}

fn mark(pod: &Pod, now: Timestamp) -> Option<String> {
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref());
    let lasts = |span: TimeSpan| {
        started.is_none_or(|start| start.0.checked_add(span.0).map_or(true, |end| now < end))
    };
    let marks = [
        pod.annotations()
            .get_key_value(eviction::SAFE_TO_EVICT)
            .filter(|(_, value)| *value == "false"),
        (pod.annotations().get_key_value(DO_NOT_DISRUPT))
            .filter(|(_, value)| *value == "true" || value.parse().is_ok_and(lasts)),
        (pod.labels().get_key_value(DRAIN_LABEL))
            .filter(|(_, value)| matches!(value.as_str(), "skip" | "wait-completed")),
    ];
    marks.into_iter().flatten().next().map(|(key, value)| format!("{key}={value}"))
}

/// How many evictions the pod's Job survives. `None` if there is no such Job, or if evictions cost it nothing.
pub(crate) fn retries_left(pod: &Pod, objects: &Objects) -> Option<u32> {
    let workload = Some(WorkloadId::of(pod)).filter(|it| it.kind == "Job")?;
    let job = objects.jobs.get(&workload.namespace, &workload.name)?;
    let spec = job.spec.as_ref()?;
    let rules = spec.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
    let of_index = spec.backoff_limit_per_index.map(|limit| {
        limit.saturating_sub(
            pod.annotations().get(INDEX_FAILURES).and_then(|it| it.parse().ok()).unwrap_or(0),
        )
    });
    let limit = spec.backoff_limit.unwrap_or(if of_index.is_some() {
        i32::MAX
    } else {
        DEFAULT_BACKOFF_LIMIT
    });
    let left =
        match rules.into_iter().find(|rule| fits_eviction(rule)).map(|rule| rule.action.as_str()) {
            Some("Ignore") => return None,
            Some("FailJob" | "FailIndex") => 0,
            _ if of_index.is_some_and(|left| left <= 0) => 0,
            _ => limit.saturating_sub(failures(job)),
        };
    Some(left.try_into().unwrap_or(0))
}

/// An evicted pod has the condition `DisruptionTarget`, and its containers end by SIGTERM or SIGKILL.
fn fits_eviction(rule: &PodFailurePolicyRule) -> bool {
    let by_code = rule.on_exit_codes.as_ref().is_some_and(|codes| {
        let fits = |code| codes.values.contains(code) == (codes.operator == "In");
        // Which of the two it will be is not known, so only a rule that takes both can be relied on.
        if rule.action == "Ignore" {
            [137, 143].iter().all(fits)
        } else {
            [137, 143].iter().any(fits)
        }
    });
    by_code || rule.on_pod_conditions.iter().flatten().any(|it| it.type_ == "DisruptionTarget")
}

fn failures(job: &Job) -> i32 {
    let Some(status) = &job.status else { return 0 };
    let uncounted =
        status.uncounted_terminated_pods.iter().flat_map(|it| it.failed.iter().flatten());
    status.failed.unwrap_or(0).saturating_add(uncounted.count().try_into().unwrap_or(i32::MAX))
}

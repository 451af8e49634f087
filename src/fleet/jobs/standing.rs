//! How a Job stands, from what the API says of it and its pods. Pure decisions.

use k8s_openapi::api::batch::v1::{Job, JobCondition, JobSpec};
use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod};
use kube::ResourceExt;

use super::objects::{CONTAINER, FINAL_CODES};

/// Reasons for which no container will ever start.
const HOPELESS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];

pub(super) enum Standing {
    /// No pod will run again. The text says how the last ended, for a Job that leaves no report.
    Ended(String),
    /// Someone has suspended or deleted it, and its pods have ended.
    Stopped,
    Running {
        pod: String,
    },
    /// Its pod has been told to stop, and finishes what it must.
    Stopping {
        pod: String,
        node: String,
    },
    /// `what` follows "waiting for".
    Starting {
        what: String,
        cause: Cause,
    },
}

/// Why no pod runs yet.
pub(super) enum Cause {
    Said,
    /// It is said, and will not go away.
    Hopeless,
    /// Only the events of the object of this UID may tell.
    InEventsOf(String),
}

pub(super) fn of(job: &Job, pods: &[Pod]) -> Standing {
    // The Job of a pod with a sidecar may never end by itself.
    let is_final =
        |it: &&ContainerStateTerminated| it.exit_code == 0 || FINAL_CODES.contains(&it.exit_code);
    let has_final_exit = pods.iter().filter_map(exit).any(|it| is_final(&it));
    if has_final_exit || end(job).is_some() {
        return Standing::Ended(last_words(job, pods));
    }
    let is_over = |pod: &&Pod| {
        let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
        matches!(phase, Some("Succeeded" | "Failed"))
    };
    let Some(pod) = pods.iter().find(|pod| !is_over(pod)) else {
        if is_stopped(job) {
            return Standing::Stopped;
        }
        let what = format!("Kubernetes to make a pod of the Job {}", job.name_any());
        return Standing::Starting {
            what,
            cause: Cause::InEventsOf(job.uid().unwrap_or_default()),
        };
    };
    let name = pod.name_any();
    let node = pod.spec.as_ref().and_then(|it| it.node_name.clone());
    if pod.metadata.deletion_timestamp.is_some() || is_stopped(job) {
        return Standing::Stopping {
            pod: name,
            node: node.unwrap_or_else(|| "no node".to_owned()),
        };
    }
    if state(pod).is_some_and(|it| it.running.is_some()) {
        return Standing::Running { pod: name };
    }
    let waiting = state(pod).and_then(|it| it.waiting.as_ref());
    let reason = waiting.and_then(|it| it.reason.as_deref()).unwrap_or_default();
    let what = match node {
        Some(node) => format!("the pod {name} to start on {node}"),
        None => format!("a node for the pod {name}"),
    };
    match waiting.and_then(|it| it.message.as_ref()) {
        Some(message) => Standing::Starting {
            what: format!("{what} ({reason}: {message})"),
            cause: if HOPELESS.contains(&reason) { Cause::Hopeless } else { Cause::Said },
        },
        None => {
            Standing::Starting { what, cause: Cause::InEventsOf(pod.uid().unwrap_or_default()) }
        }
    }
}

pub(super) fn is_stopped(job: &Job) -> bool {
    job.metadata.deletion_timestamp.is_some()
        || job.spec.as_ref().is_some_and(|it| it.suspend == Some(true))
}

/// What stands in for a Job that is gone, whose pod may not be yet.
pub(super) fn as_deleted(job: &Job) -> Job {
    let spec = JobSpec { suspend: Some(true), ..JobSpec::default() };
    Job { metadata: job.metadata.clone(), spec: Some(spec), status: None }
}

fn end(job: &Job) -> Option<&JobCondition> {
    let mut conditions = job.status.iter().flat_map(|it| it.conditions.iter().flatten());
    conditions.find(|it| it.status == "True" && matches!(&*it.type_, "Complete" | "Failed"))
}

fn state(pod: &Pod) -> Option<&ContainerState> {
    let mut containers = pod.status.iter().flat_map(|it| it.container_statuses.iter().flatten());
    containers.find(|it| it.name == CONTAINER)?.state.as_ref()
}

fn exit(pod: &Pod) -> Option<&ContainerStateTerminated> {
    state(pod)?.terminated.as_ref()
}

fn last_words(job: &Job, pods: &[Pod]) -> String {
    let exits = pods.iter().filter_map(|pod| Some((pod, exit(pod)?)));
    let Some((pod, exit)) = exits.max_by_key(|(pod, _)| pod.creation_timestamp()) else {
        return end(job)
            .and_then(|it| it.message.clone())
            .unwrap_or("its pods are gone".to_owned());
    };
    let lines = Vec::from_iter(exit.message.iter().flat_map(|it| it.lines()).map(str::trim));
    let lines = lines[lines.len().saturating_sub(6)..].iter().copied();
    let reason = exit.reason.as_deref().filter(|it| *it != "Error");
    let said = lines.chain(reason).filter(|it| !it.is_empty()).map(|it| format!("; {it}"));
    format!("the pod {} exited with {}{}", pod.name_any(), exit.exit_code, String::from_iter(said))
}

//! Starting a pod's successor before the pod goes, with no change to any spec.
//!
//! A pod without its template's hash is released by its ReplicaSet, which makes another. Its Service
//! still sends to it. With the label back, it is adopted again.

use std::fmt;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Objects, WorkloadId, controller, namespace_of, volumes_of};

pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";
/// The name of the ReplicaSet. As a label it would change the pod's identity for Cilium.
const OUTGOING: &str = "replank/outgoing";

/// Where a released pod came from.
pub(crate) struct Origin<'a> {
    pub replica_set: &'a str,
    pub deployment: &'a str,
    hash: &'a str,
}

pub(crate) fn released_from(pod: &Pod) -> Option<Origin<'_>> {
    let replica_set = pod.annotations().get(OUTGOING)?;
    let (deployment, hash) = replica_set.rsplit_once('-')?;
    Some(Origin { replica_set, deployment, hash })
}

/// The merge patch that releases a Deployment's pod. With the UID, it fits no namesake.
pub(crate) fn release(pod: &Pod) -> Option<Value> {
    let replica_set = &controller(pod)?.name;
    Some(
        json!({"metadata": {"uid": pod.uid(), "labels": {TEMPLATE_HASH: null}, "annotations": {OUTGOING: replica_set}}}),
    )
}

/// The one that gives it back to its ReplicaSet.
pub(crate) fn give_back(pod: &Pod) -> Option<Value> {
    let hash = released_from(pod)?.hash;
    Some(
        json!({"metadata": {"uid": pod.uid(), "labels": {TEMPLATE_HASH: hash}, "annotations": {OUTGOING: null}}}),
    )
}

/// Why a pod's successor cannot run beside it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Obstacle {
    NoDeployment,
    NoOverlap,
    Claim(String),
    BudgetSaysNever(String),
    /// Before 1.22, one pod without a controller stops such a budget from being worked out.
    BudgetNeedsController(String),
    /// It would stop sending to the released pod.
    ServiceSelectsHash(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDeployment => {
                write!(f, "its controller makes the next pod only after this one")
            }
            Self::NoOverlap => write!(f, "its strategy lets no two of its pods overlap"),
            Self::Claim(name) => write!(f, "only one node at a time can mount its claim {name}"),
            Self::BudgetSaysNever(name) => {
                write!(f, "the budget {name} allows no disruption at all")
            }
            Self::BudgetNeedsController(name) => {
                write!(f, "before Kubernetes 1.22, the budget {name} cannot count a second pod")
            }
            Self::ServiceSelectsHash(name) => {
                write!(f, "the Service {name} selects it by {TEMPLATE_HASH}")
            }
        }
    }
}

pub(crate) fn obstacle(pod: &Pod, objects: &Objects) -> Option<Obstacle> {
    let Some(deployment) = objects.deployment(&WorkloadId::of(pod)) else {
        return Some(Obstacle::NoDeployment);
    };
    let is_old = objects.server.as_ref().is_some_and(|it| (it.major(), it.minor()) < (1, 22));
    let budget = || {
        objects.budgets_of(pod).find_map(|budget| match budget.name().to_owned() {
            name if budget.says_never() => Some(Obstacle::BudgetSaysNever(name)),
            name if is_old && budget.needs_scale() => Some(Obstacle::BudgetNeedsController(name)),
            _ => None,
        })
    };
    let service = || {
        objects.services.in_namespace(namespace_of(pod)).find_map(|service| {
            let hash = service.spec.as_ref()?.selector.as_ref()?.get(TEMPLATE_HASH)?;
            (pod.labels().get(TEMPLATE_HASH) == Some(hash))
                .then(|| Obstacle::ServiceSelectsHash(service.name_any()))
        })
    };
    ((!overlaps(deployment)).then_some(Obstacle::NoOverlap))
        .or_else(|| exclusive_claim(pod, objects).map(Obstacle::Claim))
        .or_else(budget)
        .or_else(service)
}

fn overlaps(deployment: &Deployment) -> bool {
    let strategy = deployment.spec.as_ref().and_then(|spec| spec.strategy.as_ref());
    let surge = strategy.and_then(|it| it.rolling_update.as_ref()?.max_surge.as_ref());
    strategy.and_then(|it| it.type_.as_deref()) != Some("Recreate")
        && match surge {
            Some(IntOrString::Int(count)) => *count > 0,
            Some(IntOrString::String(share)) => share.trim_end_matches('%').parse() != Ok(0),
            None => true,
        }
}

/// A claim that cannot be seen is taken to be one, and so is a disk that the pod names itself.
fn exclusive_claim(pod: &Pod, objects: &Objects) -> Option<String> {
    volumes_of(pod).find_map(|volume| {
        let Some(source) = &volume.persistent_volume_claim else {
            return volume.azure_disk.as_ref().map(|disk| disk.disk_name.clone());
        };
        let modes =
            objects.claim_of(pod, volume).and_then(|it| it.spec.as_ref()?.access_modes.as_ref());
        let is_shared = modes.into_iter().flatten().any(|mode| mode.ends_with("Many"));
        (!is_shared).then(|| source.claim_name.clone())
    })
}

//! Which workload a pod belongs to.

use std::fmt;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::successor::{TEMPLATE_HASH, released_from};
use super::{eviction, namespace_of};

/// A Deployment across its ReplicaSets, or else a pod's controller, or else the pod itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorkloadId {
    /// That of its pods.
    pub namespace: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// The controller's name.
    pub name: String,
}

impl WorkloadId {
    pub(crate) fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
    }

    /// A Deployment names each ReplicaSet after itself and its template's hash, so none has to be read.
    pub(crate) fn of(pod: &Pod) -> Self {
        let namespace = namespace_of(pod);
        if let Some(origin) = released_from(pod) {
            return Self::new(namespace, "Deployment", origin.deployment);
        }
        let Some(owner) = controller(pod) else {
            return Self::new(namespace, "Pod", &pod.name_any());
        };
        let hash = pod.labels().get(TEMPLATE_HASH).filter(|_| owner.kind == "ReplicaSet");
        match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
            Some(deployment) => Self::new(namespace, "Deployment", deployment),
            None if is_built_in(owner) || !BUILT_IN_KINDS.contains(&owner.kind.as_str()) => {
                Self::new(namespace, &owner.kind, &owner.name)
            }
            // Such as OpenKruise's StatefulSet, which must not be looked up among Kubernetes' own.
            None => {
                let group = owner.api_version.split('/').next().unwrap_or_default();
                Self::new(namespace, &format!("{}.{group}", owner.kind), &owner.name)
            }
        }
    }

    pub(crate) fn is_deployment(&self) -> bool {
        self.kind == "Deployment"
    }

    /// `NAMESPACE/NAME`, as a waiver has it.
    pub(crate) fn object(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

const BUILT_IN_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "Job"];

fn is_built_in(owner: &OwnerReference) -> bool {
    matches!(owner.api_version.split('/').next(), Some("apps" | "batch" | "extensions"))
}

pub(crate) fn controller(pod: &Pod) -> Option<&OwnerReference> {
    pod.owner_references().iter().find(|owner| owner.controller == Some(true))
}

/// Whether a controller keeps pods like it running, on any node. One that is not restarted is meant to end.
pub(crate) fn is_replica(pod: &Pod) -> bool {
    let policy = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
    let is_kept = |owner: &OwnerReference| {
        owner.kind != "Node" && !(owner.kind == "Job" && is_built_in(owner))
    };
    matches!(policy, None | Some("Always"))
        && eviction::daemon_set(pod).is_none()
        && !eviction::is_static(pod)
        && (released_from(pod).is_some() || controller(pod).is_some_and(is_kept))
}

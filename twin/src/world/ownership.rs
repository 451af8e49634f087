//! Whose a pod is.

use serde_json::Value;

use super::pods::controller_of;
use super::{Key, Kind, World};
use crate::WorkloadName;
use crate::json::Lookup;

/// A pod's controller of a kind that Kubernetes does not bring.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Operator {
    pub workload: WorkloadName,
    pub uid: String,
}

impl Operator {
    /// Of a pod, or of anything else that has a controller.
    pub fn of(object: &Value) -> Option<Self> {
        let owner = controller_of(object);
        let (group, _) = owner["apiVersion"].text().split_once('/')?;
        group.contains('.').then(|| Self {
            workload: named_by(owner, object),
            uid: owner["uid"].text().to_owned(),
        })
    }
}

impl WorkloadName {
    pub(super) fn new(kind: Kind, key: &Key) -> Self {
        Self { namespace: key.namespace.clone(), kind: kind.name().into(), name: key.name.clone() }
    }
}

fn named_by(reference: &Value, owned: &Value) -> WorkloadName {
    WorkloadName {
        namespace: owned["metadata"]["namespace"].text().to_owned(),
        kind: reference["kind"].text().to_owned(),
        name: reference["name"].text().to_owned(),
    }
}

impl World {
    /// The stored workload that keeps a pod: for a ReplicaSet of a Deployment, the Deployment.
    pub(super) fn keeper_of(&self, pod: &Value) -> Option<(Kind, &Value)> {
        let (kind, owner) = self.store.owner(controller_of(pod)["uid"].text())?;
        let above = self.store.owner(controller_of(owner)["uid"].text());
        above.filter(|(kind, _)| *kind == Kind::Deployment).or(Some((kind, owner)))
    }

    pub(super) fn pods_of_operator<'a>(
        &'a self,
        operator: &'a Operator,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        let pods = self.store.pods_owned_by(&operator.uid);
        pods.filter(|(_, pod)| named_by(controller_of(pod), pod) == operator.workload)
    }
}

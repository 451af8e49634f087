//! Whose a pod is.

use serde_json::Value;

use crate::WorkloadName;
use crate::cluster::kubelets::pods::controller_of;
use crate::cluster::{Cluster, Key, Kind};
use crate::json::Lookup;

/// A pod's controller of a kind that Kubernetes does not bring.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Operator {
    pub workload: WorkloadName,
    pub uid: String,
}

impl Operator {
    pub fn of(pod: &Value) -> Option<Self> {
        let owner = controller_of(pod);
        is_custom(owner)
            .then(|| Self { workload: named_by(owner, pod), uid: owner["uid"].text().to_owned() })
    }
}

/// Whether an owner reference is to a custom resource, whose group has a dot.
pub(crate) fn is_custom(owner: &Value) -> bool {
    owner["apiVersion"].text().split_once('/').is_some_and(|(group, _)| group.contains('.'))
}

impl WorkloadName {
    pub(crate) fn new(kind: Kind, key: &Key) -> Self {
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

impl Cluster {
    /// The stored workload that keeps a pod: for a ReplicaSet of a Deployment, the Deployment.
    pub(super) fn keeper_of(&self, pod: &Value) -> Option<(Kind, &Value)> {
        let (kind, owner) = self.store.owner(controller_of(pod)["uid"].text())?;
        let above = self.store.owner(controller_of(owner)["uid"].text());
        above.filter(|(kind, _)| *kind == Kind::Deployment).or(Some((kind, owner)))
    }

    /// A pod without a controller belongs to the Deployment that selects it, if one does.
    pub fn workload_of(&self, pod: &Value) -> WorkloadName {
        if let Some((kind, keeper)) = self.keeper_of(pod) {
            return WorkloadName::new(kind, &Key::of(keeper));
        }
        if controller_of(pod).is_object() {
            return named_by(controller_of(pod), pod);
        }
        match self.store.owners_and_selectors_of(pod).find(|(kind, _)| *kind == Kind::Deployment) {
            Some((kind, key)) => WorkloadName::new(*kind, key),
            None => WorkloadName::new(Kind::Pod, &Key::of(pod)),
        }
    }

    pub fn pods_of_operator<'a>(
        &'a self,
        operator: &'a Operator,
    ) -> impl Iterator<Item = (&'a Key, &'a Value)> {
        let pods = self.store.pods_owned_by(&operator.uid);
        pods.filter(|(_, pod)| named_by(controller_of(pod), pod) == operator.workload)
    }
}

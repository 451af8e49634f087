//! Which nodes a pod may run on, whatever else runs there.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Node, NodeSelector, Pod, PodSpec, PodTemplateSpec, Taint, Toleration,
};
use kube::ResourceExt;
use serde::Serialize;

use crate::workloads::{Objects, WorkloadId, affinity, volumes_of};

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE_LABELS: [&str; 3] = [
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.disk.csi.azure.com/zone",
];
/// No node can have it, so no selector names it.
const UNKNOWN_NAME: &str = "(a new name)";

#[derive(Default, Serialize)]
pub(crate) struct Constraints<'a> {
    /// A template that names its node goes round the scheduler.
    node_name: Option<&'a str>,
    selector: Option<&'a BTreeMap<String, String>>,
    affinity: Option<&'a NodeSelector>,
    tolerations: &'a [Toleration],
    volume_affinities: Vec<&'a NodeSelector>,
    /// Older volumes have their zones as a label, with `__` between them.
    volume_zones: Vec<&'a str>,
}

impl<'a> Constraints<'a> {
    pub fn of_template(template: &'a PodTemplateSpec) -> Self {
        template
            .spec
            .as_ref()
            .map(|spec| Self::of_spec(spec, spec.node_name.as_deref()))
            .unwrap_or_default()
    }

    /// Those of the pod's successor, which gets the same claims but new ephemeral volumes.
    pub fn of_pod(pod: &'a Pod, workload: &WorkloadId, objects: &'a Objects) -> Self {
        let Some(spec) = &pod.spec else { return Self::default() };
        let named =
            template_of(workload, objects).and_then(|it| it.spec.as_ref()?.node_name.as_deref());
        let mut constraints = Self::of_spec(spec, named);
        let claimed = volumes_of(pod).filter(|it| it.persistent_volume_claim.is_some());
        for volume in claimed.filter_map(|it| objects.volume_of(objects.claim_of(pod, it)?)) {
            let required =
                volume.spec.as_ref().and_then(|it| it.node_affinity.as_ref()?.required.as_ref());
            constraints.volume_affinities.extend(required);
            constraints.volume_zones.extend(zone(volume.labels()));
        }
        constraints
    }

    fn of_spec(spec: &'a PodSpec, node_name: Option<&'a str>) -> Self {
        let affinity = spec.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
        Self {
            node_name: node_name.filter(|name| !name.is_empty()),
            selector: spec.node_selector.as_ref(),
            affinity: affinity
                .and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref()),
            tolerations: spec.tolerations.as_deref().unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Equal for pods that fit the same nodes for the same reasons.
    pub fn key(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// By its selector and its affinity alone.
    pub fn selects(&self, node: &Node) -> bool {
        let has = |(key, value)| node.labels().get::<String>(key) == Some(value);
        self.selector.into_iter().flatten().all(has)
            && self.affinity.is_none_or(|it| affinity::picks(it, node))
    }

    /// By all but its taints.
    pub fn matches(&self, node: &Node) -> bool {
        let is_in = |zones: &&str| {
            zone(node.labels()).is_none_or(|own| zones.split("__").any(|it| it == own))
        };
        self.node_name.is_none_or(|name| node.metadata.name.as_deref() == Some(name))
            && self.selects(node)
            && self.volume_affinities.iter().all(|it| affinity::picks(it, node))
            && self.volume_zones.iter().all(is_in)
    }

    pub fn tolerates(&self, taints: &[Taint]) -> bool {
        let binds = |taint: &&Taint| match taint.effect.as_str() {
            "NoSchedule" => self.node_name.is_none(),
            effect => effect == "NoExecute",
        };
        taints
            .iter()
            .filter(binds)
            .all(|taint| self.tolerations.iter().any(|it| tolerates(it, taint)))
    }
}

fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let [key, effect, value, wanted] =
        [&toleration.key, &toleration.effect, &toleration.value, &taint.value]
            .map(|it| it.as_deref().unwrap_or_default());
    (effect.is_empty() || effect == taint.effect)
        && (key.is_empty() || key == taint.key)
        && (toleration.operator.as_deref() == Some("Exists") || value == wanted)
}

fn zone(labels: &BTreeMap<String, String>) -> Option<&str> {
    ZONE_LABELS.iter().find_map(|key| labels.get(*key)).map(String::as_str)
}

fn template_of<'a>(workload: &WorkloadId, objects: &'a Objects) -> Option<&'a PodTemplateSpec> {
    let WorkloadId { namespace, kind, name } = workload;
    match kind.as_str() {
        "Deployment" => Some(&objects.deployments.get(namespace, name)?.spec.as_ref()?.template),
        "StatefulSet" => Some(&objects.stateful_sets.get(namespace, name)?.spec.as_ref()?.template),
        "Job" => Some(&objects.jobs.get(namespace, name)?.spec.as_ref()?.template),
        _ => None,
    }
}

/// The name and the labels of the node that replaces this one, in another of a region's numbered zones if one is given.
pub(crate) fn successor_of(node: &Node, zone: Option<&str>) -> Node {
    let (name, mut successor) = (node.name_any(), Node::default());
    successor.metadata.name = Some(UNKNOWN_NAME.to_owned());
    for (key, value) in node.labels() {
        let value = match (zone, value.rsplit_once('-')) {
            _ if key == HOSTNAME || value.eq_ignore_ascii_case(&name) => UNKNOWN_NAME.to_owned(),
            (Some(zone), Some((region, _))) if ZONE_LABELS.contains(&key.as_str()) => {
                format!("{region}-{zone}")
            }
            _ => value.clone(),
        };
        successor.labels_mut().insert(key.clone(), value);
    }
    successor
}

//! What a workload demands of the pods around it: affinity, anti-affinity and topology spread.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Pod, PodAffinityTerm, TopologySpreadConstraint};
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};

use super::cluster::Cluster;
use crate::workloads::namespace_of;
use crate::workloads::successor::TEMPLATE_HASH;

/// Only what is required, since the scheduler gives up the rest where it must.
#[derive(Default)]
pub(crate) struct Neighbours<'a> {
    /// The topology keys under which no two of its own pods may meet.
    pub apart: BTreeSet<&'a str>,
    /// By topology key, the pods of other workloads that it shuns, or that shun it.
    pub rivals: BTreeMap<&'a str, BTreeSet<usize>>,
    /// For each term, its topology key and the pods of which it needs one.
    pub partners: Vec<(&'a str, Vec<usize>)>,
    pub spreads: Vec<Spread<'a>>,
}

pub(crate) struct Spread<'a> {
    pub key: &'a str,
    pub max_skew: usize,
    pub min_domains: usize,
    /// Whether a cordoned node, or one whose taints it does not tolerate, is still a domain.
    pub counts_closed_nodes: bool,
    /// Whether it counts a pod that has been released for its successor to start.
    pub counts_released: bool,
    /// The pods of other workloads that it counts.
    pub others: usize,
}

impl<'a> Neighbours<'a> {
    /// For each workload. One of its pods stands for all.
    pub fn of_all(cluster: &Cluster<'a>) -> Vec<Self> {
        let mut all = Vec::from_iter(cluster.workloads.iter().map(|_| Self::default()));
        for (own, workload) in cluster.workloads.iter().enumerate() {
            let Some(pod) = cluster.pods_of(own).first().map(|it| it.object) else { continue };
            let Some(spec) = &pod.spec else { continue };
            let affinity = spec.affinity.as_ref();
            let shunned = affinity.and_then(|it| {
                it.pod_anti_affinity
                    .as_ref()?
                    .required_during_scheduling_ignored_during_execution
                    .as_ref()
            });
            for term in shunned.into_iter().flatten() {
                let (key, mut others) = (term.topology_key.as_str(), BTreeSet::new());
                for pod in picked(cluster, pod, term) {
                    match cluster.pods[pod].workload {
                        other if other == own => _ = all[own].apart.insert(key),
                        other => {
                            others.insert(other);
                            all[own].rivals.entry(key).or_default().insert(pod);
                        }
                    }
                }
                for other in others {
                    all[other].rivals.entry(key).or_default().extend(workload.pods.clone());
                }
            }
            let sought = affinity.and_then(|it| {
                it.pod_affinity
                    .as_ref()?
                    .required_during_scheduling_ignored_during_execution
                    .as_ref()
            });
            let sought = sought.into_iter().flatten();
            all[own].partners =
                sought.map(|term| (&*term.topology_key, picked(cluster, pod, term))).collect();
            let spreads = spec.topology_spread_constraints.iter().flatten();
            all[own].spreads = spreads.filter_map(|it| Spread::of(it, cluster, own, pod)).collect();
        }
        all
    }
}

impl<'a> Spread<'a> {
    fn of(
        constraint: &'a TopologySpreadConstraint,
        cluster: &Cluster,
        own: usize,
        pod: &Pod,
    ) -> Option<Self> {
        let mut selector = constraint
            .label_selector
            .clone()
            .filter(|_| constraint.when_unsatisfiable == "DoNotSchedule")?;
        let keys = constraint.match_label_keys.as_deref().unwrap_or_default();
        let same = pod.labels().clone().into_iter().filter(|(key, _)| keys.contains(key));
        selector.match_labels.get_or_insert_default().extend(same);
        let counted = cluster.labels.select(namespace_of(pod), &selector);
        let others = counted.iter().filter(|it| cluster.pods[**it].workload != own).count();
        (others < counted.len()).then(|| Self {
            key: &constraint.topology_key,
            max_skew: constraint.max_skew.try_into().unwrap_or(1),
            min_domains: constraint.min_domains.and_then(|it| it.try_into().ok()).unwrap_or(1),
            counts_closed_nodes: constraint.node_taints_policy.as_deref() != Some("Honor"),
            counts_released: keys.iter().all(|key| key != TEMPLATE_HASH),
            others,
        })
    }
}

fn picked(cluster: &Cluster, pod: &Pod, term: &PodAffinityTerm) -> Vec<usize> {
    let Some(selector) = &term.label_selector else { return Vec::new() };
    let mut namespaces = BTreeSet::from_iter(term.namespaces.iter().flatten().map(String::as_str));
    match term.namespace_selector.clone().and_then(|it| Selector::try_from(it).ok()) {
        Some(wanted) => {
            let all = cluster.objects.namespaces.iter().filter(|it| wanted.matches(it.labels()));
            namespaces.extend(all.filter_map(|it| it.metadata.name.as_deref()));
        }
        None if namespaces.is_empty() => _ = namespaces.insert(namespace_of(pod)),
        None => {}
    }
    namespaces
        .into_iter()
        .flat_map(|namespace| cluster.labels.select(namespace, selector))
        .collect()
}

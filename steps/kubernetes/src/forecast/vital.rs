//! What an outage of DNS, or of a webhook that fails closed, means for the rest of the cluster.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use replank_engine::Finding;
use replank_engine::Severity::{Blocker, Warning};

use super::cluster::Cluster;
use super::outlook::Outlook;
use crate::workloads::vital::{Vital, vital_services};
use crate::workloads::{WorkloadId, eviction, is_replica, node_of, outage, webhooks};

const SPREAD_IT: &str =
    "run it on a second node, with a second replica that is kept apart from the first";

#[derive(Default)]
pub(crate) struct Vitals {
    pub findings: Vec<Finding>,
    /// The workloads that could not come back from an outage that is not sure to come. No drain may risk it.
    pub must_stay_up: BTreeSet<WorkloadId>,
}

impl Vitals {
    pub fn inspect(cluster: &Cluster, outages: &BTreeMap<&WorkloadId, Outlook>) -> Self {
        let mut all = Self::default();
        for vital in vital_services(cluster.objects) {
            let finding = all.judge(&vital, cluster, outages);
            all.findings.extend(finding.filter(|it| !all.findings.contains(it)));
        }
        all
    }

    fn judge(
        &mut self,
        vital: &Vital,
        cluster: &Cluster,
        outages: &BTreeMap<&WorkloadId, Outlook>,
    ) -> Option<Finding> {
        let serving = Vec::from_iter(vital.serving(cluster.objects));
        let leaves = |pod: &&Pod| {
            let node = node_of(pod).and_then(|name| cluster.node_named.get(name));
            !eviction::belongs_to_node(pod)
                && node.is_some_and(|at| cluster.nodes[*at].turn.is_some())
        };
        let first = *serving.first().filter(|_| serving.iter().all(leaves))?;
        let is_on_one_node = serving.iter().all(|pod| node_of(pod) == node_of(first));
        let workloads = BTreeSet::from_iter(serving.iter().map(|pod| WorkloadId::of(pod)));
        // `None` if one of its workloads stays up. A pod that is no replica goes without a successor.
        let is_certain =
            serving.iter().try_fold(is_on_one_node, |is_certain, pod| match is_replica(pod) {
                true => Some(outages.get(&WorkloadId::of(pod))?.is_certain && is_certain),
                false => Some(is_certain),
            });
        let names = workloads.iter().map(WorkloadId::object);
        let Some(webhook) = vital.webhook else {
            let problem = match is_certain {
                Some(_) => "it is the cluster's DNS, so no name resolves while its pods are down",
                None if is_on_one_node && serving.len() > 1 => {
                    "it is the cluster's DNS and all its pods are on one node, so they move one after the other"
                }
                None => return None,
            };
            let service = format!("{}/{}", vital.namespace, vital.service);
            let finding =
                Warning.finding(outage::CHECK, format!("Service {service}"), problem, SPREAD_IT);
            return Some(finding.named(names.chain([service])));
        };

        let own = WorkloadId::of(first);
        let names = Vec::from_iter(names.chain(webhook["name"].as_str().map(str::to_owned)));
        let admits_itself = format!(
            "it fails closed and must admit the successor of its own pods, so once {own} is down no pod of it can start"
        );
        let leave_out = "run it on a second node, or leave its own namespace out of it";
        let (severity, problem, fix) = match (is_certain, vital.admits(first, cluster.objects)) {
            (Some(true), true) => (Blocker, admits_itself, leave_out),
            (Some(false), true) => {
                self.must_stay_up.extend(workloads);
                (
                    Warning,
                    format!("{admits_itself}; a drain that finds no room for it stops instead"),
                    leave_out,
                )
            }
            (Some(_), false) => (
                Warning,
                format!("it fails closed, so what it admits is rejected while {own} is down"),
                SPREAD_IT,
            ),
            (None, _) if is_on_one_node => {
                let problem = format!(
                    "it fails closed and only one node serves it, so that node's drain waits for a pod of {own} elsewhere"
                );
                (Warning, problem, SPREAD_IT)
            }
            (None, _) => return None,
        };
        Some(severity.finding(webhooks::CHECK, vital.name(), problem, fix).named(names))
    }
}

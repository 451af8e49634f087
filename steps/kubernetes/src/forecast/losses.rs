//! The checks `local_data` and `lost_pods`: what the drains, or the deletion of the machines, would destroy.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::PersistentVolume;
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, Waivers};

use super::Consent;
use super::cluster::Cluster;
use super::constraints::HOSTNAME;
use super::node_info::NodeInfo;
use crate::workloads::local_data::{LocalData, Place};
use crate::workloads::{eviction, holds, local_data};

pub(super) const LOST_PODS: &str = "lost_pods";

/// A pod that is waited for ends by itself, so neither it nor its `emptyDir` is lost.
pub(super) fn findings(
    cluster: &Cluster,
    consent: Consent,
    waivers: &Waivers,
    now: Timestamp,
) -> Vec<Finding> {
    let (objects, mut findings) = (cluster.objects, Vec::new());
    let (mut lost, mut accepted) = (BTreeSet::from_iter(volumes(cluster)), BTreeSet::new());
    for leaving in cluster.leaving() {
        let (pod, workload) = (leaving.object, cluster.id_of(leaving));
        let is_evicted = holds::hold(pod, objects, 0, now).is_none()
            || waivers.covers(holds::CHECK, &workload.object());
        let loses_disks = cluster.turn_of(leaving).is_some_and(|turn| turn.way.loses_disks());
        let is_lost =
            |it: &LocalData| if it.is_lost_by_eviction() { is_evicted } else { loses_disks };
        lost.extend(
            local_data::of_pod(pod, objects, consent.emptydir_data).into_iter().filter(is_lost),
        );
        if consent.emptydir_data == Some(true) && is_evicted {
            accepted.extend(
                local_data::of_pod(pod, objects, None)
                    .into_iter()
                    .filter(LocalData::is_lost_by_eviction),
            );
        }

        let is_unmanaged = workload.kind == "Pod" || objects.has_lost_daemon_set(pod);
        if is_unmanaged && is_evicted && !eviction::is_safe_to_evict(pod) {
            let (severity, fix) = match consent.unmanaged_pods {
                true => (
                    Warning,
                    "if that matters, move it first, or turn the input `evict_unmanaged_pods` off",
                ),
                false => (
                    Blocker,
                    "move or delete it, or accept the loss of all such pods with the input `evict_unmanaged_pods`",
                ),
            };
            let name = eviction::name(pod);
            let finding = severity.finding(
                LOST_PODS,
                format!("pod {name}"),
                "no controller would make it again",
                fix,
            );
            findings.push(finding.named([name, workload.object()]));
        }
    }
    findings.extend(lost.iter().map(blocker));
    findings.extend(accepted.iter().map(|LocalData { workload, place }| {
        let problem = format!("its data in {place} is lost with its pod");
        let fix = "if that matters, leave the input `delete_emptydir_data` out";
        Warning.finding(local_data::CHECK, workload.to_string(), problem, fix)
    }));
    findings
}

fn blocker(LocalData { workload, place }: &LocalData) -> Finding {
    let (lost_with, fix, claim) = match place {
        Place::EmptyDir(_) => {
            ("its pod", "move the data, or mark the volume as one that may be lost", None)
        }
        Place::HostPath(_) => ("the machine", "move the data off the node", None),
        Place::Volume { claim, .. } => ("the machine", "move the data off the node", Some(claim)),
    };
    let problem = format!("its data in {place} would be lost with {lost_with}");
    let names =
        [Some(workload.object()), claim.map(|claim| format!("{}/{claim}", workload.namespace))];
    Blocker
        .finding(local_data::CHECK, workload.to_string(), problem, fix)
        .named(names.into_iter().flatten())
}

/// The claimed volumes on the disks that are deleted.
fn volumes<'a>(cluster: &'a Cluster) -> impl Iterator<Item = LocalData> + 'a {
    let deleted = Vec::from_iter(
        cluster.nodes.iter().filter(|it| it.turn.is_some_and(|it| it.way.loses_disks())),
    );
    let names = |node: &'a NodeInfo<'a>| {
        [Some(node.name), node.object.labels().get(HOSTNAME).map(String::as_str)]
    };
    let by_name =
        deleted.iter().flat_map(|node| names(node).into_iter().flatten().map(|name| (name, *node)));
    let by_name = BTreeMap::from_iter(by_name);
    let is_deleted = move |volume: &&PersistentVolume| {
        let Some(spec) = &volume.spec else { return false };
        let terms = spec
            .node_affinity
            .iter()
            .flat_map(|it| &it.required)
            .flat_map(|it| &it.node_selector_terms);
        let requirements =
            terms.flat_map(|it| it.match_expressions.iter().chain(&it.match_fields).flatten());
        let mut named = requirements
            .flat_map(|it| it.values.iter().flatten())
            .filter_map(|it| by_name.get(it.as_str()));
        // Only a volume of these two kinds can be on a node that it does not name.
        named.any(|node| local_data::is_on(volume, node.object))
            || (spec.local.is_some() || spec.host_path.is_some())
                && deleted.iter().any(|node| local_data::is_on(volume, node.object))
    };
    cluster
        .objects
        .volumes
        .iter()
        .filter(is_deleted)
        .filter_map(|volume| local_data::of_volume(volume, cluster.objects))
}

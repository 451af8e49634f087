//! What a drain would destroy. Without consent to all of it, nothing is evicted.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;
use replank_engine::{StepError, Waivers};

use crate::workloads::local_data::{LocalData, Place};
use crate::workloads::{Objects, WorkloadId, eviction, local_data};

const LOST_PODS: &str = "lost_pods";

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Consent {
    pub unmanaged_pods: bool,
    pub emptydir_data: Option<bool>,
    pub deletes_machine: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Losses {
    unmanaged: BTreeSet<String>,
    data: BTreeSet<LocalData>,
    /// What is lost under a waiver or with consent.
    pub accepted: BTreeSet<LocalData>,
    /// What stays on the node's disk, and would be lost with it.
    pub left_behind: BTreeSet<LocalData>,
}

impl Losses {
    /// A pod that is waited for ends by itself, so its `emptyDir` is no loss.
    pub fn add_pod(
        &mut self,
        pod: &Pod,
        is_awaited: bool,
        objects: &Objects,
        consent: Consent,
        waivers: &Waivers,
    ) {
        let workload = WorkloadId::of(pod);
        let is_unmanaged = workload.kind == "Pod" || objects.has_lost_daemon_set(pod);
        // To waive the whole check only lets the run begin. A waiver that names the pod is consent.
        let names = [workload.object(), eviction::name(pod)];
        let is_named = waivers
            .iter()
            .any(|(check, object)| check == LOST_PODS && names.iter().any(|it| object == Some(it)));
        if is_unmanaged
            && !is_awaited
            && !consent.unmanaged_pods
            && !is_named
            && !eviction::is_safe_to_evict(pod)
        {
            self.unmanaged.insert(eviction::name(pod));
        }
        if consent.emptydir_data == Some(true) && !is_awaited {
            self.accepted.extend(
                local_data::of_pod(pod, objects, None)
                    .into_iter()
                    .filter(LocalData::is_lost_by_eviction),
            );
        }
        let data = local_data::of_pod(pod, objects, consent.emptydir_data).into_iter();
        self.add_data(
            data.filter(|it| !(is_awaited && it.is_lost_by_eviction())),
            consent.deletes_machine,
            waivers,
        );
    }

    pub fn add_data(
        &mut self,
        data: impl IntoIterator<Item = LocalData>,
        deletes_machine: bool,
        waivers: &Waivers,
    ) {
        for data in data {
            let all = match deletes_machine || data.is_lost_by_eviction() {
                false => &mut self.left_behind,
                true if data.is_waived(waivers) => &mut self.accepted,
                true => &mut self.data,
            };
            all.insert(data);
        }
    }

    /// `action` is what would lose them, such as `draining node-1`.
    pub fn refusal(&self, action: &str) -> Option<StepError> {
        let pods = self
            .unmanaged
            .iter()
            .map(|pod| format!("pod {pod} (no controller would make it again)"));
        let data =
            self.data.iter().map(|it| format!("the data of {} in {}", it.workload, it.place));
        let help = match (self.unmanaged.first(), self.data.first()) {
            (Some(_), _) => {
                "move or delete it, or accept the loss with the input `evict_unmanaged_pods`"
                    .to_owned()
            }
            (_, Some(LocalData { workload, place })) => format!(
                "move the data, or accept its loss with --skip-check {}:{}{}",
                local_data::CHECK,
                workload.object(),
                if matches!(place, Place::EmptyDir(_)) {
                    " or the input `delete_emptydir_data`"
                } else {
                    ""
                }
            ),
            _ => return None,
        };
        Some(
            StepError::failed(format!(
                "{action} would lose {}",
                Vec::from_iter(pods.chain(data)).join(", ")
            ))
            .help(help),
        )
    }
}

//! The check `outages`.

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Finding, TimeSpan};

use super::outlook::{Cause, Outlook};
use crate::workloads::WorkloadId;
use crate::workloads::outage::CHECK;

pub(super) fn finding(
    workload: &WorkloadId,
    Outlook { cause, is_certain, seconds }: &Outlook,
) -> Finding {
    let span =
        seconds.map(|it| format!("for about {}", TimeSpan(std::time::Duration::from_secs(it))));
    let problem = match (span, is_certain, cause) {
        (Some(span), true, _) => format!("will be down {span}, since {cause}"),
        (Some(span), false, Cause::Singleton(_) | Cause::QuotaFull(_)) => {
            format!("may be down {span}, since {cause}")
        }
        (Some(span), false, _) => format!("may be down {span}, if {cause}"),
        (None, true, _) => format!("will lose pods for good, since {cause}"),
        (None, false, _) => format!("may lose pods for good, if {cause}"),
    };
    let fix = match cause {
        Cause::Singleton(_) => {
            "if that matters, give it a second replica on another node, or choose a quiet time"
        }
        Cause::NoRoom(_) => {
            "if that matters, make room for it on another node, or take fewer nodes down at once"
        }
        Cause::QuotaFull(_) | Cause::QuotaExceeded(_) => "raise the quota",
        Cause::ComesBack => {
            "if that matters, take its toleration of node.kubernetes.io/unschedulable away"
        }
        Cause::Stranded => {
            "let it run on other nodes, or leave its node out of the run: a scale set's new instance has another name, and may be in another zone"
        }
    };
    // Every pipeline waits for an evicted replica, so the run could not end. Another controller may make its next pod differently.
    let stops_the_run =
        *is_certain && seconds.is_none() && matches!(&*workload.kind, "Deployment" | "StatefulSet");
    if stops_the_run { Blocker } else { Warning }.finding(CHECK, workload.to_string(), problem, fix)
}

pub(super) fn comes_back(workload: &WorkloadId) -> Finding {
    Warning.finding(
        CHECK,
        workload.to_string(),
        "its pods may come back to a cordoned node, and are then evicted once more as that goes down",
        "to have them move once, take its toleration of node.kubernetes.io/unschedulable away",
    )
}

pub(super) fn takes_room(workload: &WorkloadId) -> Finding {
    Warning.finding(
        CHECK,
        workload.to_string(),
        "it has a pod that is pending for lack of room, which may take the place of an evicted pod on a new or emptied node; the run then stops",
        "add a node, or scale it down to what fits",
    )
}

pub(super) fn waits_for_predecessor(workload: &WorkloadId, pod: &str) -> Finding {
    Warning.finding(
        CHECK,
        workload.to_string(),
        format!("its pod {pod} is not ready, and it makes no later pod until then, so the drains of those wait"),
        format!("bring that pod back before the drain, or the run stops there; --skip-check {CHECK}:{} evicts the others all the same", workload.object()),
    )
}

pub(super) fn loses_room(workload: &WorkloadId, resource: &str) -> Finding {
    Warning.finding(
        CHECK,
        workload.to_string(),
        format!("pods of other nodes may use up the {resource} of the nodes that it can run on; the run then stops"),
        "add a node that it can run on, or take one node at a time",
    )
}

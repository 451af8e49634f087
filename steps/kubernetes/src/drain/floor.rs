//! Whether a workload can spare one of its ready replicas.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::order::Drains;
use super::replacements::{Missing, REPLACES, available};
use super::round::Rules;
use crate::workloads::budget::Budget;
use crate::workloads::successor::{Obstacle, released_from};
use crate::workloads::vital::{Vital, vital_services};
use crate::workloads::{
    Objects, WorkloadId, eviction, is_replica, namespace_of, node_of, ordinals, outage, serves,
    successor, webhooks,
};

/// Every kube-proxy has to hear of a new pod before the one that it relieves may stop.
const ENDPOINTS_SPREAD: SignedDuration = SignedDuration::from_secs(2);
/// Longer than the scheduler takes to try a pod again.
const NOWHERE_AFTER: SignedDuration = SignedDuration::from_secs(15);

pub(crate) enum Decision {
    Evict(Option<Concession>),
    StartSuccessor,
    Hold(Held),
}

/// What an eviction gives up, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Concession {
    FewerThanHalf(String),
    Outage(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Held {
    /// Words that follow "waiting for".
    pub what: String,
    /// Whether a node that was drained earlier may yet make room.
    pub is_behind_others: bool,
    pub(super) has_no_room: bool,
}

/// For how long a workload has held this drain up.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Waited {
    pub since: Timestamp,
    pub without_room_since: Option<Timestamp>,
}

pub(crate) struct Floor<'a> {
    pub node: &'a str,
    pub rules: &'a Rules,
    pub drains: &'a Drains,
    pub objects: &'a Objects,
    pub now: Timestamp,
    /// Whether this drain could end before an earlier one, since nothing else holds it.
    pub may_overtake: bool,
}

impl Floor<'_> {
    /// `pod` is a ready replica on this node.
    pub fn judge(&self, pod: &Pod, waited: Option<Waited>) -> Decision {
        let (workload, objects) = (&WorkloadId::of(pod), self.objects);
        let target = self.drains.target(workload, objects);
        let floor =
            if objects.budgets_of(pod).next().is_some() { 1 } else { target.div_ceil(2) as usize };
        let going_down = self.drains.going_down(self.node);
        let vitals =
            Vec::from_iter(vital_services(objects).into_iter().filter(|it| it.selects(pod)));
        if let Some(held) =
            vitals.iter().find_map(|vital| self.needs_this_node(vital, pod, &going_down))
        {
            return Decision::Hold(held);
        }
        // Kubernetes counts a released pod as healthy but not as expected, so it would let it go.
        if let Some(budget) =
            objects.budgets_of(pod).find(|it| it.says_never() && released_from(pod).is_some())
        {
            let what = format!(
                "the budget {} to allow a disruption of pod {}",
                budget.name(),
                eviction::name(pod)
            );
            return Decision::Hold(Held { what, is_behind_others: false, has_no_room: false });
        }
        if let Some(held) = objects.budgets_of(pod).find_map(|it| self.is_needed_earlier(it, pod)) {
            return Decision::Hold(held);
        }
        let is_waived = self.rules.waivers.covers(outage::CHECK, &workload.object());
        if let Some(held) = self.would_not_be_made_again(pod, target).filter(|_| !is_waived) {
            return Decision::Hold(held);
        }
        let others =
            self.dependable(workload, &going_down).filter(|it| it.metadata.uid != pod.metadata.uid);
        if target == 0 || others.take(floor).count() == floor {
            return Decision::Evict(None);
        }

        let is_last = !objects
            .pods
            .of(workload)
            .any(|it| it.metadata.uid != pod.metadata.uid && self.stays_ready(it));
        let is_released = released_from(pod).is_some();
        let is_foreseen =
            is_waived || self.rules.named.as_ref().is_none_or(|named| named.contains(workload));
        if is_last && target == 1 && !is_released {
            let Some(obstacle) = successor::obstacle(pod, objects) else {
                return Decision::StartSuccessor;
            };
            let is_live =
                |it: &&Pod| !eviction::is_finished(it) && it.metadata.deletion_timestamp.is_none();
            let is_singleton = match objects.desired(workload) {
                Some(desired) => desired == 1,
                None => objects.pods.of(workload).filter(is_live).count() == 1,
            };
            if let Some(held) =
                vitals.iter().find_map(|vital| self.would_shut_itself_out(vital, pod))
            {
                return Decision::Hold(held);
            } else if matches!(obstacle, Obstacle::BudgetSaysNever(_)) {
                return Decision::Evict(None);
            } else if is_singleton || is_foreseen {
                return Decision::Evict(Some(Concession::Outage(obstacle.to_string())));
            }
        }

        let missing = Missing::of(workload, objects);
        let earlier = self.drains.may_make_room(workload, self.node, objects);
        let has_no_room = earlier.is_none()
            && match missing {
                Missing::Unschedulable(..) => true,
                // A quota with no room for a second pod is like one with none for any, unless the plan has seen it.
                Missing::Refused(why) => {
                    is_released && why.contains("exceeded quota") && self.rules.named.is_some()
                }
                Missing::Starting(_) | Missing::NotMade => false,
            };
        let has_lasted = |since: Option<Timestamp>, span| {
            since.is_some_and(|it| self.now.duration_since(it) >= span)
        };
        let is_nowhere =
            has_no_room && has_lasted(waited.and_then(|it| it.without_room_since), NOWHERE_AFTER);
        // A drain that waits for the replacements itself would only fail later, with less left running.
        let may_go = is_waived
            || ((is_released || !self.rules.awaits_replacements) && (is_foreseen || !is_last));
        let is_overdue = is_waived && has_lasted(waited.map(|it| it.since), self.rules.timeout / 2);
        if (is_nowhere && may_go) || is_overdue {
            let reason = match is_nowhere {
                true => "there is no room for its pods elsewhere".to_owned(),
                false => "its new pods are not ready".to_owned(),
            };
            return Decision::Evict(Some(if is_last {
                Concession::Outage(reason)
            } else {
                Concession::FewerThanHalf(reason)
            }));
        }

        let is_on_earlier =
            |it: &Pod| serves(it) && node_of(it).is_some_and(|node| going_down.contains(node));
        let is_behind_others = earlier.is_some()
            && (matches!(missing, Missing::Unschedulable(..))
                || objects.pods.of(workload).any(is_on_earlier));
        let role = if is_released { "which is to take over" } else { REPLACES };
        let what = match earlier.filter(|_| is_behind_others) {
            Some(node) => format!(
                "the work on {node} to end, since {workload} cannot spare pod {}",
                eviction::name(pod)
            ),
            None => missing.describe(workload, role),
        };
        Decision::Hold(Held { what, is_behind_others, has_no_room })
    }

    fn stays_ready(&self, pod: &Pod) -> bool {
        serves(pod) && node_of(pod).is_some_and(|node| !self.drains.is_evicting(pod, node))
    }

    /// The replicas that this drain can count on.
    ///
    /// One whose eviction was refused may be among them, since its operator may need this pod moved first.
    fn dependable<'b>(
        &'b self,
        workload: &'b WorkloadId,
        going_down: &'b BTreeSet<&str>,
    ) -> impl Iterator<Item = &'b Pod> {
        available(workload, self.objects, ENDPOINTS_SPREAD, self.now).filter(|pod| {
            let stays = |node| {
                !going_down.contains(node)
                    || (self.may_overtake && self.drains.is_refused(pod, node))
            };
            node_of(pod).is_some_and(stays) && self.stays_ready(pod)
        })
    }

    /// An earlier drain that found its budget used up by this one could be waiting for this node, and this for it.
    fn is_needed_earlier(&self, budget: &Budget, pod: &Pod) -> Option<Held> {
        let covered = |node| {
            self.objects.pods.on(node).filter(move |it| {
                namespace_of(*it) == namespace_of(pod)
                    && is_replica(it)
                    && serves(it)
                    && budget.covers(it)
            })
        };
        let earlier = self.drains.before(self.node).find(|node| covered(node).next().is_some())?;
        let needed = self.drains.before(self.node).flat_map(covered).count()
            + covered(self.node).filter(|it| !self.stays_ready(it)).count();
        (needed >= budget.allowed()).then(|| Held {
            what: format!("the drain of {earlier} to be done with the budget {}", budget.name()),
            is_behind_others: true,
            has_no_room: false,
        })
    }

    /// Earlier pods that a drain has moved are on their way. Any other would leave this one's place empty.
    fn would_not_be_made_again(&self, pod: &Pod, target: u32) -> Option<Held> {
        let workload = WorkloadId::of(pod);
        let moved = target.saturating_sub(self.objects.pods.ready(&workload));
        let unready = ordinals::unready_before(pod, self.objects);
        (unready.len() > moved as usize).then(|| Held {
            what: format!(
                "{} to be ready, since {workload} would not make pod {} again until then",
                unready.join(" and "),
                pod.name_any()
            ),
            is_behind_others: false,
            has_no_room: false,
        })
    }

    /// While pods of a vital service are on the move, at least half of its nodes go on serving.
    fn needs_this_node(
        &self,
        vital: &Vital,
        pod: &Pod,
        going_down: &BTreeSet<&str>,
    ) -> Option<Held> {
        let pods = self.objects.pods.in_namespace(vital.namespace).filter(|it| vital.selects(it));
        let (mut nodes, mut moving, earlier) =
            (BTreeSet::new(), 0, self.drains.before(self.node).next());
        for workload in &BTreeSet::from_iter(pods.map(WorkloadId::of)) {
            let others = Vec::from_iter(
                self.dependable(workload, going_down)
                    .filter(|it| it.metadata.uid != pod.metadata.uid),
            );
            nodes.extend(others.iter().filter_map(|it| node_of(it)).map(str::to_owned));
            let is_own = *workload == WorkloadId::of(pod);
            let missing = (self.drains.target(workload, self.objects) as usize)
                .saturating_sub(others.len() + usize::from(is_own));
            // Its own floor decides where it has no other pod left, or where its pods fit nowhere.
            let is_on_its_way = earlier.is_some()
                || !matches!(Missing::of(workload, self.objects), Missing::Unschedulable(..));
            if is_on_its_way
                && !(is_own && others.is_empty())
                && !self.rules.waivers.covers(outage::CHECK, &workload.object())
            {
                moving += missing;
            }
        }
        (moving > 0 && !nodes.contains(self.node) && nodes.len() <= moving).then(|| Held {
            what: format!(
                "{} to be served by more nodes, before pod {} goes",
                vital.name(),
                eviction::name(pod)
            ),
            is_behind_others: earlier.is_some(),
            has_no_room: false,
        })
    }

    /// Without its last pod, a webhook that has to admit its own pods never comes back.
    fn would_shut_itself_out(&self, vital: &Vital, pod: &Pod) -> Option<Held> {
        let name = vital.webhook?["name"].as_str().unwrap_or_default();
        let objects = [WorkloadId::of(pod).object(), name.to_owned()];
        let is_waived = objects.iter().any(|it| self.rules.waivers.covers(webhooks::CHECK, it));
        let is_last = !vital
            .serving(self.objects)
            .any(|it| it.metadata.uid != pod.metadata.uid && self.stays_ready(it));
        (is_last && !is_waived && vital.admits(pod, self.objects)).then(|| Held {
            what: format!(
                "a second pod of {}, which would otherwise refuse the successor of pod {}",
                vital.name(),
                eviction::name(pod)
            ),
            is_behind_others: false,
            has_no_room: false,
        })
    }
}

//! One look at a node that is being drained.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use replank_engine::Waivers;

use super::floor::{Concession, Decision, Floor, Held, Waited};
use super::losses::{Consent, Losses};
use super::order::Drains;
use crate::workloads::holds::Hold;
use crate::workloads::successor::released_from;
use crate::workloads::{Objects, WorkloadId, eviction, holds, is_replica, serves};

const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Clone, Default)]
pub(crate) struct Rules {
    pub consent: Consent,
    pub waivers: Waivers,
    /// The workloads whose outage the plan has named. `None` if there is no plan to go by.
    pub named: Option<BTreeSet<WorkloadId>>,
    /// Whether the drain itself waits for the replacements, so that they cannot wait for this node.
    pub awaits_replacements: bool,
    /// Nothing on a dead node serves, and with no controller at work nothing would be replaced.
    pub is_beyond_protecting: bool,
    pub timeout: SignedDuration,
}

/// What one drain has done so far.
#[derive(Default)]
pub(crate) struct Progress {
    /// The UIDs of the pods that were there at the start.
    first: BTreeSet<String>,
    /// The workloads of which a pod has been asked to go.
    moved: BTreeSet<WorkloadId>,
    evicted: BTreeSet<String>,
    released: BTreeSet<String>,
    /// By UID: why the cluster would not let the pod's successor start first.
    not_released: BTreeMap<String, String>,
    /// By UID: why the pod's eviction was refused, and when to ask again.
    refused: BTreeMap<String, (String, Timestamp)>,
    first_refusal: Option<Timestamp>,
    waited: BTreeMap<WorkloadId, Waited>,
    /// Whether the last round was held only by workloads of which another drain has been refused a pod.
    may_overtake: bool,
}

#[derive(Default)]
pub(crate) struct Round {
    pub losses: Losses,
    pub evict: Vec<Eviction>,
    /// The pods whose successors are to start now.
    pub release: Vec<Pod>,
    /// The most telling first.
    pub waits: Vec<Wait>,
    /// The pods that may end because they are waived.
    pub overridden: Vec<WorkloadId>,
}

pub(crate) struct Eviction {
    pub pod: Pod,
    pub concession: Option<Concession>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Wait {
    Refused { pod: String, reason: String, is_behind_others: bool },
    NotEvicted { pod: String, workload: WorkloadId, hold: Hold },
    Floor { workload: WorkloadId, held: Held },
    Stopping { pod: String, is_terminating: bool },
}

impl Wait {
    /// Words that follow "waiting for".
    pub fn describe(&self) -> String {
        match self {
            Self::Refused { pod, reason, .. } => format!("pod {pod} to be let go ({reason})"),
            Self::NotEvicted { pod, hold, .. } => {
                format!("pod {pod} to end by itself, since {hold}")
            }
            Self::Floor { held, .. } => held.what.clone(),
            Self::Stopping { pod, .. } => format!("pod {pod} to stop"),
        }
    }

    /// What to do if it outlasts the deadline.
    pub fn help(&self) -> String {
        let first = match self {
            Self::Refused { .. } => "make room under the budget (more replicas, or a looser budget), or see to what else denies the eviction".to_owned(),
            Self::NotEvicted { workload, .. } => {
                format!("let it end, give the drain more time, or let it be evicted with --skip-check {}:{}", holds::CHECK, workload.object())
            }
            Self::Floor { workload, .. } => {
                format!("find out why with `kubectl describe`, or accept an outage with --skip-check outages:{}", workload.object())
            }
            Self::Stopping { .. } => "see what holds the pod with `kubectl describe pod`, such as a finalizer or a long grace period".to_owned(),
        };
        format!("{first}, then run the same command again")
    }

    /// Whether the work on a node that was drained earlier may yet end it.
    pub fn is_behind_others(&self) -> bool {
        match self {
            Self::Refused { is_behind_others, .. } => *is_behind_others,
            Self::Floor { held, .. } => held.is_behind_others,
            Self::NotEvicted { .. } | Self::Stopping { .. } => false,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Refused { .. } => 0,
            Self::NotEvicted { .. } => 1,
            Self::Floor { .. } => 2,
            Self::Stopping { .. } => 3,
        }
    }
}

fn uid(pod: &Pod) -> &str {
    pod.metadata.uid.as_deref().unwrap_or_default()
}

impl Progress {
    pub fn new(first: &[Pod]) -> Self {
        Self { first: first.iter().filter_map(Pod::uid).collect(), ..Self::default() }
    }

    /// Whether it has taken the place of a pod that this drain moved. To evict it would only bring the next.
    pub fn has_come_back(&self, pod: &Pod) -> bool {
        !self.first.contains(uid(pod))
            && !eviction::is_finished(pod)
            && self.moved.contains(&WorkloadId::of(pod))
    }

    /// Whether the drain is not over while this pod is there.
    pub fn must_leave(&self, pod: &Pod, objects: &Objects) -> bool {
        let stays = eviction::belongs_to_node(pod) && !objects.has_lost_daemon_set(pod);
        !stays && !eviction::is_finished(pod) && !self.has_come_back(pod)
    }

    pub fn was_evicted(&mut self, pod: &Pod) {
        self.refused.remove(uid(pod));
        self.evicted.insert(uid(pod).to_owned());
    }

    pub fn was_released(&mut self, pod: &Pod) {
        self.released.insert(uid(pod).to_owned());
    }

    /// The pod is then evicted as it is, so this is only for a workload whose outage is waived.
    pub fn was_not_released(&mut self, pod: &Pod, reason: String) {
        self.not_released.insert(uid(pod).to_owned(), reason);
    }

    /// A budget that other drains have used up often has room again in a moment.
    pub fn was_refused(&mut self, pod: &Pod, reason: String, now: Timestamp) {
        let first = *self.first_refusal.get_or_insert(now);
        let pause = now.duration_since(first).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.refused
            .insert(uid(pod).to_owned(), (reason, now.saturating_add(pause).unwrap_or(now)));
    }

    /// The evictions that it gives are entered in `drains`, so that no other drain counts on those pods.
    pub fn next(
        &mut self,
        node: &str,
        rules: &Rules,
        drains: &mut Drains,
        objects: &Objects,
        now: Timestamp,
    ) -> Round {
        drains.drop_ended(objects);
        let (mut round, mut waited) = (Round::default(), BTreeMap::new());
        for pod in objects.pods.on(node) {
            let (name, is_terminating) =
                (|| eviction::name(pod), pod.metadata.deletion_timestamp.is_some());
            let is_leaving = is_terminating || self.evicted.contains(uid(pod));
            if eviction::is_finished(pod) {
                let is_due = !is_leaving
                    && !eviction::is_static(pod)
                    && !self.refused.contains_key(uid(pod));
                round.evict.extend(is_due.then(|| Eviction { pod: pod.clone(), concession: None }));
                continue;
            } else if !self.must_leave(pod, objects) {
                continue;
            } else if is_leaving {
                round.waits.push(Wait::Stopping { pod: name(), is_terminating });
                continue;
            }

            let workload = WorkloadId::of(pod);
            let mut hold = holds::hold(pod, objects, drains.retries_used(pod, objects), now);
            if hold
                .take_if(|_| {
                    rules.is_beyond_protecting
                        || rules.waivers.covers(holds::CHECK, &workload.object())
                })
                .is_some()
            {
                round.overridden.push(workload.clone());
            }
            round.losses.add_pod(pod, hold.is_some(), objects, rules.consent, &rules.waivers);
            if let Some(hold) = hold {
                round.waits.push(Wait::NotEvicted { pod: name(), workload, hold });
                continue;
            }
            let refused = self.refused.get(uid(pod));
            let refusal = refused.map(|(reason, _)| Wait::Refused {
                pod: name(),
                reason: reason.clone(),
                is_behind_others: drains.is_claimed_earlier(&workload, node),
            });
            if refused.is_some_and(|(_, again)| now < *again) {
                round.waits.extend(refusal);
                waited.extend(self.waited.get(&workload).map(|it| (workload.clone(), *it)));
                continue;
            }

            let earlier = self.waited.get(&workload).copied();
            let decision = match is_replica(pod) && serves(pod) && !rules.is_beyond_protecting {
                true => {
                    Floor { node, rules, drains, objects, now, may_overtake: self.may_overtake }
                        .judge(pod, earlier)
                }
                false => Decision::Evict(None),
            };
            let decision = match (decision, self.not_released.get(uid(pod))) {
                (Decision::StartSuccessor, Some(reason)) => {
                    Decision::Evict(Some(Concession::Outage(reason.clone())))
                }
                (decision, _) => decision,
            };
            match decision {
                Decision::Evict(concession) => {
                    drains.evicts(node, pod, objects);
                    round.evict.push(Eviction { pod: pod.clone(), concession });
                    round
                        .waits
                        .push(refusal.unwrap_or(Wait::Stopping { pod: name(), is_terminating }));
                    waited.extend(earlier.map(|it| (workload.clone(), it)));
                    self.moved.insert(workload);
                }
                Decision::StartSuccessor => {
                    round.release.extend((!self.released.contains(uid(pod))).then(|| pod.clone()));
                    let held = Held {
                        what: format!("a successor of pod {} to be made", name()),
                        is_behind_others: false,
                        has_no_room: false,
                    };
                    self.moved.insert(workload.clone());
                    round.waits.push(Wait::Floor { workload, held });
                }
                Decision::Hold(held) => {
                    let without_room_since = held
                        .has_no_room
                        .then(|| earlier.and_then(|it| it.without_room_since).unwrap_or(now));
                    let since =
                        earlier.filter(|_| !held.is_behind_others).map_or(now, |it| it.since);
                    waited.insert(workload.clone(), Waited { since, without_room_since });
                    // Its successor may land here, if an earlier attempt released it.
                    self.moved.extend(released_from(pod).map(|_| workload.clone()));
                    round.waits.push(Wait::Floor { workload, held });
                }
            }
        }
        self.waited = waited;
        self.may_overtake = round.waits.iter().all(|wait| match wait {
            Wait::Floor { workload, .. } => drains.is_refused_elsewhere(workload, node, objects),
            other => !other.is_behind_others(),
        });
        round.waits.sort_by_key(Wait::rank);
        round.waits.dedup();
        round
    }
}

//! The twin's record, held against what the runs had announced and what their operator had accepted.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use replank_engine::{Event, EventKind, Status};
use replank_kubernetes::workloads::WorkloadId;
use replank_kubernetes::workloads::readings::WorkloadReading;
use replank_twin::{Harm, LocalData, Twin, WorkloadName};

use crate::outages::{Announcements, Outage, put_worst_first};

/// What the runs of a rehearsal have done to its cluster.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Judgement {
    /// The twin's record of harm, without what was accepted, and with each outage that a drain caused unannounced.
    pub harm: Vec<Harm>,
    /// What would be harm, had the operator not waived its check or consented to it.
    pub accepted: Vec<Harm>,
    /// Every outage, the worst first.
    pub outages: Vec<Outage>,
}

/// What the runs have said. It outlasts a crash, and the loss of a journal. Clones share it.
#[derive(Clone, Default)]
pub(super) struct AnnouncementLog(Arc<Mutex<Said>>);

#[derive(Default)]
struct Said {
    /// By runs that have succeeded, each with its end. They excuse no later outage.
    earlier: Vec<(Timestamp, Announcements)>,
    latest: Announcements,
}

impl AnnouncementLog {
    pub fn record(&self, event: &Event) {
        let Said { earlier, latest } = &mut *self.said();
        match &event.kind {
            EventKind::RunFinished(outcome) if outcome.status == Status::Succeeded => {
                earlier.push((event.time, std::mem::take(latest)));
            }
            _ => WorkloadReading::of(event).into_iter().for_each(|it| latest.note(it, event.time)),
        }
    }

    pub fn judge(&self, twin: &Twin, now: Timestamp) -> Judgement {
        let (said, elapsed) = (self.said(), twin.elapsed());
        let (accepted, mut harm): (Vec<_>, Vec<_>) =
            twin.harm().into_iter().partition(|harm| said.accepts(harm));
        let mut outages = Vec::new();
        for it in twin.outages() {
            let began = now.checked_sub(elapsed.saturating_sub(it.start)).unwrap_or(now);
            let (workload, announced) = (id(&it.workload, &it.workload.name), said.at(began));
            let outage = Outage {
                start: it.start,
                length: it.length,
                at_least: false,
                ongoing: it.ongoing,
                named: announced.has_named(&workload, began),
                accepted: announced.has_accepted_outage(&workload, began),
                by_drain: Some(it.by_drain),
                workload,
            };
            if it.by_drain && outage.is_surprise() {
                harm.push(Harm::UnnamedOutage {
                    workload: it.workload,
                    seconds: it.length.as_secs(),
                });
            }
            outages.push(outage);
        }
        put_worst_first(&mut outages);
        Judgement { harm, accepted, outages }
    }

    fn said(&self) -> MutexGuard<'_, Said> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Said {
    fn at(&self, time: Timestamp) -> &Announcements {
        self.earlier.iter().find(|(end, _)| time <= *end).map_or(&self.latest, |(_, it)| it)
    }

    fn accepts(&self, harm: &Harm) -> bool {
        let (check, workload, claim) = match harm {
            Harm::DataLost { workload, data: LocalData::Volume { claim, .. }, .. } => {
                ("local_data", workload, Some(claim))
            }
            Harm::DataLost { workload, .. } => ("local_data", workload, None),
            Harm::JobEnded { workload, .. } | Harm::MarkedPodEvicted { workload, .. } => {
                ("do_not_evict", workload, None)
            }
            _ => return false,
        };
        let all = || self.earlier.iter().map(|(_, it)| it).chain([&self.latest]);
        let mut names = [&workload.name].into_iter().chain(claim);
        names
            .any(|name| all().any(|it| it.has_accepted(check, &id(workload, name), Timestamp::MAX)))
    }
}

fn id(workload: &WorkloadName, name: &str) -> WorkloadId {
    let (namespace, kind) = (workload.namespace.clone(), workload.kind.clone());
    WorkloadId { namespace, kind, name: name.to_owned() }
}

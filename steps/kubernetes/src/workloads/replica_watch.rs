//! Records each workload's ready replicas, for as long as a monitor or a drain runs.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::host::Deadline;
use replank_engine::{Context, ErrorKind, StepError};
use serde_json::json;

use super::cache::{ReadyChange, Scope, WorkloadCache};
use super::readings::{Count, READY_REPLICAS, Replicas};
use super::wants::Wants;
use super::{Objects, WorkloadId, controller, wants};
use crate::objects::kinds::KindName;
use crate::objects::object::Target;
use crate::{Cluster, Kube};

/// No change is missed between two looks. This is how late one may be dated.
const PAUSE: Duration = Duration::from_secs(5);
const LAST_LOOK: Duration = Duration::from_secs(2);
/// How often an operator's object is read while it has no pod.
const OWNER_PAUSE: Duration = Duration::from_secs(60);

/// What the watchers of one process share, so that each change is recorded once.
#[derive(Default)]
pub(crate) struct ReplicaWatch {
    sight: Mutex<LastSeen>,
    recorder: tokio::sync::Mutex<Recorder>,
}

#[derive(Default)]
struct LastSeen {
    watchers: usize,
    /// `None` while the record says that nothing is known.
    last_answer: Option<Timestamp>,
}

#[derive(Default)]
struct Recorder {
    /// The run that has had the list of all workloads.
    run: Option<String>,
    next_look: Option<Deadline>,
    /// Taken from the cache, and not yet recorded.
    pending: Vec<ReadyChange>,
    /// Those that want pods, and have no ready one.
    down: BTreeSet<WorkloadId>,
    /// The API version of each controller that the cache does not hold.
    api_versions: BTreeMap<WorkloadId, String>,
    next_owners: Option<Deadline>,
    has_warned: bool,
}

/// Does `work`, and records the ready replicas from before it starts until it ends. It never fails for their sake.
pub(crate) async fn during<T>(context: &Context, work: impl Future<Output = T>) -> T {
    let Ok(cluster) = Cluster::of(context) else { return work.await };
    let watcher = Watcher::join(context, &cluster.replica_watch);
    if watcher.is_alone() {
        watcher.look().await;
    }
    let result = tokio::select! {
        biased;
        result = work => result,
        never = watcher.keep_looking() => match never {},
    };
    watcher.leave().await;
    result
}

pub(crate) struct Watcher<'a> {
    context: &'a Context,
    shared: &'a ReplicaWatch,
}

impl<'a> Watcher<'a> {
    pub fn join(context: &'a Context, shared: &'a ReplicaWatch) -> Self {
        let watcher = Self { context, shared };
        watcher.sight().watchers += 1;
        watcher
    }

    pub async fn keep_looking(&self) -> Infallible {
        loop {
            let next_look = self.shared.recorder.lock().await.next_look;
            match next_look.filter(|it| !it.has_passed()) {
                Some(next) => self.context.clock().sleep(next.remaining()).await,
                None => self.look().await,
            }
        }
    }

    pub async fn leave(self) {
        if self.is_alone() {
            self.context.clock().timeout(LAST_LOOK, self.look()).await.ok();
        }
    }

    fn is_alone(&self) -> bool {
        self.sight().watchers == 1
    }

    async fn look(&self) {
        let (context, mut recorder) = (self.context, self.shared.recorder.lock().await);
        recorder.next_look = Some(context.clock().deadline(PAUSE));
        match Box::pin(recorder.read(context)).await {
            Ok(reading) => {
                let was_unknown = self.sight().last_answer.replace(context.clock().now()).is_none();
                if was_unknown || reading != Replicas::Changed(Vec::new()) {
                    context.observe_json(READY_REPLICAS, &reading);
                }
            }
            Err(error) => {
                self.lose_sight();
                if error.kind != ErrorKind::Transient && !recorder.has_warned {
                    context.warn(format!("cannot watch the workloads for outages: {error}"));
                    recorder.has_warned = true;
                }
            }
        }
        recorder.next_look = Some(context.clock().deadline(PAUSE));
    }

    fn lose_sight(&self) {
        if let Some(last_answer) = self.sight().last_answer.take() {
            let ms_ago = milliseconds(last_answer, self.context.clock().now());
            self.context.observe_json(READY_REPLICAS, &Replicas::Unknown { ms_ago });
        }
    }

    fn sight(&self) -> MutexGuard<'_, LastSeen> {
        self.shared.sight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A step that is stopped never gets to leave.
impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        if self.is_alone() {
            self.lose_sight();
        }
        self.sight().watchers -= 1;
    }
}

impl Recorder {
    async fn read(&mut self, context: &Context) -> Result<Replicas, StepError> {
        let kube = Kube::of(context).await?.without_retries();
        let mut cache = WorkloadCache::look(context, Scope::Pods).await?;
        if self.run != Some(context.run_name()) {
            cache.follow_controllers(&kube, true).await?;
            cache.changes.clear();
            *self = Self { run: Some(context.run_name()), ..Self::default() };
            return Ok(Replicas::All(self.count_all(&cache.objects)));
        }
        self.pending.append(&mut cache.changes);
        let fallen = self.pending.iter().filter(|change| change.ready == 0);
        let fallen = BTreeSet::from_iter(fallen.map(|change| change.workload.clone()));
        if !fallen.is_empty() || !self.down.is_empty() {
            cache.follow_controllers(&kube, !fallen.is_empty()).await?;
        }
        for change in &self.pending {
            self.api_versions.extend(api_version(&cache.objects, &change.workload));
        }
        let wishes = fallen.union(&self.down).map(|it| (it.clone(), wants::of(&cache.objects, it)));
        let wishes = Vec::from_iter(wishes);
        drop(cache);

        let is_owners_turn = self.next_owners.is_none_or(|it| it.has_passed());
        let mut idle = BTreeSet::new();
        for (workload, wants) in wishes {
            let is_idle = match wants {
                Wants::Pods => false,
                Wants::None => true,
                Wants::AskOwner if !is_owners_turn && !fallen.contains(&workload) => false,
                // Without an answer, it is taken to want the pod that it had.
                Wants::AskOwner => self.owner_wants_pods(&kube, &workload).await == Some(false),
            };
            idle.extend(is_idle.then_some(workload));
        }
        if is_owners_turn {
            self.next_owners = Some(context.clock().deadline(OWNER_PAUSE));
        }
        Ok(Replicas::Changed(self.take_counts(&idle, context.clock().now())))
    }

    fn count_all(&mut self, objects: &Objects) -> Vec<Count> {
        let count = |workload: WorkloadId| {
            let ready = objects.pods.ready(&workload);
            self.api_versions.extend(api_version(objects, &workload));
            self.down.extend((ready == 0).then(|| workload.clone()));
            Count { workload, ready: Some(ready), ms_ago: 0 }
        };
        wants::all(objects).into_iter().map(count).collect()
    }

    fn take_counts(&mut self, idle: &BTreeSet<WorkloadId>, now: Timestamp) -> Vec<Count> {
        let mut counts = Vec::new();
        for ReadyChange { time, workload, ready } in std::mem::take(&mut self.pending) {
            let ready = Some(ready).filter(|ready| *ready > 0 || !idle.contains(&workload));
            match ready {
                Some(0) => self.down.insert(workload.clone()),
                _ => self.down.remove(&workload),
            };
            counts.push(Count { workload, ready, ms_ago: milliseconds(time, now) });
        }
        let given_up = idle.iter().filter(|workload| self.down.remove(workload)).cloned();
        counts.extend(given_up.map(|workload| Count { workload, ready: None, ms_ago: 0 }));
        counts
    }

    async fn owner_wants_pods(&self, kube: &Kube, workload: &WorkloadId) -> Option<bool> {
        let (api_version, kind) = (self.api_versions.get(workload)?, &workload.kind);
        let kind =
            KindName::of(&json!({"apiVersion": api_version, "kind": kind.split('.').next()}));
        let target =
            Target::new(kind.find(kube).await.ok()?, Some(&workload.namespace), &workload.name);
        let owner = target.read(kube).await.ok()?;
        Some(owner.as_ref().is_some_and(wants::by_owner))
    }
}

fn api_version(objects: &Objects, workload: &WorkloadId) -> Option<(WorkloadId, String)> {
    let owner = objects.pods.of(workload).find_map(controller)?;
    (!wants::is_cached(workload)).then(|| (workload.clone(), owner.api_version.clone()))
}

fn milliseconds(start: Timestamp, end: Timestamp) -> u64 {
    u64::try_from(start.duration_until(end).as_millis()).unwrap_or_default()
}

//! The drains of one run, in the order in which they began. An earlier one has the first claim on what a
//! workload can spare, so no two wait for each other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::workloads::holds::retries_left;
use crate::workloads::{Objects, WorkloadId, controller, is_replica, node_of, serves};

/// What a drain takes from one workload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Displacement {
    /// Its ready replicas before any drain took one.
    pub ready: u32,
    /// Those of them on this node.
    pub here: u32,
    /// Its controller's API version, if it is neither a Deployment nor a StatefulSet and has to be asked for its size.
    pub api_version: Option<String>,
}

pub(crate) type Displacements = BTreeMap<WorkloadId, Displacement>;

impl Displacement {
    /// How many ready replicas count as whole. One that was scaled down or deleted needs fewer.
    pub fn target(&self, workload: &WorkloadId, objects: &Objects) -> u32 {
        match self.api_version {
            Some(_) => self.ready,
            None => self.ready.min(objects.desired(workload).unwrap_or(0)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Drains {
    entries: Vec<Entry>,
    /// The ready replicas that workloads had before drains that have ended, and do not have again.
    short: Displacements,
    /// By the Job's UID: the retries that it had, and the pods that were evicted since. Its status lags behind.
    jobs: BTreeMap<String, (u32, BTreeSet<String>)>,
    /// The ready replicas, before the run, of the workloads that then had a pod which fitted no node.
    /// A new node gives that pod room only until an old one goes, so they need no more than this.
    pub had_room_for: BTreeMap<WorkloadId, u32>,
    /// Whether the notes of an earlier process have been read.
    pub has_read_notes: bool,
}

struct Entry {
    node: String,
    displaced: Displacements,
    /// The UIDs of the pods that it is evicting, which may still be seen as ready.
    evicting: BTreeSet<String>,
    /// Those whose eviction has been refused.
    refused: BTreeSet<String>,
    /// Whether the node will take pods again.
    returns: bool,
    /// It is alive while the step runs, however that ends. `None` once the node is empty and out of service.
    step: Option<Weak<()>>,
}

impl Entry {
    fn new(node: &str, displaced: Displacements, returns: bool, step: Option<Weak<()>>) -> Self {
        let (evicting, refused) = Default::default();
        Self { node: node.to_owned(), displaced, evicting, refused, returns, step }
    }

    /// How many of the workload's ready replicas have left its node.
    fn taken(&self, workload: &WorkloadId, objects: &Objects) -> u32 {
        let Some(displacement) = self.displaced.get(workload) else { return 0 };
        let left =
            objects.pods.on(&self.node).filter(|it| serves(it) && WorkloadId::of(it) == *workload);
        displacement.here.saturating_sub(left.count().try_into().unwrap_or(u32::MAX))
    }
}

impl Drains {
    /// Enters a drain, for as long as the result is kept. `noted` is what an earlier attempt had found.
    pub fn begin(
        &mut self,
        node: &str,
        returns: bool,
        noted: Displacements,
        objects: &Objects,
    ) -> Arc<()> {
        self.drop_ended(objects);
        self.short
            .retain(|workload, it| objects.pods.ready(workload) < it.target(workload, objects));
        let mut displaced = noted;
        let mut found = BTreeMap::<WorkloadId, Vec<&Pod>>::new();
        for pod in objects.pods.on(node).filter(|pod| is_replica(pod) && serves(pod)) {
            found.entry(WorkloadId::of(pod)).or_default().push(pod);
        }
        for (workload, pods) in found {
            let earlier =
                self.entries.iter().map(|entry| &entry.displaced).chain([&self.short, &displaced]);
            let room = self.had_room_for.get(&workload).copied().unwrap_or(u32::MAX);
            let ready = earlier
                .filter_map(|it| Some(it.get(&workload)?.ready))
                .fold(objects.pods.ready(&workload).min(room), u32::max);
            let here = u32::try_from(pods.len())
                .unwrap_or(u32::MAX)
                .max(displaced.get(&workload).map_or(0, |it| it.here));
            let owner = controller(pods[0]).filter(|_| objects.desired(&workload).is_none());
            displaced.insert(
                workload,
                Displacement { ready, here, api_version: owner.map(|it| it.api_version.clone()) },
            );
        }
        let running = Arc::new(());
        let entry = Entry::new(node, displaced, returns, Some(Arc::downgrade(&running)));
        match self.entry_mut(node) {
            Some(earlier) => *earlier = entry,
            None => self.entries.push(entry),
        }
        running
    }

    /// [`Drains::begin`], for a node that has been drained before.
    pub fn begin_again(&mut self, node: &str, objects: &Objects) -> Arc<()> {
        self.begin(node, self.is_to_return(node), self.displaced(node), objects)
    }

    pub fn is_to_return(&self, node: &str) -> bool {
        self.entry(node).is_some_and(|entry| entry.returns)
    }

    /// Takes over what an earlier process noted of a node.
    pub fn inherit(&mut self, node: &str, displaced: Displacements, is_out_of_service: bool) {
        self.note_short(displaced.clone());
        if is_out_of_service && self.entry(node).is_none() {
            self.entries.push(Entry::new(node, displaced, true, None));
        }
    }

    /// The node is empty. If it is to return, later drains can wait for that.
    pub fn emptied(&mut self, node: &str) {
        if let Some(entry) = self.entry_mut(node).filter(|entry| entry.returns) {
            entry.step = None;
        }
    }

    /// The node takes pods again.
    pub fn returned(&mut self, node: &str) {
        if let Some(entry) = self.entry_mut(node).filter(|entry| entry.step.is_none()) {
            entry.step = Some(Weak::new());
        }
    }

    pub fn drop_ended(&mut self, objects: &Objects) {
        let has_ended =
            |entry: &mut Entry| entry.step.as_ref().is_some_and(|it| it.strong_count() == 0);
        for mut entry in Vec::from_iter(self.entries.extract_if(.., has_ended)) {
            entry
                .displaced
                .retain(|workload, it| objects.pods.ready(workload) < it.target(workload, objects));
            self.note_short(entry.displaced);
        }
    }

    fn note_short(&mut self, displaced: Displacements) {
        for (workload, displacement) in displaced {
            let ready = displacement.ready;
            let noted = self.short.entry(workload).or_insert(displacement);
            noted.ready = noted.ready.max(ready);
        }
    }

    pub fn displaced(&self, node: &str) -> Displacements {
        self.entry(node).map(|entry| entry.displaced.clone()).unwrap_or_default()
    }

    pub fn displacement(&self, node: &str, workload: &WorkloadId) -> Option<Displacement> {
        self.entry(node)?.displaced.get(workload).cloned()
    }

    /// The workload's controller wants no more than this.
    pub fn scaled_to(&mut self, workload: &WorkloadId, replicas: u32) {
        let all =
            self.entries.iter_mut().map(|entry| &mut entry.displaced).chain([&mut self.short]);
        for displacement in all.filter_map(|it| it.get_mut(workload)) {
            displacement.ready = displacement.ready.min(replicas);
        }
    }

    /// How many ready replicas the workload should have, as far as any drain knows.
    pub(super) fn target(&self, workload: &WorkloadId, objects: &Objects) -> u32 {
        let all = self.entries.iter().map(|entry| &entry.displaced).chain([&self.short]);
        let noted = all.filter_map(|it| Some(it.get(workload)?.target(workload, objects)));
        let ready = objects.pods.ready(workload);
        noted.fold(objects.desired(workload).map_or(ready, |desired| desired.min(ready)), u32::max)
    }

    /// The nodes whose drains began before this one's, and that are not back in service.
    pub(super) fn before<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a str> {
        self.entries.iter().map(|entry| entry.node.as_str()).take_while(move |it| *it != node)
    }

    /// The nodes whose pods this drain cannot count on.
    pub(super) fn going_down<'a>(&'a self, node: &'a str) -> BTreeSet<&'a str> {
        let empty = self.entries.iter().filter(|entry| entry.step.is_none() && entry.node != node);
        self.before(node).chain(empty.map(|entry| entry.node.as_str())).collect()
    }

    /// Whether an earlier drain has replicas of the workload too, and so may be using up its budget.
    pub(super) fn is_claimed_earlier(&self, workload: &WorkloadId, node: &str) -> bool {
        let mut earlier = self.entries.iter().take_while(|entry| entry.node != node);
        earlier.any(|entry| entry.displaced.contains_key(workload))
    }

    /// The workload's replicas from other nodes that have yet to return, and may be the only place for them.
    pub(super) fn awaiting_their_nodes(
        &self,
        workload: &WorkloadId,
        node: &str,
        objects: &Objects,
    ) -> u32 {
        let others = self.entries.iter().filter(|entry| entry.returns && entry.node != node);
        others.map(|entry| entry.taken(workload, objects)).sum()
    }

    /// How many of the workload's replicas each other drain has taken so far.
    pub fn taken_by_others(
        &self,
        workload: &WorkloadId,
        node: &str,
        objects: &Objects,
    ) -> BTreeMap<String, u32> {
        let others = self.entries.iter().filter(|entry| entry.node != node);
        others.map(|entry| (entry.node.clone(), entry.taken(workload, objects))).collect()
    }

    /// A node whose return may give the workload room, and that does not wait for this one.
    pub(super) fn may_make_room<'a>(
        &'a self,
        workload: &WorkloadId,
        node: &'a str,
        objects: &Objects,
    ) -> Option<&'a str> {
        let is_all_but_empty = |entry: &Entry| {
            let mut pods = objects.pods.on(&entry.node);
            !pods.any(|pod| is_replica(pod) && serves(pod) && !self.is_evicting(pod, &entry.node))
        };
        let mut others = self.entries.iter().filter(|entry| entry.returns && entry.node != node);
        self.before(node).next().or_else(|| {
            let later =
                others.find(|it| it.taken(workload, objects) > 0 && is_all_but_empty(it))?;
            Some(&later.node)
        })
    }

    /// Whether another drain has been refused one of the workload's pods.
    pub(super) fn is_refused_elsewhere(
        &self,
        workload: &WorkloadId,
        node: &str,
        objects: &Objects,
    ) -> bool {
        let mut pods = objects.pods.of(workload);
        pods.any(|pod| node_of(pod).is_some_and(|it| it != node && self.is_refused(pod, it)))
    }

    pub(super) fn is_refused(&self, pod: &Pod, node: &str) -> bool {
        let uid = pod.metadata.uid.as_deref().unwrap_or_default();
        self.entry(node).is_some_and(|entry| entry.refused.contains(uid))
    }

    pub(super) fn is_evicting(&self, pod: &Pod, node: &str) -> bool {
        let uid = pod.metadata.uid.as_deref().unwrap_or_default();
        self.entry(node).is_some_and(|entry| entry.evicting.contains(uid))
    }

    pub(super) fn evicts(&mut self, node: &str, pod: &Pod, objects: &Objects) {
        let uid = pod.uid().unwrap_or_default();
        if let Some((left, job)) = retries_left(pod, objects).zip(controller(pod)) {
            self.jobs
                .entry(job.uid.clone())
                .or_insert((left, BTreeSet::new()))
                .1
                .insert(uid.clone());
        }
        self.entry_mut(node).map(|entry| entry.evicting.insert(uid));
    }

    pub fn was_refused(&mut self, node: &str, pod: &Pod) {
        let uid = pod.uid().unwrap_or_default();
        controller(pod)
            .and_then(|job| self.jobs.get_mut(&job.uid))
            .map(|(_, pods)| pods.remove(&uid));
        if let Some(entry) = self.entry_mut(node) {
            entry.evicting.remove(&uid);
            entry.refused.insert(uid);
        }
    }

    /// The retries that evictions of its Job's other pods have used, and that the Job does not show yet.
    pub(super) fn retries_used(&self, pod: &Pod, objects: &Objects) -> u32 {
        let Some((had, pods)) = controller(pod).and_then(|job| self.jobs.get(&job.uid)) else {
            return 0;
        };
        let others = pods.iter().filter(|uid| Some(*uid) != pod.metadata.uid.as_ref()).count();
        let left = had.saturating_sub(others.try_into().unwrap_or(u32::MAX));
        retries_left(pod, objects).map_or(0, |shown| shown.saturating_sub(left))
    }

    fn entry(&self, node: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.node == node)
    }

    fn entry_mut(&mut self, node: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.node == node)
    }
}

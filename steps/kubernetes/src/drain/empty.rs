//! Evicting a cordoned node's pods, round by round.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use replank_engine::host::Deadline;
use replank_engine::{Check, Context, StepError};
use tokio::sync::Mutex;

use super::evict::Evictions;
use super::floor::Concession;
use super::notes::{Left, record_accepted, record_outage};
use super::outgoing;
use super::round::{Eviction, Progress, Round, Rules, Wait};
use super::scales::Scales;
use crate::nodes::api::{heartbeat, pods_on};
use crate::nodes::state::is_ready;
use crate::workloads::cache::{Scope, WorkloadCache};
use crate::workloads::{WorkloadId, eviction, holds, local_data, outage};
use crate::{Cluster, Kube, KubeError};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The work on another node has deadlines of its own, so the wait for it may outlast this drain's.
const OTHERS_TAKE: Duration = Duration::from_secs(3600);
/// A kubelet that has been silent for this long will never confirm that its pods have stopped.
const SILENCE: Duration = Duration::from_secs(90);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(10);
const REQUESTS_AT_ONCE: usize = 16;
const WAITS_NAMED: usize = 3;

/// Gives the pods that stay. Whatever comes of it, no pod is left released.
pub(super) async fn empty(
    context: &Context,
    kube: &Kube,
    node: &Node,
    rules: &Rules,
) -> Result<Vec<Pod>, StepError> {
    let name = &node.name_any();
    let memory = Memory {
        progress: Progress::new(&pods_on(kube, name).await?),
        is_marked: outgoing::is_marked(node),
        ..Memory::default()
    };
    let evictions = Evictions::discover(kube).await?;
    let drainer = Drainer {
        context,
        kube: kube.without_retries(),
        node: name,
        rules,
        evictions,
        memory: Mutex::new(memory),
    };
    let result = drainer.run().await;
    if drainer.memory.into_inner().is_marked {
        let given_back = outgoing::give_back(kube, name).await;
        return result.and_then(|staying| given_back.map(|()| staying));
    }
    result
}

struct Drainer<'a> {
    context: &'a Context,
    kube: Kube,
    node: &'a str,
    rules: &'a Rules,
    evictions: Evictions,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    progress: Progress,
    is_marked: bool,
    help: Option<String>,
    /// The checks and workloads that are on the record already.
    recorded: BTreeSet<(&'static str, WorkloadId)>,
    scales: Scales,
    heartbeat: Option<(Option<Timestamp>, Deadline)>,
    next_heartbeat: Option<Deadline>,
    is_dead: bool,
}

enum Stage {
    Empty(Vec<Pod>),
    /// It has begun, or has ceased, to wait for nodes that were drained earlier.
    Changed,
}

impl Drainer<'_> {
    async fn run(&self) -> Result<Vec<Pod>, StepError> {
        let (timeout, mut is_behind) = (self.rules.timeout.unsigned_abs(), false);
        loop {
            let limit = if is_behind { timeout.max(OTHERS_TAKE) } else { timeout };
            let wait = self.context.wait_briskly(limit, LOOK_EVERY, || self.look(is_behind));
            // If the work on that node fails, this one is left as it is.
            let stage =
                if is_behind { self.context.unless_failing(wait).await } else { wait.await };
            match stage {
                Ok(Stage::Empty(staying)) => return Ok(staying),
                Ok(Stage::Changed) => is_behind = !is_behind,
                Err(mut error) => {
                    error.help = error.help.or(self.memory.lock().await.help.take());
                    return Err(error);
                }
            }
        }
    }

    async fn look(&self, is_behind: bool) -> Result<Check<Stage>, StepError> {
        let memory = &mut *self.memory.lock().await;
        let mut round = {
            let cache = WorkloadCache::look(self.context, Scope::Everything).await?;
            let (mut drains, now) =
                (Cluster::of(self.context)?.drains(), self.context.clock().now());
            memory.progress.next(self.node, self.rules, &mut drains, &cache.objects, now)
        };
        if let Some(refusal) = round.losses.refusal(&format!("draining {}", self.node)) {
            return Err(refusal);
        }
        self.record(&mut round, memory)?;
        self.release(&round.release, memory).await?;
        self.evict(&round.evict, memory).await?;

        let is_terminating =
            |wait: &Wait| matches!(wait, Wait::Stopping { is_terminating: true, .. });
        if round.waits.iter().any(is_terminating) && self.is_dead(memory).await? {
            round.waits.retain(|wait| !is_terminating(wait));
        }
        let Some(first) = round.waits.first() else { return self.confirm_empty(memory).await };
        memory.help = Some(first.help());
        if let Wait::Floor { workload, .. } = first {
            let displacement =
                Cluster::of(self.context)?.drains().displacement(self.node, workload);
            if let Some(displacement) = displacement {
                memory.scales.ask(self.context, &self.kube, workload, &displacement).await;
            }
        }
        if is_behind != round.waits.iter().any(Wait::is_behind_others) {
            return Ok(Check::Done(Stage::Changed));
        }
        let more = round.waits.len().saturating_sub(WAITS_NAMED);
        let named = round.waits.iter().take(WAITS_NAMED).map(Wait::describe);
        Ok(Check::Waiting(
            Vec::from_iter(named.chain((more > 0).then(|| format!("{more} more")))).join(", "),
        ))
    }

    /// What is given up goes on the record before it happens.
    fn record(&self, round: &mut Round, memory: &mut Memory) -> Result<(), StepError> {
        let data = round.losses.accepted.iter().map(|it| (local_data::CHECK, &it.workload));
        for (check, workload) in data.chain(round.overridden.iter().map(|it| (holds::CHECK, it))) {
            if memory.recorded.insert((check, workload.clone())) {
                record_accepted(self.context, check, workload)?;
            }
        }
        for Eviction { pod, concession } in &round.evict {
            let workload = WorkloadId::of(pod);
            match concession {
                Some(Concession::FewerThanHalf(reason))
                    if memory.recorded.insert(("floor", workload.clone())) =>
                {
                    self.context.warn(format!(
                        "{workload} is left with fewer than half of its replicas, since {reason}"
                    ));
                }
                Some(Concession::Outage(reason))
                    if memory.recorded.insert(("outage", workload.clone())) =>
                {
                    self.context.warn(format!(
                        "{workload} will have no ready pod once {} is evicted, since {reason}",
                        pod.name_any()
                    ));
                    if self.rules.waivers.covers(outage::CHECK, &workload.object()) {
                        record_accepted(self.context, outage::CHECK, &workload)?;
                    } else if self.rules.named.is_none() {
                        record_outage(self.context, workload, reason)?;
                    }
                }
                _ => {}
            }
        }
        let data = std::mem::take(&mut round.losses.left_behind);
        if data.is_empty() {
            Ok(())
        } else {
            Left::add(self.context, self.node, Left { data, ..Left::default() })
        }
    }

    async fn release(&self, pods: &[Pod], memory: &mut Memory) -> Result<(), StepError> {
        if pods.is_empty() {
            return Ok(());
        }
        memory.is_marked = true;
        outgoing::mark(&self.kube, self.node).await?;
        let releases = Vec::from_iter(pods.iter().map(|pod| outgoing::release(&self.kube, pod)));
        let results: Vec<_> = stream::iter(releases).buffered(REQUESTS_AT_ONCE).collect().await;
        let mut failure = None;
        for (pod, result) in pods.iter().zip(results) {
            let (name, object) = (eviction::name(pod), WorkloadId::of(pod).object());
            match result {
                Ok(None) => {
                    self.context.log(format!("starting the successor of pod {name} first"));
                    memory.progress.was_released(pod);
                }
                Ok(Some(denial)) if self.rules.waivers.covers(outage::CHECK, &object) => {
                    let reason = format!("its successor may not start first ({denial})");
                    memory.progress.was_not_released(pod, reason);
                }
                Ok(Some(denial)) => {
                    let problem = format!("cannot start the successor of pod {name}: {denial}");
                    failure = Some(StepError::failed(problem).help(format!(
                        "let replank patch that pod's labels, or accept an outage with --skip-check {}:{object}",
                        outage::CHECK
                    )));
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(()), Err)
    }

    async fn evict(&self, evictions: &[Eviction], memory: &mut Memory) -> Result<(), StepError> {
        let requests = Vec::from_iter(evictions.iter().map(|it| self.evictions.evict(&it.pod)));
        let results: Vec<_> = stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect().await;
        for (Eviction { pod, .. }, result) in evictions.iter().zip(&results) {
            match result {
                Ok(None) => memory.progress.was_evicted(pod),
                Ok(Some(reason)) => {
                    Cluster::of(self.context)?.drains().was_refused(self.node, pod);
                    memory.progress.was_refused(pod, reason.clone(), self.context.clock().now());
                }
                Err(_) => {}
            }
        }
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    /// A watch can lag, so the server has the last word.
    async fn confirm_empty(&self, memory: &mut Memory) -> Result<Check<Stage>, StepError> {
        let pods = pods_on(&self.kube, self.node).await?;
        let cache = WorkloadCache::look(self.context, Scope::Everything).await?;
        let is_given_up = |pod: &Pod| memory.is_dead && pod.metadata.deletion_timestamp.is_some();
        if let Some(pod) = pods
            .iter()
            .find(|pod| memory.progress.must_leave(pod, &cache.objects) && !is_given_up(pod))
        {
            return Ok(Check::Waiting(format!("pod {} to stop", eviction::name(pod))));
        }
        let came_back = pods.iter().filter(|pod| memory.progress.has_come_back(pod)).map(|pod| {
            self.context.warn(format!(
                "pod {} has come back to the cordoned node {}, and may stay until the machine goes down",
                eviction::name(pod),
                self.node
            ));
            WorkloadId::of(pod)
        });
        Left::add(
            self.context,
            self.node,
            Left { came_back: came_back.collect(), ..Left::default() },
        )?;
        Ok(Check::Done(Stage::Empty(pods)))
    }

    async fn is_dead(&self, memory: &mut Memory) -> Result<bool, KubeError> {
        if memory.next_heartbeat.is_some_and(|next| !next.has_passed()) {
            return Ok(memory.is_dead);
        }
        let clock = self.context.clock();
        memory.is_dead = match self.kube.get::<Node>(None, self.node).await? {
            None => true,
            Some(node) => {
                let beat = heartbeat(&self.kube, &node).await?;
                memory.heartbeat.take_if(|(last, _)| *last != beat);
                let (_, silence) = memory.heartbeat.get_or_insert((beat, clock.deadline(SILENCE)));
                // A kubelet without a Lease may report only every few minutes, so a Ready one gets longer.
                silence.elapsed() >= if is_ready(&node) { SILENCE * 4 } else { SILENCE }
            }
        };
        memory.next_heartbeat = Some(clock.deadline(HEARTBEAT_EVERY));
        Ok(memory.is_dead)
    }
}

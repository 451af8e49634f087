//! How far a run has come: its pools, and the steps that are under way.

mod draw;
mod estimate;
mod record;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::{Attempt, LoopItem, RunState, StepStatus, Value};

use super::pool_of;

const PLAN: &str = "aks-engine/plan";
/// Those of nodes that stay in place, which have all workers in one pool.
const PLANS_IN_PLACE: [&str; 3] = ["kubeadm/plan", "kube/plan-nodes", "kube/plan-upgrade"];
const DELETE_INSTANCE: &str = "aks-engine/delete-instance";
/// The next machine does not wait for this.
const CLEAR_AWAY: &str = "aks-engine/clear-away";
/// The control plane, as plans name its pool.
const CONTROL_PLANE: &str = "master";
const WORKERS: &str = "workers";

/// What a terminal shows of a run.
pub struct Overview<'a> {
    run: &'a RunState,
    bars: Vec<Bar>,
    /// By the plan, if there is one.
    pools_at_once: Option<usize>,
}

/// A pool. In a run without machines, a loop.
#[derive(Default)]
struct Bar {
    name: String,
    is_pool: bool,
    /// Of a scale set. Its instances pass through several loops, and are done only with the one that deletes them.
    batches: Vec<Vec<String>>,
    /// How many go at once, by the plan.
    window: usize,
    members: BTreeMap<String, Member>,
}

#[derive(Clone, Copy, PartialEq)]
enum Member {
    Waiting,
    UnderWay { since: Timestamp },
    Done { took: Duration },
    Failed,
}

impl<'a> Overview<'a> {
    /// The overview of `run` as it stands.
    pub fn of(run: &'a RunState) -> Self {
        let mut overview = Self { run, bars: Vec::new(), pools_at_once: None };
        for step in run.attempts() {
            match step.uses.as_deref() {
                Some(uses) if uses == PLAN || PLANS_IN_PLACE.contains(&uses) => {
                    step.outputs().into_iter().for_each(|plan| overview.add_plan(plan))
                }
                _ => step.items.iter().for_each(|item| overview.add_item(step, item)),
            }
        }
        overview.bars.retain(|bar| !bar.members.is_empty());
        overview
    }

    fn bar(&mut self, name: &str) -> &mut Bar {
        let at = self.bars.iter().position(|bar| bar.name == name).unwrap_or(self.bars.len());
        if at == self.bars.len() {
            self.bars.push(Bar { name: name.to_owned(), window: 1, ..Bar::default() });
        }
        &mut self.bars[at]
    }

    /// A plan tells of every pool long before its loop starts.
    fn add_plan(&mut self, plan: &Value) {
        let count = |value: Option<&Value>| match value {
            Some(Value::Int(count)) => usize::try_from(*count).unwrap_or(1).max(1),
            _ => 1,
        };
        self.bars.retain(|bar| !bar.is_pool);
        self.pools_at_once = Some(count(plan.get("pools_at_once")));
        let mut pools = vec![(CONTROL_PLANE, names(plan.get("masters")), &Value::Null)];
        if let Some(Value::Map(all)) = plan.get("pools") {
            pools.extend(all.iter().map(|(name, it)| (name.as_str(), names(it.get("nodes")), it)));
        }
        pools.push((WORKERS, names(plan.get("workers")), plan));
        for (name, machines, pool) in pools.into_iter().filter(|(_, all, _)| !all.is_empty()) {
            let batches = list(pool.get("scale_set").and_then(|set| set.get("batches")));
            let bar = self.bar(name);
            (bar.is_pool, bar.window) = (true, count(pool.get("window")));
            bar.batches = batches.iter().map(|batch| names(batch.get("nodes"))).collect();
            bar.members = machines.into_iter().map(|name| (name, Member::Waiting)).collect();
        }
    }

    fn add_item(&mut self, looping: &Attempt, item: &LoopItem) {
        let (run, pool) = (self.run, pool_of(item));
        let (name, key) = match pool.zip(item.value.get("name")) {
            Some((pool, machine)) => (pool, machine.to_string()),
            None if looping.status != StepStatus::Running => return,
            None if self.bars.iter().any(|bar| bar.is_pool) => return,
            None => (looping.path.as_str(), item.key.clone()),
        };
        let bar = self.bar(name);
        bar.is_pool = pool.is_some();
        let turn = run.latest(&looping.path.item(&item.key));
        if turn.is_some_and(|it| it.status == StepStatus::Skipped) {
            bar.members.remove(&key);
            return;
        }
        let member = bar.members.entry(key).or_insert(Member::Waiting);
        match turn {
            Some(turn) => *member = member.after(turn, !bar.batches.is_empty(), run),
            // A node that is upgraded in place can have a second turn, for its kubelet.
            None if item.value.get("vm_id").is_none() => *member = Member::Waiting,
            None => {}
        }
    }
}

impl Member {
    fn after(self, turn: &Attempt, is_in_a_scale_set: bool, run: &RunState) -> Self {
        let since = if let Self::UnderWay { since } = self { since } else { turn.started };
        let steps = || run.latest_within(&turn.path).filter(|it| it.index >= turn.index);
        let step = |uses| steps().find(|step| step.uses.as_deref() == Some(uses));
        // A step's end is the item's too, though its cleanups have yet to run.
        let endings = steps().filter(|it| !it.is_called && !it.is_retried).map(|it| it.status);
        let is_ending = |status: &StepStatus| {
            matches!(status, StepStatus::Failed | StepStatus::Suspended | StepStatus::Stopped)
        };
        let end = match turn.status {
            StepStatus::Done => Some(step(CLEAR_AWAY).map_or(turn.end, |it| it.start)),
            _ => match endings.filter(is_ending).max() {
                Some(StepStatus::Failed) => return Self::Failed,
                Some(_) => return Self::Waiting,
                None => step(CLEAR_AWAY).map(|it| it.start),
            },
        };
        match end.filter(|_| !is_in_a_scale_set || step(DELETE_INSTANCE).is_some()) {
            Some(end) => {
                let earlier = since.duration_until(turn.started).unsigned_abs();
                Self::Done { took: earlier + end.saturating_sub(turn.start) }
            }
            None => Self::UnderWay { since },
        }
    }
}

impl Bar {
    fn count(&self, is_one: fn(&Member) -> bool) -> usize {
        self.members.values().filter(|member| is_one(member)).count()
    }

    fn done(&self) -> usize {
        self.count(|member| matches!(member, Member::Done { .. }))
    }

    fn under_way(&self) -> usize {
        self.count(|member| matches!(member, Member::UnderWay { .. }))
    }
}

fn list(value: Option<&Value>) -> &[Value] {
    if let Some(Value::List(items)) = value { items } else { &[] }
}

fn names(machines: Option<&Value>) -> Vec<String> {
    list(machines).iter().filter_map(|it| it.get("name")).map(Value::to_string).collect()
}

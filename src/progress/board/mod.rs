//! How far a run has come: its pools, and what is under way.

mod draw;
mod estimate;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::{ErrorKind, Event, EventKind, LoopItem, StepPath, Value};

const PLAN: &str = "aks-engine/plan";
const DELETE_INSTANCE: &str = "aks-engine/delete-instance";
/// The next machine does not wait for this.
const CLEAR_AWAY: &str = "aks-engine/clear-away";
const MASTERS: &str = "master";

/// What a terminal shows of a run. It is made from the run's events alone.
#[derive(Default)]
pub struct Board {
    began: Timestamp,
    bars: Vec<Bar>,
    pools_at_once: usize,
    /// For each item of a loop that has a bar: the bar's name, and the item's key.
    places: BTreeMap<StepPath, (String, String)>,
    running: BTreeMap<StepPath, Activity>,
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
    UnderWay { since: Timestamp, is_nearly_done: bool },
    Done { took: Duration },
    Failed,
}

/// A running step.
struct Activity {
    uses: String,
    since: Timestamp,
    waits_for: Option<String>,
}

/// The pool of an item that is a machine, as `aks-engine/discover` and the plans give them.
pub(crate) fn pool_of(item: &LoopItem) -> Option<&str> {
    match item.value.get("vm_id").or(item.value.get("boot_id")).and(item.value.get("pool")) {
        Some(Value::String(pool)) => Some(pool),
        _ => None,
    }
}

fn list(value: Option<&Value>) -> &[Value] {
    if let Some(Value::List(items)) = value { items } else { &[] }
}

fn names(machines: Option<&Value>) -> Vec<String> {
    list(machines).iter().filter_map(|it| it.get("name")).map(Value::to_string).collect()
}

impl Board {
    /// Takes in the run's next event.
    pub fn apply(&mut self, Event { kind, path, time, .. }: &Event) {
        match kind {
            EventKind::RunStarted { .. } => *self = Self { began: *time, ..Self::default() },
            EventKind::LoopPlanned { items } => self.enrol(path, items),
            EventKind::StepStarted { uses, effect } => {
                if let Some(uses) = uses.clone().filter(|_| effect.is_some()) {
                    self.running
                        .insert(path.clone(), Activity { uses, since: *time, waits_for: None });
                }
                self.start(path, uses.as_deref(), *time);
            }
            EventKind::Waiting { what } => {
                self.running.entry(path.clone()).and_modify(|it| it.waits_for = Some(what.clone()));
            }
            EventKind::StepSucceeded { outputs } => {
                if self.running.get(path).is_some_and(|step| step.uses == PLAN) {
                    self.adopt(outputs);
                }
                self.finish(path, *time);
                self.end(path);
            }
            EventKind::StepFailed { retry_in: Some(_), .. } => self.end(path),
            EventKind::StepFailed { error, .. } if error.kind != ErrorKind::Suspended => {
                self.give_up(path, Member::Failed);
            }
            EventKind::StepFailed { .. } | EventKind::StepStopped => {
                self.give_up(path, Member::Waiting)
            }
            _ => {}
        }
    }

    fn bar(&mut self, name: &str) -> &mut Bar {
        let at = self.bars.iter().position(|bar| bar.name == name).unwrap_or(self.bars.len());
        if at == self.bars.len() {
            self.bars.push(Bar { name: name.to_owned(), window: 1, ..Bar::default() });
        }
        &mut self.bars[at]
    }

    fn place(&mut self, item: &StepPath) -> Option<(&mut Bar, String)> {
        let (name, key) = self.places.get(item)?;
        Some((self.bars.iter_mut().find(|bar| bar.name == *name)?, key.clone()))
    }

    /// A plan tells of every pool long before its loop starts.
    fn adopt(&mut self, plan: &Value) {
        let count = |value: Option<&Value>| match value {
            Some(Value::Int(count)) => usize::try_from(*count).unwrap_or(1).max(1),
            _ => 1,
        };
        self.bars.retain(|bar| !bar.is_pool);
        self.pools_at_once = count(plan.get("pools_at_once"));
        let mut pools = vec![(MASTERS, plan.get("masters"), &Value::Null)];
        if let Some(Value::Map(all)) = plan.get("pools") {
            pools.extend(all.iter().map(|(name, pool)| (name.as_str(), pool.get("nodes"), pool)));
        }
        for (name, machines, pool) in pools {
            let machines = names(machines);
            if machines.is_empty() {
                continue;
            }
            let batches = list(pool.get("scale_set").and_then(|set| set.get("batches")));
            let bar = self.bar(name);
            (bar.is_pool, bar.window) = (true, count(pool.get("window")));
            bar.batches = batches.iter().map(|batch| names(batch.get("nodes"))).collect();
            bar.members = machines.into_iter().map(|name| (name, Member::Waiting)).collect();
        }
    }

    fn enrol(&mut self, path: &StepPath, items: &[LoopItem]) {
        let has_pools = self.bars.iter().any(|bar| bar.is_pool);
        for item in items {
            let (name, key) = match pool_of(item).zip(item.value.get("name")) {
                Some((pool, machine)) => (pool, machine.to_string()),
                None if has_pools => continue,
                None => (path.as_str(), item.key.clone()),
            };
            let bar = self.bar(name);
            bar.is_pool = pool_of(item).is_some();
            let member = bar.members.entry(key.clone()).or_insert(Member::Waiting);
            // A node that is upgraded in place can have a second turn, for its kubelet.
            if item.value.get("vm_id").is_none() && pool_of(item).is_some() {
                *member = Member::Waiting;
            }
            self.places.insert(path.item(&item.key), (name.to_owned(), key));
        }
    }

    fn start(&mut self, path: &StepPath, uses: Option<&str>, now: Timestamp) {
        if let Some((bar, key)) = self.place(path) {
            let since = match bar.members.get(&key) {
                Some(Member::UnderWay { since, .. }) => *since,
                _ => now,
            };
            bar.members
                .insert(key, Member::UnderWay { since, is_nearly_done: bar.batches.is_empty() });
        } else if uses == Some(DELETE_INSTANCE)
            && let Some((bar, key)) = path.enclosing_item().and_then(|item| self.place(&item))
            && let Some(Member::UnderWay { is_nearly_done, .. }) = bar.members.get_mut(&key)
        {
            *is_nearly_done = true;
        } else if let Some(item) = path.enclosing_item().filter(|_| uses == Some(CLEAR_AWAY)) {
            self.finish(&item, now);
        }
    }

    fn finish(&mut self, path: &StepPath, now: Timestamp) {
        if let Some((bar, key)) = self.place(path)
            && let Some(member) = bar.members.get_mut(&key)
            && let Member::UnderWay { since, is_nearly_done: true } = *member
        {
            *member = Member::Done { took: since.duration_until(now).unsigned_abs() };
        }
    }

    /// What ends a step of an item ends the item, unless a script called that step and may go on.
    fn give_up(&mut self, path: &StepPath, state: Member) {
        self.end(path);
        let is_called = path.ancestors().any(|outer| self.running.contains_key(&outer));
        if let Some((bar, key)) =
            path.enclosing_item().filter(|_| !is_called).and_then(|it| self.place(&it))
        {
            bar.members
                .entry(key)
                .and_modify(|own| *own = if *own == Member::Failed { *own } else { state });
        }
    }

    /// A script that is cut short takes the steps that it called with it.
    fn end(&mut self, path: &StepPath) {
        self.running.retain(|other, _| !path.contains(other));
        self.bars.retain(|bar| bar.is_pool || bar.name != path.as_str());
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

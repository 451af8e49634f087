//! A fleet's clusters, as twins. Only those at work, or that are needed again, are in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::future::BoxFuture;
use jiff::Timestamp;
use replank_engine::host::Clock;
use replank_engine::{Check, Context, Status, StepError, Stopper, Window};
use replank_fleet::{Checked, Ending, Members, Runner};
use replank_twin::Machine;
use tokio::sync::Semaphore;

use super::member::{Built, Visit};
use super::{FleetListener, FleetMember, FleetOutcome};
use crate::Unjudged;
use crate::faults::FaultInjector;
use crate::run::{FinalState, final_state, new_journal, simulate};

pub(super) struct Twins {
    members: BTreeMap<String, Arc<FleetMember>>,
    clock: Clock,
    /// That of all runs, if any may be disturbed. Otherwise each command has a thread of its own.
    injector: Option<FaultInjector>,
    cores: Semaphore,
    listener: Arc<dyn FleetListener>,
    /// Each with the time that it has come to.
    built: Mutex<BTreeMap<String, (Built, Timestamp)>>,
    found: Mutex<BTreeMap<String, Found>>,
    /// Those whose gate was asked. Their stage is over once another cluster runs.
    asked: Mutex<BTreeSet<String>>,
}

/// What a cluster's last command has left.
struct Found {
    problems: Vec<String>,
    not_judged: Vec<Unjudged>,
    machines: Vec<Machine>,
    final_state: Option<FinalState>,
}

impl Twins {
    pub fn new(
        members: &BTreeMap<String, Arc<FleetMember>>,
        clock: Clock,
        injector: Option<FaultInjector>,
        listener: Arc<dyn FleetListener>,
    ) -> Self {
        let cores = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        let (members, built, found) = (members.clone(), Mutex::default(), Mutex::default());
        Self { members, clock, injector, cores, listener, built, found, asked: Mutex::default() }
    }

    pub fn lose_journals(&self) -> Result<(), StepError> {
        lock(&self.built).values_mut().try_for_each(|(built, _)| {
            built.rehearsal.elsewhere("a colleague").map(|it| built.rehearsal = it)
        })
    }

    pub fn tell(&self, result: &mut FleetOutcome) {
        for (name, found) in std::mem::take(&mut *lock(&self.found)) {
            result.problems.extend(found.problems.iter().map(|it| format!("{name}: {it}")));
            found.not_judged.into_iter().for_each(|it| it.add_to(&mut result.not_judged));
            result.machines.extend(found.machines);
            result.final_states.extend(found.final_state.map(|it| (name, it)));
        }
    }

    fn member(&self, name: &str) -> Result<&Arc<FleetMember>, StepError> {
        self.members
            .get(name)
            .ok_or_else(|| StepError::failed(format!("there is no cluster `{name}`")))
    }

    /// Does `work` on the cluster's twin from now on. The fleet's clock may not have come to its end yet, which is given too.
    async fn visit<T: Send + 'static>(
        &self,
        name: &str,
        work: impl for<'a> FnOnce(&'a Visit, &'a FleetMember) -> BoxFuture<'a, T> + Send + 'static,
    ) -> Result<(T, Timestamp), StepError> {
        let (member, now) = (self.member(name)?.clone(), self.clock.now());
        if self.injector.is_some() {
            let visit = {
                let mut built = lock(&self.built);
                if !built.contains_key(name) {
                    built.insert(name.to_owned(), (Built::at(&member, now)?, now));
                }
                built[name].0.visit(self.injector.as_ref())
            };
            return Ok((work(&visit, &member).await, self.clock.now()));
        }
        // The fleet's clock stands still while any such thread is at work.
        let _core = self.cores.acquire().await;
        let earlier = lock(&self.built).remove(name);
        let thread = tokio::task::spawn_blocking(move || {
            simulate(async {
                let (mut built, then) = earlier
                    .map_or_else(|| Ok((Built::at(&member, now)?, now)), Ok::<_, StepError>)?;
                built.rehearsal.move_to_this_runtime(then);
                let clock = built.rehearsal.clock;
                clock.sleep(then.duration_until(now).try_into().unwrap_or_default()).await;
                let result = work(&built.visit(None), &member).await;
                built.rehearsal.twin().elapsed();
                Ok((result, built, clock.now()))
            })
        });
        let broke = |error| StepError::failed(format!("the rehearsal of {name} broke: {error}"));
        let (result, built, end) = thread.await.map_err(broke)??;
        lock(&self.built).insert(name.to_owned(), (built, end));
        Ok((result, end))
    }

    async fn sleep_until(&self, time: Timestamp) {
        if let Ok(left @ std::time::Duration { .. }) =
            self.clock.now().duration_until(time).try_into()
            && !left.is_zero()
        {
            self.clock.sleep(left).await;
        }
    }

    /// After a crash, the same twin is needed again whatever has become of it.
    fn let_go_of(&self, name: &str) {
        if self.injector.is_none() {
            lock(&self.built).remove(name);
        }
    }

    fn keep_only_for_gate(&self, name: &str, member: &FleetMember) -> Result<(), StepError> {
        if member.gate.is_none() {
            self.let_go_of(name);
        } else if let Some((built, _)) =
            lock(&self.built).get_mut(name).filter(|_| self.injector.is_none())
        {
            built.rehearsal.journal = new_journal()?;
        }
        Ok(())
    }
}

#[async_trait]
impl Members for Twins {
    async fn check(&self, name: &str) -> Checked {
        let checked = self.visit(name, |visit, member| Box::pin(visit.check(member))).await;
        self.let_go_of(name);
        checked.map_or_else(|error| Checked::blocked(&error), |(checked, _)| checked)
    }

    async fn ask_gate(&self, name: &str) -> Result<Check<()>, StepError> {
        let (answer, end) =
            self.visit(name, |visit, member| Box::pin(visit.ask_gate(member))).await?;
        lock(&self.asked).insert(name.to_owned());
        self.sleep_until(end).await;
        answer
    }

    fn window(&self, name: &str) -> Option<Window> {
        Some(self.members.get(name)?.scenario.schedule.as_ref()?.window.clone())
    }
}

#[async_trait]
impl Runner for Twins {
    async fn run(&self, context: &Context, name: &str, _: Stopper) -> Result<Ending, StepError> {
        let (member, began) = (self.member(name)?, self.clock.now());
        std::mem::take(&mut *lock(&self.asked)).iter().for_each(|it| self.let_go_of(it));
        lock(&self.built).get(name).iter().for_each(|(built, _)| built.before_run());
        let fleet = self.injector.as_ref().map(|_| (context.clone(), name.to_owned()));
        let ran = self.visit(name, |visit, member| {
            Box::pin(async move {
                let is_compared = fleet.is_some();
                let result = visit.run(member, fleet).await?;
                let state = match is_compared && result.problem().is_none() {
                    true => final_state(&visit.rehearsal).await.ok(),
                    false => None,
                };
                Ok::<_, StepError>((result, state, visit.rehearsal.first_machines.clone()))
            })
        });
        let (ran, end) = ran.await?;
        let (mut result, final_state, machines) = ran?;
        let (ending, events) = {
            let mut all = lock(&self.built);
            let gone = || StepError::failed(format!("the twin of {name} is gone"));
            let (built, _) = all.get_mut(name).ok_or_else(gone)?;
            (built.after_run(member, &mut result, began), Vec::from_iter(built.events.try_iter()))
        };
        let harm = result.harm.iter().map(|harm| format!("harm: {harm}"));
        let stubs =
            result.missing_stubs.iter().map(|it| format!("the file of --stubs lacks:\n{it}"));
        let problems = harm.chain(stubs).chain(result.broken_stub.clone()).collect();
        let found =
            Found { problems, not_judged: result.not_judged.clone(), machines, final_state };
        lock(&self.found).insert(name.to_owned(), found);
        self.listener.ended(name, &events, &result);
        // All the clusters of a stage may be waiting for the fleet's clock below.
        drop(result);
        if ending.status == Status::Succeeded {
            self.keep_only_for_gate(name, member)?;
        }
        let events = Some(events).filter(|_| self.listener.follows_clusters());
        for event in events.into_iter().flatten() {
            self.sleep_until(event.time).await;
            self.listener.event(Some(name), &event);
        }
        self.sleep_until(end).await;
        Ok(ending)
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

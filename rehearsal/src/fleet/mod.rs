//! Rehearses a fleet: its own run, and each cluster's on a twin of its own, under one clock.

mod member;
mod twins;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use replank_engine::host::{Clock, Decision, Host};
use replank_engine::{Event, Inputs, Outcome, Pipeline, Run, Status, StepError, Stopper};
use replank_fleet::{Fleet, Gate};
use replank_twin::Machine;
use twins::Twins;

use crate::faults::{FaultEffect, FaultInjector, Moment, When};
use crate::run::{FinalState, OPERATOR, difference, new_journal, simulate};
use crate::{FaultOutcome, PlannedFault, RehearsalOutcome, Scenario, SimulatedCluster, Unjudged};

/// A fleet's workflow with its inputs, and its clusters.
pub struct FleetScenario {
    /// The fleet's own workflow.
    pub pipeline: Pipeline,
    /// Its inputs.
    pub inputs: Inputs,
    /// When the clock starts.
    pub start: Timestamp,
    /// By name.
    pub members: BTreeMap<String, Arc<FleetMember>>,
}

/// One cluster of a fleet.
pub struct FleetMember {
    /// What its twin is built from.
    pub cluster: SimulatedCluster,
    /// What runs on it.
    pub scenario: Scenario,
    /// The gate of its stage, as it is asked for this cluster.
    pub gate: Option<(Gate, Inputs)>,
}

/// Hears of a fleet's rehearsal as it goes, so that no twin has to be kept to the end.
pub trait FleetListener: Send + Sync {
    /// An event of that cluster's run, or else of the fleet's own, in the order of their times.
    fn event(&self, _cluster: Option<&str>, _event: &Event) {}

    /// Without this, [`Self::event`] has only the fleet's own.
    fn follows_clusters(&self) -> bool {
        false
    }

    /// A command on a cluster has ended after these events, perhaps ahead of the fleet's clock. Another may resume its run.
    fn ended(&self, _cluster: &str, _events: &[Event], _result: &RehearsalOutcome) {}
}

impl FleetListener for () {}

/// What came of a fleet's rehearsal.
#[non_exhaustive]
pub struct FleetOutcome {
    /// How the fleet's own run ended.
    pub outcome: Outcome,
    /// What went wrong that no run saw: harm, a missing stub, or a trace of a fault.
    pub problems: Vec<String>,
    /// What was done whose effect the twins cannot tell.
    pub not_judged: Vec<Unjudged>,
    /// What came of each fault.
    pub faults: Vec<FaultOutcome>,
    /// When it ended.
    pub ended: Timestamp,
    pub(crate) moments: Vec<Moment>,
    pub(crate) machines: Vec<Machine>,
    final_states: BTreeMap<String, FinalState>,
}

impl FleetOutcome {
    /// The run's status, unless the rehearsal saw more than the run did.
    pub fn status(&self) -> Status {
        if self.problems.is_empty() { self.outcome.status } else { Status::Failed }
    }

    /// Why it did not end well, in one line.
    pub fn problem(&self) -> Option<String> {
        let failures = self.outcome.failures.iter().map(|it| format!("{}: {}", it.path, it.error));
        let problems = Vec::from_iter(failures.chain(self.problems.clone())).join("; ");
        (self.status() != Status::Succeeded)
            .then(|| format!("the run {}: {problems}", self.outcome.status))
    }
}

/// Rehearses the fleet. A crash kills all of its runs at once, and the same command is then given again.
pub fn rehearse_fleet(
    scenario: &FleetScenario,
    faults: &[PlannedFault],
    listener: Arc<dyn FleetListener>,
) -> Result<FleetOutcome, StepError> {
    let is_of_one_cluster = |it: &&PlannedFault| {
        matches!(it.effect(), FaultEffect::OnTwin(_)) || it.when() == When::Random
    };
    if let Some(fault) = faults.iter().find(is_of_one_cluster) {
        return Err(StepError::refused(format!("--fault {fault} cannot be used with a fleet"))
            .help("give `crash`, `lost-reply` or `http-error` with a fixed time, or rehearse that cluster by itself"));
    }
    if faults.is_empty() {
        return simulate(give_command(scenario, None, listener));
    }
    let undisturbed = faults.iter().all(PlannedFault::must_leave_no_trace);
    let undisturbed = undisturbed.then(|| scenario.undisturbed()).transpose()?;
    scenario.disturbed(faults, undisturbed.as_ref().filter(|it| it.problem().is_none()), listener)
}

impl FleetScenario {
    /// It tells where faults can strike, and how each cluster should end.
    pub(crate) fn undisturbed(&self) -> Result<FleetOutcome, StepError> {
        simulate(give_command(self, Some(&[]), Arc::new(())))
    }

    pub(crate) fn disturbed(
        &self,
        faults: &[PlannedFault],
        expected: Option<&FleetOutcome>,
        listener: Arc<dyn FleetListener>,
    ) -> Result<FleetOutcome, StepError> {
        let mut result = simulate(give_command(self, Some(faults), listener))?;
        let is_well = result.problem().is_none();
        for (name, expected) in expected.iter().filter(|_| is_well).flat_map(|it| &it.final_states)
        {
            let found = result.final_states.get(name);
            let unlike =
                found.map_or(Some("it was not run".to_owned()), |it| difference(expected, it));
            result.problems.extend(unlike.map(|it| format!("{name}: {it}")));
        }
        Ok(result)
    }
}

/// With `faults`, even none, all runs take turns on this thread, so that one count of moments covers them.
async fn give_command(
    scenario: &FleetScenario,
    faults: Option<&[PlannedFault]>,
    listener: Arc<dyn FleetListener>,
) -> Result<FleetOutcome, StepError> {
    let clock = Clock::simulated(scenario.start);
    let injector = FaultInjector::of_runs(clock, faults.unwrap_or_default());
    if faults.is_some_and(<[_]>::is_empty) {
        injector.keep_moments();
    }
    let shared = faults.map(|_| injector.clone());
    let twins = Arc::new(Twins::new(&scenario.members, clock, shared, listener.clone()));
    let mut journal = new_journal()?;
    let outcome = loop {
        let fleet = Fleet::new(twins.clone(), twins.clone(), Stopper::default(), true);
        let mut host = Host::isolated(clock).with_client(fleet);
        host.approver = Arc::new(Decision::Approved { by: OPERATOR.to_owned() });
        host.operator = OPERATOR.to_owned();
        let (before, after, listener) = (injector.clone(), injector.clone(), listener.clone());
        let failing = journal.failing_when(move || before.before_commit());
        let run = Run::new(scenario.pipeline.clone(), scenario.inputs.clone(), host, failing)
            .on_event(move |event| {
                after.after_commit(event);
                listener.event(None, event);
            });
        tokio::select! {
            biased;
            () = injector.crashed() => {}
            result = run.execute() => if !injector.has_crashed() {
                break result.map_err(|error| StepError::failed(error.to_string()))?;
            },
        }
        if injector.restart() {
            journal = new_journal()?;
            twins.lose_journals()?;
        }
    };
    let mut result = FleetOutcome {
        outcome,
        problems: Vec::new(),
        not_judged: Vec::new(),
        faults: injector.outcomes(),
        ended: clock.now(),
        moments: injector.take_moments(),
        machines: Vec::new(),
        final_states: BTreeMap::new(),
    };
    twins.tell(&mut result);
    Ok(result)
}

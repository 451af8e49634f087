//! One cluster's twin, and the commands that its fleet gives on it.

use std::sync::mpsc::{Receiver, channel};

use jiff::Timestamp;
use replank_engine::{Check, Context, Event, Status, StepError, Stopper};
use replank_fleet::{Checked, Ending, run_once};

use super::FleetMember;
use crate::faults::FaultInjector;
use crate::run::{Relay, Resumption, Suspension};
use crate::{Rehearsal, RehearsalOutcome};

/// It is built when the fleet first comes to its cluster.
pub(super) struct Built {
    pub rehearsal: Rehearsal,
    relay: Relay,
    /// What its runs have said since this was last emptied.
    pub events: Receiver<Event>,
    resumptions: Vec<Resumption>,
    /// If its last command got further, and was then suspended.
    suspension: Option<Suspension>,
}

/// What one command on a twin needs.
pub(super) struct Visit {
    pub rehearsal: Rehearsal,
    injector: FaultInjector,
    relay: Relay,
}

impl Built {
    pub fn at(member: &FleetMember, now: Timestamp) -> Result<Self, StepError> {
        let (mut cluster, (tell, events)) = (member.cluster.clone(), channel());
        cluster.sample.description.start = now;
        let relay = Relay::new(move |event| drop(tell.send(event.clone())));
        let rehearsal = Rehearsal::new(cluster)?;
        Ok(Self { rehearsal, relay, events, resumptions: Vec::new(), suspension: None })
    }

    pub fn visit(&self, injector: Option<&FaultInjector>) -> Visit {
        let Rehearsal { clock, .. } = self.rehearsal;
        let injector = injector.cloned().unwrap_or_else(|| FaultInjector::of_runs(clock, &[]));
        Visit { rehearsal: self.rehearsal.clone(), injector, relay: self.relay.clone() }
    }

    /// Nobody hears of a try that gets no further than the last.
    pub fn before_run(&self) {
        self.suspension.iter().for_each(|_| self.relay.hold_until_progress());
    }

    /// Completes `result` of a command that was given at `began`, and says when to give it again.
    pub fn after_run(
        &mut self,
        member: &FleetMember,
        result: &mut RehearsalOutcome,
        began: Timestamp,
    ) -> Ending {
        let waits = result.status() == Status::Suspended;
        if !self.relay.is_holding() || !waits {
            self.relay.release();
            self.resumptions.extend(self.suspension.take().map(|it| it.resumed_at(began)));
            self.suspension = waits.then(|| Suspension::of(&self.rehearsal, result, None));
        }
        (result.resumptions, result.approvals) = (self.resumptions.clone(), self.relay.approvals());
        let mut ending = Ending::from(&result.outcome);
        if let Some(suspension) = &self.suspension {
            let limit = member.scenario.resume_within.unwrap_or(suspension.usual_limit());
            ending.resume_at = suspension.next_try(&result.outcome, result.ended, limit);
            result.retried_for = Some(limit).filter(|_| ending.resume_at.is_none());
        }
        if result.stopped_at_a_stub() {
            (ending.status, ending.message) = (Status::Failed, result.problem());
        }
        ending
    }
}

impl Visit {
    pub async fn check(&self, member: &FleetMember) -> Checked {
        let run =
            self.rehearsal.prepare_with(&member.scenario, &self.injector, &Stopper::default());
        Checked::of(run).await
    }

    pub async fn ask_gate(&self, member: &FleetMember) -> Result<Check<()>, StepError> {
        let Some((gate, inputs)) = &member.gate else { return Ok(Check::Done(())) };
        let host = self.rehearsal.host(&member.scenario, &self.injector, &Stopper::default());
        let answer = gate.ask(inputs.clone(), host).await;
        match self.rehearsal.stub_calls.missing() {
            Some(entries) => {
                Err(StepError::failed("it makes a call that has no stub").help(format!(
                    "add this, with the answer to rehearse, to a file for --stubs:\n\n{entries}"
                )))
            }
            None => answer,
        }
    }

    /// `fleet` is the step that runs it and the cluster's name, where a crash can come between the two runs' commits.
    pub async fn run(
        &self,
        member: &FleetMember,
        fleet: Option<(Context, String)>,
    ) -> Result<RehearsalOutcome, StepError> {
        let Self { rehearsal, injector, relay } = self;
        let (relay, observer) = (relay.clone(), injector.clone());
        let run = rehearsal.prepare_with(&member.scenario, injector, &Stopper::default());
        let run = run.on_event(move |event| {
            observer.after_commit(event);
            relay.pass(event);
        });
        let outcome = match fleet {
            Some((context, name)) => run_once(&context, &name, &rehearsal.journal, run).await,
            None => run.execute().await,
        };
        let outcome = outcome.map_err(|error| StepError::failed(error.to_string()))?;
        Ok(RehearsalOutcome::of(rehearsal, outcome, Vec::new(), Vec::new(), Vec::new()))
    }
}

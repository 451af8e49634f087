//! Gives the command as an operator would: again at once after a crash, and again later after a suspension.

use std::time::Duration;

use replank_engine::{Event, Outcome, Status, StepError, Stopper};

use super::relay::Relay;
use super::resumption::{Resumption, Suspension};
use super::{Rehearsal, RehearsalOutcome};
use crate::Scenario;
use crate::faults::FaultInjector;

struct Operator<'a> {
    /// After a crash that loses the journal, this is another machine.
    rehearsal: Rehearsal,
    scenario: &'a Scenario,
    injector: &'a FaultInjector,
    relay: Relay,
    /// Whether `--stop-after` came into force during the last command.
    ran_out_of_time: bool,
}

impl Rehearsal {
    pub(crate) async fn run_to_end(
        &self,
        scenario: &Scenario,
        injector: &FaultInjector,
        listener: impl FnMut(&Event) + Send + 'static,
    ) -> Result<RehearsalOutcome, StepError> {
        let (rehearsal, relay) = (self.clone(), Relay::new(listener));
        let mut operator =
            Operator { rehearsal, scenario, injector, relay, ran_out_of_time: false };
        let (start, mut resumptions, mut nights) = (self.clock.now(), Vec::new(), 1);
        let mut outcome = operator.give_command().await?;
        loop {
            let (faults, approvals) = (injector.outcomes(), operator.relay.approvals());
            let mut so_far = RehearsalOutcome::of(self, outcome, faults, approvals, resumptions);
            so_far.nights = so_far.nights.or(scenario.stop_after.as_ref().map(|_| nights));
            if !operator.waits_after(&so_far.outcome) {
                return Ok(so_far);
            }
            let suspension =
                Suspension::of(self, &so_far, operator.ran_out_of_time.then_some(start));
            nights += usize::from(operator.ran_out_of_time);
            let limit = scenario.resume_within.unwrap_or(suspension.usual_limit());
            let Some((resumption, next)) =
                operator.resume(&suspension, &so_far.outcome, limit).await?
            else {
                return Ok(RehearsalOutcome { retried_for: Some(limit), ..so_far });
            };
            (outcome, resumptions) = (next, so_far.resumptions);
            resumptions.push(resumption);
        }
    }
}

impl Operator<'_> {
    /// A stub that is missing or broken suspends the run too, and no wait mends that.
    fn waits_after(&self, outcome: &Outcome) -> bool {
        let calls = &self.rehearsal.stub_calls;
        outcome.status == Status::Suspended && calls.missing().or(calls.broken()).is_none()
    }

    /// Gives the command until the run gets further or ends otherwise. Nobody hears of the tries before that.
    async fn resume(
        &mut self,
        suspension: &Suspension,
        outcome: &Outcome,
        limit: Duration,
    ) -> Result<Option<(Resumption, Outcome)>, StepError> {
        let (clock, mut outcome) = (self.rehearsal.clock, outcome.clone());
        while let Some(time) = suspension.next_try(&outcome, clock.now(), limit) {
            clock.sleep(clock.now().duration_until(time).unsigned_abs()).await;
            self.relay.hold_until_progress();
            outcome = self.give_command().await?;
            if !self.relay.is_holding() || !self.waits_after(&outcome) {
                self.relay.release();
                return Ok(Some((suspension.resumed_at(time), outcome)));
            }
        }
        Ok(None)
    }

    async fn give_command(&mut self) -> Result<Outcome, StepError> {
        let (scenario, injector, clock) = (self.scenario, self.injector, self.rehearsal.clock);
        loop {
            let (stopper, relay, observer) =
                (Stopper::default(), self.relay.clone(), injector.clone());
            let run =
                self.rehearsal.prepare_with(scenario, injector, &stopper).on_event(move |event| {
                    observer.after_commit(event);
                    relay.pass(event);
                });
            self.ran_out_of_time = false;
            let stop_after = async {
                if let Some(time) = scenario.stop_after.as_ref().and_then(|it| it(clock.now())) {
                    // Even the shortest timer would let the first step start.
                    if !time.is_zero() {
                        clock.sleep(time).await;
                    }
                    self.ran_out_of_time = true;
                    stopper.suspend();
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                () = injector.crashed() => {}
                () = stop_after => {}
                result = run.execute() => if !injector.has_crashed() {
                    return result.map_err(|error| StepError::failed(error.to_string()));
                },
            }
            if injector.restart() {
                self.rehearsal = self.rehearsal.elsewhere("a colleague")?;
            }
        }
    }
}

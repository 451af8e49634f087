//! One rehearsal from start to end: with its faults, and the same command again after each crash.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::Method;
use replank_engine::{Event, EventKind, Outcome, Status, StepError, StepPath};
use replank_twin::{Api, Harm, Machine, Sample};

use super::{Judgement, Rehearsal, Replaced};
use crate::faults::{FaultInjector, FaultKind, FaultOutcome, Moment, When};
use crate::sweep::final_state::{FinalState, difference, final_state};
use crate::{Outage, PlannedFault, Scenario};

/// What came of a rehearsal.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RehearsalOutcome {
    /// How its last run ended.
    pub outcome: Outcome,
    /// The VMs that are gone.
    pub replaced: Vec<Replaced>,
    /// How long it would have taken.
    pub simulated: Duration,
    /// See [`Judgement::harm`].
    pub harm: Vec<Harm>,
    /// See [`Judgement::accepted`].
    pub accepted: Vec<Harm>,
    /// Every outage, the worst first.
    pub outages: Vec<Outage>,
    /// What came of each fault.
    pub faults: Vec<FaultOutcome>,
    /// How the cluster ended otherwise than without the faults, where they should have left no trace.
    pub difference: Option<String>,
    /// The approvals that were granted, which a real run would wait for.
    pub approvals: Vec<GrantedApproval>,
    /// How many calls the stubs answered.
    pub stubbed_calls: u32,
    /// The entries that the stubs file lacks, as YAML.
    pub missing_stubs: Option<String>,
    /// The requests to which the twin said that it does not model them.
    pub unmodelled_requests: BTreeSet<String>,
    /// What else of this cluster the twin leaves out.
    pub caveats: Vec<String>,
    /// How many commands went to machines over SSH.
    pub ssh_commands: usize,
    /// How many requests went to Azure.
    pub azure_requests: usize,
    /// How many of those got a 429.
    pub throttled_requests: usize,
}

/// A question that a real run would put to a person.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct GrantedApproval {
    /// The step.
    pub path: StepPath,
    /// What it asks.
    pub message: String,
}

impl RehearsalOutcome {
    /// The run's status, unless the rehearsal saw more than the run did.
    pub fn status(&self) -> Status {
        let is_marred = !self.harm.is_empty() || self.difference.is_some();
        match self.outcome.status {
            _ if self.missing_stubs.is_some() => Status::Failed,
            Status::Succeeded if is_marred => Status::Failed,
            status => status,
        }
    }

    /// A fault that never struck a run which succeeded. The success then proves nothing about it.
    pub fn idle_fault(&self) -> Option<&FaultOutcome> {
        let idle = self.faults.iter().find(|strike| strike.time.is_none());
        idle.filter(|_| self.status() == Status::Succeeded)
    }

    /// Why it did not end well, in one line.
    pub fn problem(&self) -> Option<String> {
        let failures = self.outcome.failures.iter().map(|it| format!("{}: {}", it.path, it.error));
        let problems = failures
            .chain(self.missing_stubs.iter().map(|_| "a call has no stub".to_owned()))
            .chain(self.harm.iter().map(ToString::to_string))
            .chain(self.difference.clone());
        let problems = Vec::from_iter(problems).join("; ");
        (self.status() != Status::Succeeded)
            .then(|| format!("the run {}: {problems}", self.outcome.status))
    }
}

/// An undisturbed rehearsal, which tells where faults can strike and how the cluster should end.
pub(crate) struct UndisturbedRun {
    pub result: RehearsalOutcome,
    pub moments: Vec<Moment>,
    machines: Vec<Machine>,
    final_state: Option<FinalState>,
}

impl UndisturbedRun {
    pub fn take(sample: &Sample, scenario: &Scenario) -> Result<Self, StepError> {
        simulate(async {
            let rehearsal = Rehearsal::new(sample.clone())?;
            let injector = FaultInjector::new(&rehearsal.twin, rehearsal.clock, &[]);
            injector.keep_moments();
            let result = rehearsal.rehearse(scenario, &injector, |_| {}).await?;
            let final_state =
                final_state(&rehearsal).await.ok().filter(|_| result.problem().is_none());
            let (moments, machines) = (injector.take_moments(), rehearsal.first_machines);
            Ok(Self { result, moments, machines, final_state })
        })
    }

    /// Makes the choices that the fault leaves to the seed.
    fn settle(&self, mut fault: PlannedFault, random: &mut fastrand::Rng) -> PlannedFault {
        if fault.when() == When::Random {
            // Most requests only poll, or renew the lock.
            let matters = |moment: &Moment| matches!(moment, Moment::Request { method, path } if method != Method::GET && !path.contains("/leases") && !path.ends_with("/token"));
            let moments = |only_changes: bool| {
                let all = self.moments.iter().enumerate();
                let fitting =
                    all.filter(|(_, it)| !only_changes || matters(it) && fault.aims_at(it));
                Vec::from_iter(fitting.map(|(index, _)| index))
            };
            let moment = random.choice(moments(true)).or_else(|| random.choice(moments(false)));
            fault.when = Some(When::Moment(moment.unwrap_or_default()));
        }
        if needs_a_victim(&fault) {
            let fits = |it: &&Machine| {
                !it.foreign
                    && it.api_server_version.is_some() == (fault.kind == FaultKind::EtcdDown)
            };
            let victims = Vec::from_iter(self.machines.iter().filter(fits));
            fault.vm = Some(random.choice(victims).map_or("none".to_owned(), |it| it.name.clone()));
        }
        fault
    }
}

fn needs_a_victim(fault: &PlannedFault) -> bool {
    matches!(fault.kind, FaultKind::EtcdDown | FaultKind::PowerOff) && fault.vm.is_none()
}

/// Rehearses `scenario` on a new twin, under a clock of its own. Call it outside any runtime.
///
/// After a crash the same command runs again. What a fault leaves open, the sample's seed decides.
pub fn rehearse(
    sample: &Sample,
    scenario: &Scenario,
    faults: &[PlannedFault],
    listener: impl FnMut(&Event) + Send + 'static,
) -> Result<RehearsalOutcome, StepError> {
    let is_open = |fault: &PlannedFault| fault.when() == When::Random || needs_a_victim(fault);
    if !faults.iter().any(is_open) && !leave_no_trace(faults) {
        return rehearse_against(sample, scenario, faults, None, listener);
    }
    let undisturbed = UndisturbedRun::take(sample, scenario)?;
    let mut random = fastrand::Rng::with_seed(sample.description.seed);
    let faults =
        Vec::from_iter(faults.iter().map(|it| undisturbed.settle(it.clone(), &mut random)));
    rehearse_against(sample, scenario, &faults, Some(&undisturbed), listener)
}

fn leave_no_trace(faults: &[PlannedFault]) -> bool {
    !faults.is_empty() && faults.iter().all(PlannedFault::must_leave_no_trace)
}

pub(crate) fn rehearse_against(
    sample: &Sample,
    scenario: &Scenario,
    faults: &[PlannedFault],
    undisturbed: Option<&UndisturbedRun>,
    listener: impl FnMut(&Event) + Send + 'static,
) -> Result<RehearsalOutcome, StepError> {
    simulate(async {
        let rehearsal = Rehearsal::new(sample.clone())?;
        let injector = FaultInjector::new(&rehearsal.twin, rehearsal.clock, faults);
        let mut result = rehearsal.rehearse(scenario, &injector, listener).await?;
        if let Some(expected) = undisturbed.and_then(|undisturbed| undisturbed.final_state.as_ref())
            && leave_no_trace(faults)
            && result.problem().is_none()
        {
            let found = final_state(&rehearsal).await;
            result.difference = found.map_or_else(Some, |found| difference(expected, &found));
        }
        Ok(result)
    })
}

/// The runtime has no I/O driver, so it could not open a socket if it tried.
pub(crate) fn simulate<T>(
    work: impl Future<Output = Result<T, StepError>>,
) -> Result<T, StepError> {
    // Nothing else runs here, and tokio's budget would have hundreds of steps that wake at once polled many times over.
    let work = tokio::task::coop::unconstrained(work);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.map_err(|error| StepError::failed(format!("cannot start: {error}")))?.block_on(work)
}

impl Rehearsal {
    pub(crate) async fn rehearse(
        &self,
        scenario: &Scenario,
        injector: &FaultInjector,
        listener: impl FnMut(&Event) + Send + 'static,
    ) -> Result<RehearsalOutcome, StepError> {
        let audience = Arc::new(Mutex::new((listener, Vec::new())));
        let mut machine = self.clone();
        let outcome = loop {
            let (audience, wire) = (audience.clone(), injector.clone());
            let run = machine.prepare_with(scenario, injector).on_event(move |event| {
                let (listener, approvals) =
                    &mut *audience.lock().unwrap_or_else(PoisonError::into_inner);
                if let EventKind::ApprovalRequested { message } = &event.kind {
                    approvals.push(GrantedApproval {
                        path: event.path.clone(),
                        message: message.clone(),
                    });
                }
                wire.after_commit(event);
                listener(event);
            });
            tokio::select! {
                biased;
                () = injector.crashed() => {}
                result = run.execute() => if !injector.has_crashed() {
                    break result.map_err(|error| StepError::failed(error.to_string()))?;
                },
            }
            if injector.restart() {
                machine = machine.elsewhere("a colleague")?;
            }
        };
        let requests = self.twin.requests();
        let to_azure = || requests.iter().filter(|request| request.api == Api::Arm);
        let unmodelled = requests.iter().filter(|request| request.status == Some(501));
        let mut approvals = audience.lock().unwrap_or_else(PoisonError::into_inner).1.clone();
        approvals.dedup();
        let Judgement { harm, accepted, outages } = self.judge();
        Ok(RehearsalOutcome {
            outcome,
            replaced: self.replaced(),
            simulated: Duration::from_secs(self.twin.elapsed().as_secs()),
            harm,
            accepted,
            outages,
            faults: injector.outcomes(),
            difference: None,
            approvals,
            stubbed_calls: self.stub_calls.answered(),
            missing_stubs: self.stub_calls.missing(),
            unmodelled_requests: unmodelled
                .map(|it| format!("{} {}", it.method, it.path))
                .collect(),
            caveats: self.twin.taken_on_trust(),
            ssh_commands: self.twin.commands().len(),
            azure_requests: to_azure().count(),
            throttled_requests: to_azure().filter(|request| request.status == Some(429)).count(),
        })
    }
}

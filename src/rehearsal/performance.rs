//! One rehearsal from start to end: with its faults, and the same command again after each crash.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::Method;
use replank_engine::{Event, EventKind, Outcome, Status, StepError, StepPath};
use replank_twin::{Api, Harm, Machine, Sample};

use super::ending::{Ending, difference, ending};
use super::fault::{Kind, When};
use super::tripwire::{Moment, Strike, Tripwire};
use super::{Judgement, Outage, PlannedFault, Play, Rehearsal, Replaced};

/// What came of a rehearsal.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Performance {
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
    pub faults: Vec<Strike>,
    /// How the cluster ended otherwise than without the faults, where they should have left no trace.
    pub difference: Option<String>,
    /// The approvals that were granted, which a real run would wait for.
    pub approvals: Vec<Approval>,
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
pub struct Approval {
    /// The step.
    pub path: StepPath,
    /// What it asks.
    pub message: String,
}

impl Performance {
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
    pub fn idle_fault(&self) -> Option<&Strike> {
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
pub(super) struct Survey {
    pub performance: Performance,
    pub moments: Vec<Moment>,
    machines: Vec<Machine>,
    ending: Option<Ending>,
}

impl Survey {
    pub fn take(sample: &Sample, play: &Play) -> Result<Self, StepError> {
        simulate(async {
            let rehearsal = Rehearsal::new(sample.clone())?;
            let tripwire = Tripwire::new(&rehearsal.twin, rehearsal.clock, &[]);
            tripwire.survey();
            let performance = rehearsal.perform(play, &tripwire, |_| {}).await?;
            let ending = ending(&rehearsal).await.ok().filter(|_| performance.problem().is_none());
            let (moments, machines) = (tripwire.take_moments(), rehearsal.first_machines);
            Ok(Self { performance, moments, machines, ending })
        })
    }

    /// Makes the choices that the fault leaves to the seed.
    fn settle(&self, mut fault: PlannedFault, dice: &mut fastrand::Rng) -> PlannedFault {
        if fault.when() == When::Random {
            // Most requests only poll, or renew the lock.
            let matters = |moment: &Moment| matches!(moment, Moment::Request { method, path } if method != Method::GET && !path.contains("/leases") && !path.ends_with("/token"));
            let moments = |only_changes: bool| {
                let all = self.moments.iter().enumerate();
                let fitting =
                    all.filter(|(_, it)| !only_changes || matters(it) && fault.aims_at(it));
                Vec::from_iter(fitting.map(|(index, _)| index))
            };
            let moment = dice.choice(moments(true)).or_else(|| dice.choice(moments(false)));
            fault.when = Some(When::Moment(moment.unwrap_or_default()));
        }
        if needs_a_victim(&fault) {
            let fits = |it: &&Machine| {
                !it.foreign && it.api_server_version.is_some() == (fault.kind == Kind::EtcdDown)
            };
            let victims = Vec::from_iter(self.machines.iter().filter(fits));
            fault.vm = Some(dice.choice(victims).map_or("none".to_owned(), |it| it.name.clone()));
        }
        fault
    }
}

fn needs_a_victim(fault: &PlannedFault) -> bool {
    matches!(fault.kind, Kind::EtcdDown | Kind::PowerOff) && fault.vm.is_none()
}

/// Rehearses `play` on a new twin, under a clock of its own. Call it outside any runtime.
///
/// After a crash the same command runs again. What a fault leaves open, the sample's seed decides.
pub fn perform(
    sample: &Sample,
    play: &Play,
    faults: &[PlannedFault],
    listener: impl FnMut(&Event) + Send + 'static,
) -> Result<Performance, StepError> {
    let is_open = |fault: &PlannedFault| fault.when() == When::Random || needs_a_victim(fault);
    if !faults.iter().any(is_open) && !leave_no_trace(faults) {
        return perform_against(sample, play, faults, None, listener);
    }
    let survey = Survey::take(sample, play)?;
    let mut dice = fastrand::Rng::with_seed(sample.description.seed);
    let faults = Vec::from_iter(faults.iter().map(|it| survey.settle(it.clone(), &mut dice)));
    perform_against(sample, play, &faults, Some(&survey), listener)
}

fn leave_no_trace(faults: &[PlannedFault]) -> bool {
    !faults.is_empty() && faults.iter().all(PlannedFault::must_leave_no_trace)
}

pub(super) fn perform_against(
    sample: &Sample,
    play: &Play,
    faults: &[PlannedFault],
    survey: Option<&Survey>,
    listener: impl FnMut(&Event) + Send + 'static,
) -> Result<Performance, StepError> {
    simulate(async {
        let rehearsal = Rehearsal::new(sample.clone())?;
        let tripwire = Tripwire::new(&rehearsal.twin, rehearsal.clock, faults);
        let mut performance = rehearsal.perform(play, &tripwire, listener).await?;
        if let Some(expected) = survey.and_then(|survey| survey.ending.as_ref())
            && leave_no_trace(faults)
            && performance.problem().is_none()
        {
            let found = ending(&rehearsal).await;
            performance.difference = found.map_or_else(Some, |found| difference(expected, &found));
        }
        Ok(performance)
    })
}

/// The runtime has no I/O driver, so it could not open a socket if it tried.
pub(super) fn simulate<T>(
    work: impl Future<Output = Result<T, StepError>>,
) -> Result<T, StepError> {
    // Nothing else runs here, and tokio's budget would have hundreds of steps that wake at once polled many times over.
    let work = tokio::task::coop::unconstrained(work);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.map_err(|error| StepError::failed(format!("cannot start: {error}")))?.block_on(work)
}

impl Rehearsal {
    pub(super) async fn perform(
        &self,
        play: &Play,
        tripwire: &Tripwire,
        listener: impl FnMut(&Event) + Send + 'static,
    ) -> Result<Performance, StepError> {
        let audience = Arc::new(Mutex::new((listener, Vec::new())));
        let mut machine = self.clone();
        let outcome = loop {
            let (audience, wire) = (audience.clone(), tripwire.clone());
            let run = machine.prepare_with(play, tripwire).on_event(move |event| {
                let (listener, approvals) =
                    &mut *audience.lock().unwrap_or_else(PoisonError::into_inner);
                if let EventKind::ApprovalRequested { message } = &event.kind {
                    approvals.push(Approval { path: event.path.clone(), message: message.clone() });
                }
                wire.after_commit(event);
                listener(event);
            });
            tokio::select! {
                biased;
                () = tripwire.crashed() => {}
                result = run.execute() => if !tripwire.has_crashed() {
                    break result.map_err(|error| StepError::failed(error.to_string()))?;
                },
            }
            if tripwire.revive() {
                machine = machine.elsewhere("a colleague")?;
            }
        };
        let requests = self.twin.requests();
        let to_azure = || requests.iter().filter(|request| request.api == Api::Arm);
        let unmodelled = requests.iter().filter(|request| request.status == Some(501));
        let mut approvals = audience.lock().unwrap_or_else(PoisonError::into_inner).1.clone();
        approvals.dedup();
        let Judgement { harm, accepted, outages } = self.judge();
        Ok(Performance {
            outcome,
            replaced: self.replaced(),
            simulated: Duration::from_secs(self.twin.elapsed().as_secs()),
            harm,
            accepted,
            outages,
            faults: tripwire.strikes(),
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

//! A rehearsal with faults, and the undisturbed one that it is held against.

use http::Method;
use replank_engine::{Event, StepError};
use replank_twin::Machine;

use super::final_state::{FinalState, difference, final_state};
use super::{Rehearsal, RehearsalOutcome};
use crate::faults::{FaultEffect, FaultInjector, FaultKind, Moment, When};
use crate::{PlannedFault, Scenario, SimulatedCluster};

/// An undisturbed rehearsal, which tells where faults can strike and how the cluster should end.
pub(crate) struct UndisturbedRun {
    pub result: RehearsalOutcome,
    pub moments: Vec<Moment>,
    pub machines: Vec<Machine>,
    final_state: Option<FinalState>,
    /// The faults of the cluster itself, which every run that is held against this one has too.
    lasting: Vec<PlannedFault>,
}

impl UndisturbedRun {
    pub fn take(
        cluster: &SimulatedCluster,
        scenario: &Scenario,
        lasting: &[PlannedFault],
    ) -> Result<Self, StepError> {
        let lasting = with_own_names(cluster, lasting);
        simulate(async {
            let rehearsal = Rehearsal::new(cluster)?;
            let injector = FaultInjector::new(&rehearsal.twin, rehearsal.clock, &lasting);
            injector.keep_moments();
            let result = rehearsal.run_to_end(scenario, &injector, |_| {}).await?;
            let final_state =
                final_state(&rehearsal).await.ok().filter(|_| result.problem().is_none());
            let (moments, machines) = (injector.take_moments(), rehearsal.first_machines);
            Ok(Self { result, moments, machines, final_state, lasting })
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
        if needs_a_machine(&fault) {
            let fits = |it: &&Machine| {
                !it.foreign
                    && it.api_server_version.is_some() == (fault.kind == FaultKind::EtcdDown)
            };
            let fitting = Vec::from_iter(self.machines.iter().filter(fits));
            fault.vm = Some(random.choice(fitting).map_or("none".to_owned(), |it| it.name.clone()));
        }
        fault
    }
}

impl PlannedFault {
    /// Whether it leaves its time or its machine to the seed.
    fn is_open(&self) -> bool {
        self.when() == When::Random || needs_a_machine(self)
    }

    /// Whether every case of a sweep can have it: it is the cluster's own, and leaves nothing to the seed.
    pub fn suits_a_sweep(&self) -> bool {
        !self.is_open() && matches!(self.effect(), FaultEffect::OnTwin(_))
    }
}

fn with_own_names(cluster: &SimulatedCluster, faults: &[PlannedFault]) -> Vec<PlannedFault> {
    Vec::from_iter(faults.iter().cloned().map(|mut fault| {
        fault.vm = fault.vm.map(|name| cluster.renamed.get(&name).cloned().unwrap_or(name));
        fault
    }))
}

fn needs_a_machine(fault: &PlannedFault) -> bool {
    matches!(fault.kind, FaultKind::EtcdDown | FaultKind::PowerOff) && fault.vm.is_none()
}

/// Rehearses `scenario` on a new twin, under a clock of its own. Call it outside any runtime.
///
/// After a crash the same command runs again. What a fault leaves open, the sample's seed decides.
pub fn rehearse(
    cluster: impl Into<SimulatedCluster>,
    scenario: &Scenario,
    faults: &[PlannedFault],
    listener: impl FnMut(&Event) + Send + 'static,
) -> Result<RehearsalOutcome, StepError> {
    let cluster = &cluster.into();
    let faults = &with_own_names(cluster, faults);
    if !faults.iter().any(PlannedFault::is_open) && !leave_no_trace(faults) {
        return rehearse_against(cluster, scenario, faults, None, listener);
    }
    let undisturbed = UndisturbedRun::take(cluster, scenario, &[])?;
    let mut random = fastrand::Rng::with_seed(cluster.sample.description.seed);
    let faults =
        Vec::from_iter(faults.iter().map(|it| undisturbed.settle(it.clone(), &mut random)));
    rehearse_against(cluster, scenario, &faults, Some(&undisturbed), listener)
}

fn leave_no_trace(faults: &[PlannedFault]) -> bool {
    !faults.is_empty() && faults.iter().all(PlannedFault::must_leave_no_trace)
}

pub(crate) fn rehearse_against(
    cluster: &SimulatedCluster,
    scenario: &Scenario,
    faults: &[PlannedFault],
    undisturbed: Option<&UndisturbedRun>,
    listener: impl FnMut(&Event) + Send + 'static,
) -> Result<RehearsalOutcome, StepError> {
    simulate(async {
        let rehearsal = Rehearsal::new(cluster)?;
        let all = [undisturbed.map_or(&[][..], |it| &it.lasting), faults].concat();
        let injector = FaultInjector::new(&rehearsal.twin, rehearsal.clock, &all);
        let mut result = rehearsal.run_to_end(scenario, &injector, listener).await?;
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
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // A rehearsal may run others on threads of their own, which need as much stack as the main one has.
    let runtime = runtime.enable_time().start_paused(true).thread_stack_size(8 << 20).build();
    runtime.map_err(|error| StepError::failed(format!("cannot start: {error}")))?.block_on(work)
}

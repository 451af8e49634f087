//! What came of a rehearsal.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::{Outcome, Status, StepPath};
use replank_twin::{Api, Harm, Twin};

use super::{Judgement, Rehearsal, Replaced, Resumption};
use crate::host::Calls;
use crate::{FaultOutcome, Outage, Unjudged};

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
    /// What was done whose effect the twin cannot tell. If there is any, an empty `harm` does not mean that none would come.
    pub not_judged: Vec<Unjudged>,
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
    /// Each time that the run went on after a suspension.
    pub resumptions: Vec<Resumption>,
    /// In how many openings of its window it changed something, or else over how many nights `--stop-after` spread it.
    pub nights: Option<usize>,
    /// If it stayed suspended, for how long it was tried again. The rest tells of the time before that.
    pub retried_for: Option<Duration>,
    /// How many calls the stubs answered.
    pub stubbed_calls: u32,
    /// The entries that the stubs file lacks, as YAML.
    pub missing_stubs: Option<String>,
    /// Why a stub could not make its change to the cluster.
    pub broken_stub: Option<String>,
    /// The requests to which the twin said that it does not model them.
    pub unmodelled_requests: BTreeSet<String>,
    /// What else of this cluster the twin leaves out.
    pub caveats: Vec<String>,
    /// How many commands went to machines over SSH.
    pub ssh_commands: usize,
    /// Whether the cluster is on Azure, and not on plain machines.
    pub is_on_azure: bool,
    /// How many requests went to Azure.
    pub azure_requests: usize,
    /// How many of those got a 429.
    pub throttled_requests: usize,
    pub(crate) twin: Twin,
    pub(crate) calls: Calls,
    /// When it ended.
    pub ended: Timestamp,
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
    /// As things stand now that a command has ended with `outcome`.
    pub(crate) fn of(
        rehearsal: &Rehearsal,
        outcome: Outcome,
        faults: Vec<FaultOutcome>,
        approvals: Vec<GrantedApproval>,
        resumptions: Vec<Resumption>,
    ) -> Self {
        let (twin, calls) = (rehearsal.twin(), &rehearsal.stub_calls);
        let requests = twin.requests();
        let to_azure = || requests.iter().filter(|request| request.api == Api::Arm);
        let unmodelled = requests.iter().filter(|request| request.status == Some(501));
        let of_twin = twin.unjudged().into_iter().map(|what| Unjudged::new(what, None));
        let not_judged = calls.unjudged().into_iter().chain(of_twin);
        let Judgement { harm, accepted, outages } = rehearsal.judge();
        Self {
            outcome,
            replaced: rehearsal.replaced(),
            simulated: Duration::from_secs(twin.elapsed().as_secs()),
            harm,
            not_judged: not_judged
                .map(|it| Unjudged { what: calls.redact(&it.what), ..it })
                .collect(),
            accepted,
            outages,
            faults,
            difference: None,
            approvals,
            resumptions,
            nights: rehearsal.nights.count(),
            retried_for: None,
            stubbed_calls: calls.answered(),
            missing_stubs: calls.missing(),
            broken_stub: calls.broken(),
            unmodelled_requests: unmodelled
                .map(|it| format!("{} {}", it.method, it.path))
                .collect(),
            caveats: (twin.taken_on_trust().iter().chain(&rehearsal.cluster.caveats))
                .map(|it| calls.redact(it))
                .collect(),
            ssh_commands: twin.commands().len(),
            is_on_azure: rehearsal.cluster.sample.description.azure().is_some(),
            azure_requests: to_azure().count(),
            throttled_requests: to_azure().filter(|request| request.status == Some(429)).count(),
            twin: twin.clone(),
            calls: calls.clone(),
            ended: rehearsal.clock.now(),
        }
    }

    /// Whether it stopped at a call for which the stubs have no answer that works.
    pub fn stopped_at_a_stub(&self) -> bool {
        self.missing_stubs.is_some() || self.broken_stub.is_some()
    }

    /// `text` without the secrets that its runs knew.
    pub fn redact(&self, text: &str) -> String {
        self.calls.redact(text)
    }

    /// The run's status, unless the rehearsal saw more than the run did.
    pub fn status(&self) -> Status {
        let went_wrong = !self.harm.is_empty() || self.difference.is_some();
        match self.outcome.status {
            _ if self.stopped_at_a_stub() => Status::Failed,
            Status::Succeeded if went_wrong => Status::Failed,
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
            .chain(self.broken_stub.clone())
            .chain(self.harm.iter().map(ToString::to_string))
            .chain(self.difference.clone());
        let problems = Vec::from_iter(problems).join("; ");
        (self.status() != Status::Succeeded)
            .then(|| format!("the run {}: {problems}", self.outcome.status))
    }
}

//! A simulated cluster, the runs on it, and what came of them.

mod disturbed;
mod final_state;
mod judgement;
mod nights;
mod operator;
mod outcome;
mod relay;
mod resumption;

use std::sync::Arc;

pub use disturbed::rehearse;
pub(crate) use disturbed::{UndisturbedRun, rehearse_against, simulate};
pub(crate) use final_state::{FinalState, difference, final_state};
use jiff::Timestamp;
use judgement::AnnouncementLog;
pub use judgement::Judgement;
use nights::Nights;
pub use outcome::{GrantedApproval, RehearsalOutcome};
pub(crate) use relay::Relay;
use replank_engine::host::{Clock, Decision, Files, Host, Http, Processes};
use replank_engine::{Journal, Run, StepError, Stopper};
use replank_kubernetes::ssh::Ssh;
use replank_kubernetes::{Cluster, ClusterSettings};
use replank_twin::{Machine, Twin};
pub use resumption::Resumption;
pub(crate) use resumption::Suspension;

use crate::faults::FaultInjector;
use crate::helm::{SimulatedHelm, WithCharts};
use crate::host::{Calls, MemoryFiles, Stubbed, TwinAccess, TwinSsh, TwinTransport, WithBalancers};
use crate::{Scenario, SimulatedCluster};

pub(crate) const OPERATOR: &str = "the rehearsal";

/// An old VM that is gone, and a new one in its pool.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Replaced {
    /// The old VM.
    pub name: String,
    /// What its kubelet ran.
    pub from: Option<String>,
    /// The new VM of its name, or else the next in its pool.
    pub by: Option<String>,
    /// What that one's kubelet runs.
    pub to: Option<String>,
}

/// A simulated cluster, and one operator's machine. Clones share both.
#[derive(Clone)]
pub struct Rehearsal {
    twin: Twin,
    pub(crate) first_machines: Vec<Machine>,
    cluster: Arc<SimulatedCluster>,
    host_changes: Vec<Arc<dyn Fn(Host) -> Host + Send + Sync>>,
    cluster_settings: ClusterSettings,
    pub(crate) clock: Clock,
    pub(crate) files: Arc<MemoryFiles>,
    pub(crate) journal: Journal,
    operator: String,
    cluster_name: String,
    web: Option<Arc<dyn Http>>,
    programs: Option<Arc<dyn Processes>>,
    pub(crate) stub_calls: Calls,
    announcements: AnnouncementLog,
    nights: Nights,
    uses_ssh: bool,
}

impl Rehearsal {
    /// Builds the cluster, up and settled.
    pub fn new(cluster: impl Into<SimulatedCluster>) -> Result<Self, StepError> {
        let mut cluster = cluster.into();
        cluster.caveats.extend(crate::helm::caveat(&cluster.sample.description));
        let SimulatedCluster { kind, sample, .. } = &cluster;
        let mut cluster_settings = ClusterSettings::default();
        cluster_settings.kinds = vec![kind.clone()];
        let clock = Clock::simulated(sample.description.start);
        let twin = match &cluster.aftermath {
            Some(aftermath) => Ok(aftermath.twin.fork()),
            None => Twin::new(sample.description.clone()),
        };
        let twin = twin.map_err(|error| match error {
            replank_twin::Error::Release { .. } => StepError::refused(error.to_string())
                .help("check its chart, its version and its values; see \"Rehearsing with Helm\" in docs/rehearsing.md"),
            _ => StepError::refused(format!("the twin cannot simulate this cluster: {error}"))
                .help("docs/rehearsing.md says what it does not model"),
        })?;
        let files = Arc::new(MemoryFiles::default());
        files.add(
            cluster.aftermath.as_ref().map_or_else(|| kind.files(sample), |it| it.files.clone()),
        );
        files.add(cluster.named_files.clone());
        Ok(Self {
            first_machines: twin.machines(),
            twin,
            cluster_name: kind.cluster_name(sample),
            cluster: Arc::new(cluster),
            host_changes: Vec::new(),
            cluster_settings,
            clock,
            files,
            journal: new_journal()?,
            operator: OPERATOR.to_owned(),
            web: None,
            programs: None,
            stub_calls: Calls::default(),
            announcements: AnnouncementLog::default(),
            nights: Nights::default(),
            uses_ssh: false,
        })
    }

    /// The same cluster and files, as `operator` sees them from a machine with no journal.
    pub fn elsewhere(&self, operator: &str) -> Result<Self, StepError> {
        Ok(Self { journal: new_journal()?, operator: operator.to_owned(), ..self.clone() })
    }

    /// Goes on under the current runtime's clock, from `time`, which is the last that its twin has seen.
    pub(crate) fn move_to_this_runtime(&mut self, time: Timestamp) {
        self.clock = Clock::simulated(time);
        self.twin.elapsed();
    }

    /// Lets later runs find what `journal` holds, and record there.
    pub fn use_journal(&mut self, journal: Journal) {
        self.journal = journal;
    }

    /// Lets `server` answer the requests of `http/*` steps and of scripts, in place of the stubs.
    pub fn serve(&mut self, server: Arc<dyn Http>) {
        self.web = Some(server);
    }

    /// Lets `programs` answer for `core/exec`, in place of the stubs.
    pub fn run_programs(&mut self, programs: Arc<dyn Processes>) {
        self.programs = Some(programs);
    }

    /// As if an `--ssh-*` flag were given, so that steps may fall back on SSH.
    pub fn configure_ssh(&mut self) {
        self.uses_ssh = true;
    }

    /// The cluster.
    pub fn twin(&self) -> &Twin {
        &self.twin
    }

    /// The files that steps see.
    pub fn files(&self) -> &dyn Files {
        &*self.files
    }

    /// Changes the host of each later run, as by a client with other settings.
    pub fn change_host(&mut self, change: impl Fn(Host) -> Host + Send + Sync + 'static) {
        self.host_changes.push(Arc::new(change));
    }

    /// What later runs know of the way to the Kubernetes API.
    pub fn cluster_settings(&mut self) -> &mut ClusterSettings {
        &mut self.cluster_settings
    }

    /// What one command would be: it starts a run, or resumes the unfinished one.
    pub fn prepare(&self, scenario: &Scenario) -> Run {
        let injector = FaultInjector::new(&self.twin, self.clock, &[]);
        self.prepare_with(scenario, &injector, &Stopper::default())
    }

    pub(crate) fn prepare_with(
        &self,
        scenario: &Scenario,
        injector: &FaultInjector,
        stopper: &Stopper,
    ) -> Run {
        let (host, injector) = (self.host(scenario, injector, stopper), injector.clone());
        let journal = self.journal.failing_when(move || injector.before_commit());
        let announcements = self.announcements.clone();
        Run::new(scenario.pipeline.clone(), scenario.inputs.clone(), host, journal)
            .cluster(&self.cluster_name)
            .schedule(scenario.schedule.clone())
            .stopper(stopper.clone())
            .on_event(move |event| announcements.record(event))
            .on_event(self.nights.counter(scenario.schedule.as_ref()))
    }

    /// The world as one command sees it.
    pub(crate) fn host(
        &self,
        scenario: &Scenario,
        injector: &FaultInjector,
        stopper: &Stopper,
    ) -> Host {
        let kubernetes = TwinTransport::new(self.twin.kubernetes_with(None), injector);
        let open_kube = move || std::future::ready(Ok(kubernetes.kube_client()));
        let mut settings = self.cluster_settings.clone();
        settings.access = TwinAccess::of(&self.twin, injector).map(|it| Arc::new(it) as _);
        let mut host = Host::isolated(self.clock).with_client(Cluster::new(settings, open_kube));
        host.http = Arc::new(TwinTransport::new(self.twin.cloud(), injector));
        self.stub_calls.learn_from(&host.redactor);
        let stubbed = Arc::new(Stubbed {
            stubs: scenario.stubs.clone(),
            calls: self.stub_calls.clone(),
            twin: self.twin.clone(),
            clock: self.clock,
            redactor: host.redactor.clone(),
            stopper: stopper.clone(),
            injector: injector.clone(),
            helm: SimulatedHelm {
                real: self.cluster.helm.clone(),
                twin: self.twin.clone(),
                injector: injector.clone(),
                files: self.files.clone(),
            },
        });
        host.web = Arc::new(WithBalancers {
            twin: self.twin.clone(),
            // A probe's thousands of requests are no places for a sweep to strike.
            balancers: TwinTransport::new(
                self.twin.load_balancers(),
                &FaultInjector::new(&self.twin, self.clock, &[]),
            ),
            rest: self.web.clone().unwrap_or(stubbed.clone()),
        });
        host.processes = self.programs.clone().unwrap_or(stubbed.clone());
        host.files = Arc::new(WithCharts::new(self.files.clone(), self.cluster.helm.as_ref()));
        let mut ssh = Ssh::new(Arc::new(TwinSsh {
            twin: self.twin.clone(),
            injector: injector.clone(),
            files: host.files.clone(),
            stubs: stubbed,
            programs: self.programs.clone(),
        }));
        ssh.is_configured = self.uses_ssh;
        host = host.with_client(ssh);
        host.approver = Arc::new(Decision::Approved { by: self.operator.clone() });
        (host.operator, host.webhook) = (self.operator.clone(), scenario.webhook.clone());
        host = self.cluster.kind.connect(&self.cluster.sample, &self.twin, host);
        self.host_changes.iter().fold(host, |host, change| change(host))
    }

    /// The harm and the outages so far, by the twin's own record.
    pub fn judge(&self) -> Judgement {
        self.announcements.judge(&self.twin, self.clock.now())
    }

    /// Replaced, upgraded or rebooted one. What preflight and preparations do on hosts does not count.
    fn has_changed_a_machine(&self) -> bool {
        let state =
            |it: &Machine| (it.vm_id.clone(), it.version.clone(), it.api_server_version.clone());
        self.twin.machines().iter().map(state).ne(self.first_machines.iter().map(state))
            || self.twin.commands().iter().any(|command| command.name == "systemctl reboot")
    }

    /// The cluster's VMs that are gone since the start, by the twin's own record.
    pub fn replaced(&self) -> Vec<Replaced> {
        let now = self.twin.machines();
        let is_among = |machine: &Machine, others: &[Machine]| {
            others.iter().any(|other| other.vm_id == machine.vm_id)
        };
        let mut new: Vec<&Machine> =
            now.iter().filter(|machine| !is_among(machine, &self.first_machines)).collect();
        let gone = self.first_machines.iter().filter(|machine| !is_among(machine, &now));
        let replaced = gone.map(|old| {
            let namesake = new.iter().position(|new| new.name == old.name);
            let by = namesake
                .or_else(|| new.iter().position(|new| new.pool == old.pool))
                .map(|position| new.remove(position));
            let (by, to) = (by.map(|new| new.name.clone()), by.and_then(|new| new.version.clone()));
            Replaced { name: old.name.clone(), from: old.version.clone(), by, to }
        });
        replaced.collect()
    }
}

pub(crate) fn new_journal() -> Result<Journal, StepError> {
    Journal::in_memory().map_err(|error| StepError::failed(error.to_string()))
}

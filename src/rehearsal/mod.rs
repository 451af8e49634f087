//! Runs a pipeline on the twin. A rehearsal has its files and its journal in memory, reaches only
//! the twin, and can start no program.
//!
//! It needs a tokio runtime whose clock is paused.
//!
//! ```
//! use replank::rehearsal::{Play, Rehearsal};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let sample = replank::rehearsal::twin::samples::get("minimal").ok_or("no such sample")?;
//! let play = Play::load("upgrade", Default::default(), &sample, replank::App::new().registry())?;
//! let rehearsal = Rehearsal::new(sample)?;
//! rehearsal.prepare(&play).execute().await?;
//! assert_eq!((rehearsal.replaced().len(), rehearsal.judge().harm), (4, vec![]));
//! # Ok(())
//! # }
//! ```

mod balancers;
mod ending;
mod fault;
mod files;
mod hosts;
mod judgement;
mod link;
mod pattern;
mod performance;
mod step;
mod stubs;
mod sweep;
mod tripwire;
mod yaml;

use std::collections::BTreeMap;
use std::sync::Arc;

use balancers::WithBalancers;
pub use fault::PlannedFault;
use files::MemoryFiles;
use hosts::Hosts;
use judgement::Judge;
pub use judgement::Judgement;
use link::Link;
pub use performance::{Approval, Performance, perform};
use replank_engine::host::{Clock, Decision, Files, Host, Http, Processes};
use replank_engine::{
    Given, Inputs, Journal, Pipeline, Problems, Registry, Run, StepError, Stopper, Version,
};
use replank_steps::clients::Ssh;
use replank_steps::{ApiModel, Connection, Settings};
pub use replank_twin as twin;
use replank_twin::{GeneratorOutput, Machine, Sample, Twin};
pub(crate) use step::Rehearse;
pub use stubs::Stubs;
use stubs::{Calls, Stubbed};
pub use sweep::{Depth, Sweep, SweepFailure, SweepReport, sweep};
pub use tripwire::Strike;
use tripwire::Tripwire;
pub(crate) use yaml::parse_yaml;

pub use crate::outages::Outage;
use crate::workflows::Workflows;

/// The folder of the generator's output for the cluster as it is, in a rehearsal's files.
pub const BEFORE: &str = "before";
/// The folder of its output for the next version.
pub const AFTER: &str = "after";

/// A pipeline with its inputs.
#[derive(Clone)]
pub struct Play {
    pipeline: Pipeline,
    inputs: Inputs,
    stubs: Arc<Stubs>,
}

fn version_of(output: &GeneratorOutput) -> Option<Version> {
    Some(ApiModel::from_json(output.apimodel.clone()).ok()?.version().clone())
}

/// Gives the inputs called `version` and `template_dir` their values for this sample, unless they have one.
pub(crate) fn fill_in(given: &mut Given, pipeline: &Pipeline, sample: &Sample) {
    let input =
        |name: &str| pipeline.inputs().iter().find(|field| field.name == name && !given.has(name));
    let (version, template_dir) =
        (input("version").filter(|it| it.required), input("template_dir"));
    if let Some(next) = version.and(version_of(&sample.after)) {
        given.set("version", &next.to_string());
    }
    if let Some(field) = template_dir.filter(|field| field.default.is_none()) {
        let stays = match given.text("version") {
            Some(version) => version.parse().ok() == version_of(&sample.before),
            None => !field.required,
        };
        given.set("template_dir", if stays { BEFORE } else { AFTER });
    }
}

impl Play {
    /// From a pipeline that has been loaded already.
    pub fn new(pipeline: Pipeline, inputs: Inputs) -> Self {
        Self { pipeline, inputs, stubs: Arc::default() }
    }

    /// Loads a named pipeline or a file. Inputs called `version` and `template_dir` default to the sample's.
    pub fn load(
        name: &str,
        given: BTreeMap<String, String>,
        sample: &Sample,
        registry: &Registry,
    ) -> Result<Self, Problems> {
        let mut given = Given::from(given);
        let pipeline = Pipeline::load(name, &given, &Workflows, registry)?;
        fill_in(&mut given, &pipeline, sample);
        let inputs = pipeline.bind(given)?;
        Ok(Self::new(pipeline, inputs))
    }

    /// Adds a file of hooks.
    pub fn with_hooks(self, file: &str) -> Result<Self, Problems> {
        Ok(Self {
            pipeline: self.pipeline.with_hooks(file, &Given::default(), &Workflows)?,
            ..self
        })
    }

    /// Gives programs and web servers these answers.
    pub fn with_stubs(self, stubs: Stubs) -> Self {
        Self { stubs: Arc::new(stubs), ..self }
    }

    /// The pipeline's name.
    pub fn name(&self) -> &str {
        self.pipeline.name()
    }
}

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
    first_machines: Vec<Machine>,
    settings: Settings,
    clock: Clock,
    files: Arc<MemoryFiles>,
    journal: Journal,
    operator: String,
    cluster: String,
    web: Option<Arc<dyn Http>>,
    programs: Option<Arc<dyn Processes>>,
    stub_calls: Calls,
    judge: Judge,
    uses_ssh: bool,
}

impl Rehearsal {
    /// Builds the cluster, up and settled.
    pub fn new(Sample { description, before, after }: Sample) -> Result<Self, StepError> {
        let mut settings = Settings::default();
        let has_kubeadm = description.kubeadm.is_some();
        settings.api_model = (!has_kubeadm).then(|| format!("{BEFORE}/apimodel.json").into());
        settings.subscription = Some(description.subscription.clone());
        settings.resource_group = Some(description.resource_group.clone());
        settings.client_id = Some(description.client_id.clone());
        settings.client_secret = Some(description.client_secret.clone().into());
        let clock = Clock::simulated(description.start);
        let twin = Twin::new(description).map_err(|error| {
            StepError::refused(format!("the twin cannot simulate this cluster: {error}"))
                .help("docs/twin.md says what it does not model")
        })?;
        let files = Arc::new(MemoryFiles::of([(BEFORE, &before), (AFTER, &after)]));
        if let Some(version) = version_of(&after).filter(|_| has_kubeadm) {
            files.put_programs(AFTER, &version);
        }
        let operator = "the rehearsal".to_owned();
        let cluster = ApiModel::from_json(before.apimodel)
            .map(|model| model.dns_prefix().to_owned())
            .unwrap_or_default();
        Ok(Self {
            first_machines: twin.machines(),
            twin,
            settings,
            clock,
            files,
            journal: new_journal()?,
            operator,
            cluster,
            web: None,
            programs: None,
            stub_calls: Calls::default(),
            judge: Judge::default(),
            uses_ssh: false,
        })
    }

    /// The same cluster and files, as `operator` sees them from a machine with no journal.
    pub fn elsewhere(&self, operator: &str) -> Result<Self, StepError> {
        Ok(Self { journal: new_journal()?, operator: operator.to_owned(), ..self.clone() })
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

    /// The connection flags of later runs.
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// What one command would be: it starts a run, or resumes the unfinished one.
    pub fn prepare(&self, play: &Play) -> Run {
        self.prepare_with(play, &Tripwire::new(&self.twin, self.clock, &[]))
    }

    fn prepare_with(&self, play: &Play, tripwire: &Tripwire) -> Run {
        let kubernetes = Link::new(self.twin.kubernetes(), tripwire);
        let open_kube = move || std::future::ready(Ok(kubernetes.kube_client()));
        let mut host = Host::isolated(self.clock)
            .with_client(Connection::new(self.settings.clone(), open_kube));
        host.http = Arc::new(Link::new(self.twin.cloud(), tripwire));
        let stopper = Stopper::default();
        let stubbed = Arc::new(Stubbed {
            stubs: play.stubs.clone(),
            calls: self.stub_calls.clone(),
            clock: self.clock,
            redactor: host.redactor.clone(),
            stopper: stopper.clone(),
            tripwire: tripwire.clone(),
        });
        host.web = Arc::new(WithBalancers {
            twin: self.twin.clone(),
            // A probe's thousands of requests are no places for a sweep to strike.
            balancers: Link::new(
                self.twin.load_balancers(),
                &Tripwire::new(&self.twin, self.clock, &[]),
            ),
            rest: self.web.clone().unwrap_or(stubbed.clone()),
        });
        host.processes = self.programs.clone().unwrap_or(stubbed);
        host.files = self.files.clone();
        let (twin, files, stubs) = (self.twin.clone(), host.files.clone(), host.processes.clone());
        let mut ssh = Ssh::new(Arc::new(Hosts { twin, tripwire: tripwire.clone(), files, stubs }));
        ssh.is_configured = self.uses_ssh;
        host = host.with_client(ssh);
        host.approver = Arc::new(Decision::Approved { by: self.operator.clone() });
        host.operator = self.operator.clone();
        let tripwire = tripwire.clone();
        let journal = self.journal.failing_when(move || tripwire.before_commit());
        let judge = self.judge.clone();
        Run::new(play.pipeline.clone(), play.inputs.clone(), host, journal)
            .cluster(&self.cluster)
            .stopper(stopper)
            .on_event(move |event| judge.hear(event))
    }

    /// The harm and the outages so far, by the twin's own record.
    pub fn judge(&self) -> Judgement {
        self.judge.judge(&self.twin, self.clock.now())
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

fn new_journal() -> Result<Journal, StepError> {
    Journal::in_memory().map_err(|error| StepError::failed(error.to_string()))
}

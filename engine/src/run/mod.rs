//! Runs a pipeline, or resumes it.

mod block;
mod call;
mod checks;
mod cleanup;
mod cluster;
mod ending;
mod flow;
mod for_each;
mod frame;
mod identity;
mod item;
mod lookup;
mod node;
mod notifying;
mod pause;
mod preview;
mod recorder;
mod resume;
mod session;
mod steering;
mod turns;
mod window;

use std::sync::{Arc, Mutex};

pub(crate) use call::call;
use cleanup::Due;
pub(crate) use cluster::CLUSTER_UID;
pub use cluster::{ClusterId, UntiedRun};
pub use flow::Stopper;
pub(crate) use flow::{Flow, Stop};
use frame::Frame;
use lookup::Found;
pub(crate) use pause::time_paused;
pub use preview::{Foreseen, Prospect};
use recorder::{Listener, Recorder};
pub(crate) use session::{CLEANUP_TIMEOUT, Session};
pub use steering::TooLate;
pub use window::Schedule;

use crate::StepPath;
use crate::check::{Inputs, Pipeline};
use crate::event::{Event, EventKind, Level, Outcome, Status};
use crate::host::Host;
use crate::journal::{Journal, JournalError, UnfinishedRun};
use crate::value::{Map, Value};

/// Why a run could not start, or could not record what it did.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum RunError {
    /// The pipeline has an unfinished run on this cluster, which was started differently.
    #[error("`{pipeline}` has an unfinished run that was started differently:\n  {}", differences.join("\n  "))]
    #[diagnostic(help(
        "repeat the earlier command to resume it, or add --fresh to clean up after it and start over"
    ))]
    Changed {
        /// The workflow's name.
        pipeline: String,
        /// Each difference, in words.
        differences: Vec<String>,
    },
    /// Clusters that share an address and a CA have an unfinished run each, and the API does not say which is there now.
    #[error(
        "the cluster does not answer, so there is no telling which of the unfinished runs {runs:?} is its own"
    )]
    #[diagnostic(help("run the same command again once the Kubernetes API can be reached"))]
    UnknownCluster {
        /// Their numbers.
        runs: Vec<i64>,
    },
    /// The journal failed. Nothing was done that it does not record.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Journal(#[from] JournalError),
}

type Claims = Box<dyn Fn(&UntiedRun<'_>) -> bool + Send + Sync>;

/// One command's worth of running: it starts a run, or resumes the unfinished one.
///
/// ```
/// use std::collections::BTreeMap;
///
/// use replank_engine::host::{Clock, Host};
/// use replank_engine::{Journal, Pipeline, Registry, Run, SourceSet, Status};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let mut sources = SourceSet::default();
/// sources.files.insert("nap.yaml".into(), "steps: { nap: { uses: core/sleep, with: { duration: 1ms } } }".into());
/// let given = BTreeMap::new();
/// let pipeline = Pipeline::load("nap.yaml", &given, &sources, &Registry::core())?;
/// let inputs = pipeline.bind(&given)?;
/// let run = Run::new(pipeline, inputs, Host::isolated(Clock::system()), Journal::in_memory()?);
/// assert_eq!(run.execute().await?.status, Status::Succeeded);
/// # Ok(())
/// # }
/// ```
pub struct Run {
    pipeline: Pipeline,
    inputs: Inputs,
    host: Host,
    journal: Journal,
    cluster: ClusterId,
    claims: Option<Claims>,
    command: String,
    fresh: bool,
    schedule: Option<Schedule>,
    stopper: Stopper,
    listener: Listener,
}

impl Run {
    /// Nothing happens until [`Run::execute`].
    pub fn new(pipeline: Pipeline, inputs: Inputs, host: Host, journal: Journal) -> Self {
        let (stopper, listener) = (Stopper::default(), Arc::new(Mutex::new(|_: &Event| {})));
        Self {
            pipeline,
            inputs,
            host,
            journal,
            cluster: ClusterId::default(),
            claims: None,
            command: String::new(),
            fresh: false,
            schedule: None,
            stopper,
            listener,
        }
    }

    /// Names the cluster. A pipeline has at most one unfinished run for each. Hooks see what follows the last `/`.
    pub fn cluster(self, cluster: impl Into<ClusterId>) -> Self {
        Self { cluster: cluster.into(), ..self }
    }

    /// Decides whether an unfinished run with no CA on record is this cluster's. Otherwise its name decides.
    pub fn claiming(self, claims: impl Fn(&UntiedRun<'_>) -> bool + Send + Sync + 'static) -> Self {
        Self { claims: Some(Box::new(claims)), ..self }
    }

    /// Records the command line, which is how to resume. Known secrets are masked in it.
    pub fn command(self, command: impl Into<String>) -> Self {
        Self { command: command.into(), ..self }
    }

    /// Gives up an unfinished run, after running its pending cleanups, instead of resuming it.
    pub fn fresh(self, fresh: bool) -> Self {
        Self { fresh, ..self }
    }

    /// Keeps it to a maintenance window, outside of which it is suspended.
    pub fn schedule(self, schedule: Option<Schedule>) -> Self {
        Self { schedule, ..self }
    }

    /// Lets `stopper` stop the run.
    pub fn stopper(self, stopper: Stopper) -> Self {
        Self { stopper, ..self }
    }

    /// Calls `listener` with each event, once the journal has it, and after any listener that was added before.
    pub fn on_event(self, mut listener: impl FnMut(&Event) + Send + 'static) -> Self {
        let earlier = self.listener.clone();
        let both = move |event: &Event| {
            earlier.lock().unwrap_or_else(std::sync::PoisonError::into_inner)(event);
            listener(event);
        };
        Self { listener: Arc::new(Mutex::new(both)), ..self }
    }

    /// Runs to the end. Dropping the future is a crash: nothing is cleaned up, and the run can be resumed.
    pub async fn execute(self) -> Result<Outcome, RunError> {
        self.inputs.secrets.teach(&self.host.redactor);
        let found = self.look_up().await?;
        if let Some(old) = found.own.map(|run| self.journal.pinned(run)).transpose()? {
            let recorder = self.recorder(old.id)?;
            let differences = recorder
                .read(|state| identity::compare(&old, state, &self.pipeline, &self.inputs.values));
            // There is nothing to protect in a run that gave up before its first change.
            let left_no_trace = recorder.read(|state| {
                let gave_up = matches!(
                    state.status(),
                    Some(Status::Failed | Status::Refused | Status::Locked)
                );
                gave_up && !state.has_changed_something && state.pending_cleanups().next().is_none()
            });
            let starts_over = differences.is_of_another_release && differences.forbidden.is_empty();
            if self.fresh || left_no_trace || starts_over {
                if let Some(outcome) = self.abandon(&old, recorder).await? {
                    return Ok(outcome);
                }
            } else if differences.forbidden.is_empty() {
                if let Some(outcome) = self.resume(recorder, &found, differences.allowed).await? {
                    return Ok(outcome);
                }
            } else {
                return Err(RunError::Changed {
                    pipeline: self.pipeline.name().to_owned(),
                    differences: differences.forbidden,
                });
            }
        }
        let session = self.begin(&found)?;
        let work = session.conclude(async { Some(self.run(&session).await) });
        let outcome = session.recorder.drive(work).await?;
        Ok(outcome.unwrap_or_else(|| session.outcome(Err(Stop::Halted))))
    }

    /// Runs only the steps that read and that follow no change, passes over those that wait, and describes the rest.
    ///
    /// It resumes nothing, runs no cleanup, and leaves the journal as it is. The steps are empty unless it succeeded.
    pub async fn preview(mut self) -> Result<(Outcome, Vec<Foreseen>), RunError> {
        self.inputs.secrets.teach(&self.host.redactor);
        self.journal = Journal::in_memory()?;
        let (session, root) = (self.begin(&Found::default())?, StepPath::default());
        let work = async {
            let frame = self.root_frame(&session, &root);
            let steps =
                preview::foresee_block(&frame, &self.pipeline.workflow.body, &root, false).await;
            let outcome = session.outcome(steps.clone().map(|_| Value::Map(Map::new())));
            session.recorder.record(&root, EventKind::RunFinished(outcome.clone()));
            (outcome, steps.unwrap_or_default())
        };
        Ok(session.recorder.drive(work).await?)
    }

    fn begin(&self, found: &Found) -> Result<Arc<Session>, JournalError> {
        let Pipeline { entry, sources, .. } = &self.pipeline;
        let cluster = self.cluster.journal_key(found.uid.as_deref());
        let id = self.journal.begin(self.pipeline.name(), &cluster, entry, sources)?;
        Ok(self.start(self.recorder(id)?, found, None))
    }

    fn recorder(&self, run: i64) -> Result<Recorder, JournalError> {
        Recorder::open(run, self.journal.clone(), self.host.clock, self.listener.clone())
    }

    fn session(&self, recorder: Recorder, pipeline: Option<Pipeline>) -> Arc<Session> {
        Arc::new(Session::new(self, recorder, pipeline))
    }

    /// `changes` is `None` for a new run.
    fn start(
        &self,
        recorder: Recorder,
        found: &Found,
        changes: Option<Vec<String>>,
    ) -> Arc<Session> {
        let started = EventKind::RunStarted {
            run: recorder.run(),
            pipeline: self.pipeline.name().to_owned(),
            cluster: self.cluster.name.clone(),
            operator: self.host.operator.clone(),
            command: self.host.redactor.redact(&self.command),
            resumed: changes.is_some(),
            inputs: Value::Map(self.inputs.values.clone()),
            hooks: self.pipeline.hooks.as_ref().map(|hooks| hooks.identity()),
            changes: changes.unwrap_or_default(),
        };
        recorder.record(&StepPath::default(), started);
        self.tie(&recorder, found);
        for name in self.pipeline.hooks.iter().flat_map(|hooks| &hooks.uncalled) {
            let message = format!("`{}` never calls the hook `{name}`", self.pipeline.name());
            recorder
                .record(&StepPath::default(), EventKind::Log { level: Level::Warning, message });
        }
        self.session(recorder, Some(self.pipeline.clone()))
    }

    fn root_frame<'a>(&'a self, session: &'a Arc<Session>, root: &'a StepPath) -> Frame<'a> {
        let inputs = Value::Map(self.inputs.values.clone());
        Frame::of_workflow(session, root, &self.pipeline.workflow, inputs)
    }

    async fn run(&self, session: &Arc<Session>) -> Result<Value, Stop> {
        let root = StepPath::default();
        let frame = self.root_frame(session, &root);
        tokio::select! {
            biased;
            result = block::run_block(&frame, &self.pipeline.workflow.body, &root, &session.flow) => result,
            never = session.keep_to_window() => match never {},
        }
    }

    /// Returns no outcome if a later run has overtaken this one, which is then abandoned without its cleanups.
    async fn resume(
        &self,
        recorder: Recorder,
        found: &Found,
        changes: Vec<String>,
    ) -> Result<Option<Outcome>, JournalError> {
        let session = self.start(recorder, found, Some(changes));
        let work = async { Some(self.run(&session).await).filter(|_| !session.seen().overtaken) };
        session.recorder.drive(session.conclude(work)).await
    }

    /// Returns an outcome only if something is still pending, and so the old run stays.
    async fn abandon(
        &self,
        old: &UnfinishedRun,
        recorder: Recorder,
    ) -> Result<Option<Outcome>, JournalError> {
        let pinned = recorder.read(|state| {
            Pipeline::pinned(&old.entry, &state.inputs, &old.sources, &self.pipeline.registry)
        });
        let (session, root) = (self.session(recorder, pinned), StepPath::default());
        let work = async {
            let cleaned_up = cleanup::clean_up(&session, &root, Due::Everything).await;
            cleaned_up.err().filter(|_| !session.seen().overtaken).map(Err)
        };
        session.recorder.drive(session.conclude(work)).await
    }
}

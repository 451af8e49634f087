//! A fleet's real clusters, from this machine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use replank_engine::host::{Approver, Clock, Decision, Host, Processes};
use replank_engine::{
    Check, Context, Event, EventKind, Inputs, Journal, Problems, Run, RunState, StepError, Stopper,
    Window,
};
use replank_fleet::{Checked, Ending, Gate, Members, Runner, run_once};
use tokio::sync::watch;

use super::{FleetFile, Member, on_its_own_thread};
use crate::App;
use crate::cli::{Global, WindowArgs};
use crate::commands::{Arguments, Launch, runtime};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::{RealProcesses, UnwrittenFiles};
use crate::progress::{Overview, Screen, how_far};

/// For the threads to kill their programs, after a second signal.
const LAST_MOMENT: Duration = Duration::from_secs(2);

/// What the fleet's command gives each cluster's run.
#[derive(Clone)]
pub(crate) struct RunSettings {
    pub window: WindowArgs,
    pub approver: Arc<dyn Approver>,
    pub screen: Screen,
}

pub(crate) struct Local {
    pipeline: String,
    clusters: BTreeMap<String, Cluster>,
    settings: RunSettings,
    app: App,
    /// Each run's thread has a receiver, and drops its run once this says so.
    is_over: watch::Sender<bool>,
    /// The clusters that this process has begun, to which `--fresh` applies no more.
    begun: std::sync::Mutex<std::collections::BTreeSet<String>>,
}

struct Cluster {
    global: Arc<Global>,
    gate: Option<(Gate, Inputs, Host)>,
}

impl Local {
    /// Reads every profile and gate, and contacts nothing.
    pub fn new(
        fleet: &FleetFile,
        settings: RunSettings,
        global: &Global,
        app: &App,
    ) -> Result<Self, Fatal> {
        let (gates, mut owners) = (fleet.gates(app)?, BTreeMap::new());
        let mut cluster = |member: &Member| {
            let global = member.global(global, app)?;
            Arguments::of(&Default::default(), &global)?;
            global.profile.webhook()?;
            let connection = Connection::open(&global, app)?;
            let id = (connection.cluster.name.clone(), connection.cluster.ca.clone());
            if let Some(other) =
                owners.insert(id, member.name.clone()).filter(|_| connection.has_cluster())
            {
                let message = format!("it is the same cluster as `{other}`");
                return Err(Fatal::invalid(message, "check the `connection` of both profiles"));
            }
            let gate = fleet.gate_of(member, &gates, &global)?;
            let gate = gate.map(|(gate, inputs)| (gate, inputs, connection.host()));
            Ok((member.name.clone(), Cluster { global: Arc::new(global), gate }))
        };
        let clusters = fleet.clusters.iter().map(|it| cluster(it).map_err(|fatal| it.blame(fatal)));
        Ok(Self {
            clusters: clusters.collect::<Result<_, Fatal>>()?,
            pipeline: fleet.pipeline.clone(),
            app: app.sharing_pipelines(),
            is_over: watch::Sender::new(false),
            begun: Default::default(),
            settings,
        })
    }

    /// Ends any run that is still going, as a second signal ends a single one.
    pub fn end_runs(&self) {
        self.is_over.send_replace(true);
        let ended = async { Clock::system().timeout(LAST_MOMENT, self.is_over.closed()).await };
        runtime().map(|runtime| runtime.block_on(ended)).ok();
    }

    fn cluster(&self, name: &str) -> Result<&Cluster, StepError> {
        self.clusters
            .get(name)
            .ok_or_else(|| StepError::failed(format!("there is no cluster `{name}`")))
    }

    /// A dry run, as `replank plan` does it.
    pub fn check_now(pipeline: &str, global: &Global, app: &App) -> Result<Checked, Fatal> {
        let (arguments, mut connection) = Member::open(pipeline, global, app)?;
        let (pipeline, inputs) = arguments.prepare(pipeline, &mut connection, global, app)?;
        let mut host = connection.host();
        host.files = Arc::new(UnwrittenFiles::default());
        let run =
            Run::new(pipeline, inputs, host, Journal::in_memory()?).cluster(connection.cluster);
        let runtime = runtime()?;
        let checked = runtime.block_on(Checked::of(run));
        runtime.shutdown_background();
        Ok(checked)
    }
}

impl FleetFile {
    /// By stage.
    pub fn gates(&self, app: &App) -> Result<BTreeMap<String, Gate>, Problems> {
        let gated = self.stages.iter().filter_map(|it| Some((&it.name, it.gate.as_ref()?)));
        let load = |file: &String| Gate::load(file, &app.workflows(None), app.registry());
        gated.map(|(stage, file)| Ok((stage.clone(), load(file)?))).collect()
    }

    /// `global` is the cluster's own.
    pub fn gate_of(
        &self,
        member: &Member,
        gates: &BTreeMap<String, Gate>,
        global: &Global,
    ) -> Result<Option<(Gate, Inputs)>, Fatal> {
        let stage = self.stage_of(&member.name).map(|it| &it.name);
        let Some((stage, gate)) = stage.and_then(|it| gates.get_key_value(it)) else {
            return Ok(None);
        };
        Ok(Some((gate.clone(), gate.bind(stage, &member.name, Member::gate_args(global)?)?)))
    }
}

#[async_trait]
impl Members for Local {
    async fn check(&self, name: &str) -> Checked {
        let checked = async {
            let (global, pipeline, app) =
                (self.cluster(name)?.global.clone(), self.pipeline.clone(), self.app.clone());
            on_its_own_thread(move || Self::check_now(&pipeline, &global, &app)).await
        };
        checked.await.unwrap_or_else(|error| Checked::blocked(&error))
    }

    async fn ask_gate(&self, name: &str) -> Result<Check<()>, StepError> {
        match &self.cluster(name)?.gate {
            Some((gate, inputs, host)) => gate.ask(inputs.clone(), host.clone()).await,
            None => Err(StepError::failed(format!("`{name}` has no gate"))),
        }
    }

    fn window(&self, name: &str) -> Option<Window> {
        let profile = &self.clusters.get(name)?.global.profile;
        self.settings.window.schedule_of(&self.pipeline, profile).map(|it| it.window)
    }
}

#[async_trait]
impl Runner for Local {
    async fn run(
        &self,
        context: &Context,
        name: &str,
        stopper: Stopper,
    ) -> Result<Ending, StepError> {
        let (global, pipeline, app) =
            (self.cluster(name)?.global.clone(), self.pipeline.clone(), self.app.clone());
        let (RunSettings { window, approver, screen }, name) =
            (self.settings.clone(), name.to_owned());
        let is_first = self.begun.lock().is_ok_and(|mut begun| begun.insert(name.clone()));
        let (fresh, context, mut is_over) =
            (context.is_fresh() && is_first, context.clone(), self.is_over.subscribe());
        on_its_own_thread(move || {
            let (arguments, connection) = Member::open(&pipeline, &global, &app)?;
            let launch = Launch::new(&pipeline, arguments, connection, &global, &app)?;
            let approver = Arc::new(Named { cluster: name.clone(), approver });
            let run = (launch.run(approver, &window, &global, &app)?.fresh(fresh).stopper(stopper))
                .on_event(screen.listener_of(&name, &launch.pipeline.outline()))
                .on_event(tell_progress(context.clone()));
            let runtime = runtime()?;
            let outcome = runtime.block_on(async {
                let work = async {
                    let outcome = run_once(&context, &name, &launch.journal, run).await;
                    RealProcesses.stopped().await;
                    outcome
                };
                tokio::select! {
                    outcome = work => Ok(outcome?),
                    _ = is_over.wait_for(|it| *it) => Err(Fatal::new(Exit::Interrupted, "stopped at once", "run the same command again")),
                }
            });
            runtime.shutdown_background();
            Ok(Ending::from(&outcome?))
        })
        .await
    }
}

/// Has the fleet's step say how far the run is, each time that an item ends.
fn tell_progress(context: Context) -> impl FnMut(&Event) + Send {
    let mut run = RunState::default();
    move |event| {
        run.apply(event);
        if matches!(event.kind, EventKind::StepSucceeded { .. })
            && run.latest(&event.path).is_some_and(|it| it.effect.is_none())
            && run.item(&event.path).is_some()
            && let Some(far) = how_far(&Overview::progress(&run, event.time))
        {
            context.waiting(format!("its run ({far})"));
        }
    }
}

/// Says whose question it is.
struct Named {
    cluster: String,
    approver: Arc<dyn Approver>,
}

#[async_trait]
impl Approver for Named {
    async fn ask(&self, message: &str) -> Decision {
        self.approver.ask(&format!("{}: {message}", self.cluster)).await
    }
}

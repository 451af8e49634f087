//! Runs workflows on a cluster, as one operator's commands would.

use std::collections::BTreeMap;
use std::sync::Arc;

use replank_aks_engine::AksEngine;
use replank_engine::host::{Clock, Host};
use replank_engine::{
    Context, Effect, Event, EventKind, Journal, Level, Outcome, Pipeline, Registry, Run, SourceSet,
    Status, Step, StepError,
};
use replank_kubeadm::Kubeadm;
use replank_kubernetes::ClusterSettings;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::{Api, Cluster, until};

type Verdict = oneshot::Sender<Result<(), StepError>>;

/// Holds a run still, so that a case can look at the cluster and meddle with it.
struct Gate(mpsc::UnboundedSender<Verdict>);

impl Step for Gate {
    const NAME: &'static str = "test/gate";
    const EFFECT: Effect = Effect::Waits;
    type Inputs = ();
    type Outputs = ();

    async fn run(&self, _: &Context, (): ()) -> Result<(), StepError> {
        let (verdict, given) = oneshot::channel();
        self.0.send(verdict).ok();
        given.await.unwrap_or_else(|_| Err(StepError::failed("nobody watches this gate")))
    }
}

/// Someone at a machine with a journal of its own. Each run is a new process there.
pub struct Operator {
    api: Api,
    clock: Clock,
    name: &'static str,
    journal: Journal,
}

impl Operator {
    pub fn new(cluster: &impl Cluster, name: &'static str) -> Self {
        Self::with(cluster.api().clone(), cluster.clock(), name)
    }

    pub fn with(api: Api, clock: Clock, name: &'static str) -> Self {
        Self { api, clock, name, journal: Journal::in_memory().unwrap() }
    }

    /// Starts a run, which goes on beside the case.
    pub fn start(&self, workflow: &str) -> Running {
        let run = self.spawn(workflow, mpsc::unbounded_channel().0);
        Running { run, journal: self.journal.clone() }
    }

    pub async fn run(&self, workflow: &str) -> Outcome {
        self.spawn(workflow, mpsc::unbounded_channel().0).await.unwrap()
    }

    /// Runs as far as the workflow's `test/gate`.
    pub async fn run_to_gate(&self, workflow: &str) -> AtGate {
        let (gate, mut arrivals) = mpsc::unbounded_channel();
        let mut run = self.spawn(workflow, gate);
        tokio::select! {
            Some(verdict) = arrivals.recv() => AtGate { run, verdict },
            outcome = &mut run => panic!("the run ended before its gate: {outcome:#?}"),
        }
    }

    /// What the first run has observed under this name.
    pub fn readings(&self, wanted: &str) -> Vec<replank_engine::Value> {
        let reading = |event: Event| match event.kind {
            EventKind::Observed { name, value } if name == wanted => Some(value),
            _ => None,
        };
        self.journal.events(1).unwrap().into_iter().filter_map(reading).collect()
    }

    /// The warnings of the first run, a line each.
    pub fn warnings(&self) -> String {
        let warning = |event: Event| match event.kind {
            EventKind::Log { level: Level::Warning, message } => Some(message + "\n"),
            _ => None,
        };
        self.journal.events(1).unwrap().into_iter().filter_map(warning).collect()
    }

    fn spawn(&self, workflow: &str, gate: mpsc::UnboundedSender<Verdict>) -> JoinHandle<Outcome> {
        let registry = replank_kubernetes::register(Registry::core()).with(Gate(gate));
        let (mut sources, given) = (SourceSet::default(), BTreeMap::new());
        sources.files.insert("case.yaml".into(), workflow.into());
        let pipeline = Pipeline::load("case.yaml", &given, &sources, &registry).unwrap();
        let inputs = pipeline.bind(&given).unwrap();
        let (client, mut settings) = (self.api.0.clone(), ClusterSettings::default());
        settings.kinds = vec![Arc::new(Kubeadm), Arc::new(AksEngine)];
        let connection = replank_kubernetes::Cluster::new(settings, move || {
            std::future::ready(Ok(client.clone()))
        });
        let mut host = Host::isolated(self.clock).with_client(connection);
        host.operator = self.name.to_owned();
        let run = Run::new(pipeline, inputs, host, self.journal.clone());
        tokio::spawn(async { run.execute().await.unwrap() })
    }
}

/// A run that goes on beside the case.
pub struct Running {
    run: JoinHandle<Outcome>,
    journal: Journal,
}

impl Running {
    /// Returns once a step has said that it waits for something with this phrase in it.
    pub async fn waits_for(&mut self, phrase: &str) {
        let (journal, what) = (&self.journal, format!("a step waits for {phrase:?}"));
        let says = |event: &Event| matches!(&event.kind, EventKind::Waiting { what } if what.contains(phrase));
        let has_said = async || {
            let run = journal.runs().unwrap().into_iter().max();
            run.is_some_and(|run| journal.events(run).unwrap().iter().any(says))
        };
        tokio::select! {
            () = until(&what, has_said) => {}
            outcome = &mut self.run => panic!("the run ended before {what}: {outcome:#?}"),
        }
    }

    pub async fn ends(self) -> Outcome {
        self.run.await.unwrap()
    }

    /// Drops the run's future, so that nothing is cleaned up.
    pub async fn crash(self) {
        self.run.abort();
        assert!(self.run.await.unwrap_err().is_cancelled());
    }
}

/// A run that stands at its gate.
pub struct AtGate {
    run: JoinHandle<Outcome>,
    verdict: Verdict,
}

impl AtGate {
    pub async fn go_on(self) -> Outcome {
        self.verdict.send(Ok(())).ok();
        self.run.await.unwrap()
    }

    pub async fn fail(self) -> Outcome {
        self.verdict.send(Err(StepError::failed("the gate failed"))).ok();
        self.run.await.unwrap()
    }

    /// Waits for the run to end although the gate stays shut.
    pub async fn ends(self) -> Outcome {
        self.run.await.unwrap()
    }

    /// Drops the run's future, so that nothing is cleaned up.
    pub async fn crash(self) {
        self.run.abort();
        assert!(self.run.await.unwrap_err().is_cancelled());
    }
}

/// A workflow of one step, whose outputs are its own under `step`.
pub fn alone(uses: &str, with: &Value) -> String {
    format!(
        "
steps:
  step: {{ uses: {uses}, with: {with} }}
outputs:
  step: ${{{{ steps.step.outputs }}}}
"
    )
}

/// A workflow that runs a step twice in a block, and then stands at a gate inside that block.
pub fn twice_then_gate(uses: &str, with: &Value) -> String {
    format!(
        "
steps:
  block:
    steps:
      first: {{ uses: {uses}, with: {with} }}
      again: {{ uses: {uses}, with: {with}, needs: [first] }}
      gate: {{ uses: test/gate, needs: [again] }}
"
    )
}

/// Runs one step, with a new journal.
pub async fn once(cluster: &impl Cluster, uses: &str, with: Value) -> Outcome {
    Operator::new(cluster, "ada").run(&alone(uses, &with)).await
}

/// Runs one step in two separate runs. Both must succeed with the same outputs, which it gives.
pub async fn twice(cluster: &impl Cluster, uses: &str, with: Value) -> Value {
    let first = succeeded(&once(cluster, uses, with.clone()).await);
    assert_eq!(succeeded(&once(cluster, uses, with).await), first);
    first
}

/// Asserts that the run succeeded and owes nothing, and gives the outputs of its [`alone`] step.
#[track_caller]
pub fn succeeded(outcome: &Outcome) -> Value {
    assert!(outcome.status == Status::Succeeded && outcome.owed.is_empty(), "{outcome:#?}");
    outcome.outputs.to_plain_json()["step"].clone()
}

/// Asserts how the run ended, and that its first failure says each of `phrases`.
#[track_caller]
pub fn ended(outcome: &Outcome, status: Status, phrases: &[&str]) {
    assert_eq!(outcome.status, status, "{outcome:#?}");
    let error = &outcome.failures[0].error;
    let said = format!("{} ({})", error.message, error.help.as_deref().unwrap_or_default());
    for phrase in phrases {
        assert!(said.contains(phrase), "{phrase:?} is not in: {said}");
    }
}

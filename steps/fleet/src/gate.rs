//! A stage's gate, and `fleet/ask-gate`, which runs it with one cluster's connection and `hook_args`.

use replank_engine::host::Host;
use replank_engine::{
    Check, Context, Effect, ErrorKind, Given, Inputs, Journal, Map, Pipeline, Problems, Registry,
    Run, Sources, Step, StepError, Value,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// It is in the working folder, since the gate's path is given from there.
const WORKFLOW: &str = "(gate).yaml";

/// A checked gate.
#[derive(Clone)]
pub struct Gate(Pipeline);

impl Gate {
    /// Reads and checks the script.
    pub fn load(file: &str, sources: &dyn Sources, registry: &Registry) -> Result<Self, Problems> {
        let workflow = json!({
            "inputs": {"args": {"type": "map"}},
            "steps": {"ask": {"uses": AskGate::NAME, "pass": ["inputs"], "with": {"file": file}}},
            "outputs_from": ["steps.ask.outputs"],
        });
        let sources = WithWorkflow { text: workflow.to_string(), rest: sources };
        Pipeline::load(WORKFLOW, Given::default(), &sources, registry).map(Self)
    }

    /// `given` has the cluster's `hook_args`, and nothing else.
    pub fn bind(&self, stage: &str, cluster: &str, mut given: Given) -> Result<Inputs, Problems> {
        given.set("args", &json!({"stage": stage, "cluster": cluster}).to_string());
        self.0.bind(given)
    }

    /// Runs it once, in no journal. An answer that does not come means "not yet".
    pub async fn ask(&self, inputs: Inputs, host: Host) -> Result<Check<()>, StepError> {
        let broken = |error: &dyn std::fmt::Display| StepError::failed(error.to_string());
        let journal = Journal::in_memory().map_err(|it| broken(&it))?;
        let outcome = Run::new(self.0.clone(), inputs, host, journal).execute().await;
        let outcome = outcome.map_err(|it| broken(&it))?;
        match (outcome.failures.into_iter().next(), outcome.outputs.get("waits_for")) {
            (None, Some(Value::Null)) => Ok(Check::Done(())),
            (None, Some(reason)) => Ok(Check::Waiting(reason.to_string())),
            (None, None) => Err(StepError::failed(format!("it was {}", outcome.status))),
            (Some(it), _) if it.error.kind == ErrorKind::Transient => {
                Ok(Check::Waiting(format!("an answer ({})", it.error)))
            }
            (Some(it), _) => Err(it.error),
        }
    }
}

struct WithWorkflow<'a> {
    text: String,
    rest: &'a dyn Sources,
}

impl Sources for WithWorkflow<'_> {
    fn read(&self, file: &str) -> Result<String, String> {
        if file == WORKFLOW { Ok(self.text.clone()) } else { self.rest.read(file) }
    }

    fn pipelines(&self) -> std::collections::BTreeMap<String, String> {
        Default::default()
    }
}

/// Runs a stage's gate once. Its `args` are the run's `hook_args`, with its own laid over them.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AskInputs {
    /// The script.
    #[schemars(extend("format" = "script-file"))]
    file: String,
    /// The names of the `stage` and of the `cluster`.
    args: Map,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Outputs {
    /// What it waits for, unless it is open.
    waits_for: Option<String>,
}

pub(crate) struct AskGate;

impl Step for AskGate {
    const NAME: &'static str = "fleet/ask-gate";
    const EFFECT: Effect = Effect::Waits;
    const TIMEOUT: Option<replank_engine::TimeSpan> = Some(replank_engine::TimeSpan::minutes(30));
    type Inputs = AskInputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: AskInputs) -> Result<Outputs, StepError> {
        Ok(match context.ask_gate(inputs.file, inputs.args).await? {
            Check::Done(()) => Outputs { waits_for: None },
            Check::Waiting(what) => Outputs { waits_for: Some(what) },
        })
    }
}

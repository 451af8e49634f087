//! `core/script`.

use crate::script::{self, Ending, Entry, Role};
use crate::value::{Map, TimeSpan, Value};
use crate::{Context, Effect, Step, StepError};

/// Runs a rhai script. It is one unit: after a crash it runs again from the top.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The script itself.
    #[schemars(extend("format" = "script"))]
    source: Option<String>,
    /// A file that holds it, relative to the workflow.
    #[schemars(extend("format" = "script-file"))]
    file: Option<String>,
    /// What the script sees as `args`.
    #[serde(default)]
    args: Map,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Outputs {
    /// The script's last expression.
    value: Value,
}

pub(crate) struct Script;

impl Step for Script {
    const NAME: &'static str = "core/script";
    const EFFECT: Effect = Effect::Changes;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(60));
    const ONE_OF: &'static [&'static str] = &["source", "file"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let source = inputs
            .source
            .or(inputs.file)
            .ok_or_else(|| StepError::failed("give `source` or `file`"))?;
        let entry = Entry::Top { args: Value::Map(inputs.args) };
        let Ending::Value(value) = script::run(context, source, entry, Role::Script).await? else {
            return Err(StepError::failed("`wait` is for gates and hooks").help("use `wait_until`"));
        };
        Ok(Outputs { value })
    }
}

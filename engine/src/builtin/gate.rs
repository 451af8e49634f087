//! `core/gate`.

use crate::script::{self, Answer, Ending, Entry, Pace, Role, until_passed};
use crate::value::{Map, TimeSpan, Value};
use crate::{Check, Context, Effect, Step, StepError};

/// Runs a script again and again, until it gives `true`. The script cannot change the cluster.
///
/// `false`, `wait(reason)` and a passing fault such as a 503 mean "not yet". Any other result or error fails the step.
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
    /// The pause between two runs of the script. Without it, 10s. It is at least 100ms, and 0s counts as 1s.
    every: Option<TimeSpan>,
    /// How long it must give `true` on end.
    hold: Option<TimeSpan>,
}

pub(crate) struct Gate;

impl Step for Gate {
    const NAME: &'static str = "core/gate";
    const EFFECT: Effect = Effect::Waits;
    const TIMEOUT: Option<TimeSpan> = Some(TimeSpan::minutes(30));
    const ONE_OF: &'static [&'static str] = &["source", "file"];
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { source, file, args, every, hold } = inputs;
        let source = source.or(file).ok_or_else(|| StepError::failed("give `source` or `file`"))?;
        let ask = || ask(context, source.clone(), args.clone());
        let pace = Pace { every: every.map(|it| it.0), hold: hold.map(|it| it.0), timeout: None };
        until_passed(context, pace, ask).await
    }
}

async fn ask(context: &Context, source: String, args: Map) -> Result<Answer, StepError> {
    match script::run(context, source, Entry::Top { args: Value::Map(args) }, Role::Gate).await? {
        Ending::Value(Value::Bool(true)) => Ok(Answer::Passes),
        Ending::Value(Value::Bool(false)) => {
            Ok(Answer::NotYet { reason: "the gate to open".to_owned(), pace: Pace::default() })
        }
        Ending::Value(other) => Err(StepError::failed(format!(
            "a gate must give a bool, but this gave {}",
            other.kind()
        ))
        .help("end the script with its condition")),
        Ending::Wait { reason, pace } => Ok(Answer::NotYet { reason, pace }),
    }
}

impl Context {
    /// Runs a gate's script once. Its `args` are those that hooks see, and `more`.
    pub async fn ask_gate(&self, source: String, more: Map) -> Result<Check<()>, StepError> {
        let mut args = match self.session.for_hooks.get("args") {
            Some(Value::Map(args)) => args.clone(),
            _ => Map::new(),
        };
        args.extend(more);
        Ok(match ask(self, source, args).await? {
            Answer::Passes => Check::Done(()),
            Answer::NotYet { reason, .. } => Check::Waiting(reason),
        })
    }
}

//! The user's functions, which a pipeline calls at its `core/hook` steps.

use std::collections::BTreeMap;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::{Answer, Ending, Entry, Pace, Role, until_passed};
use crate::value::{Map, Value};
use crate::{Context, ErrorKind, StepError};

/// The one hook that no step calls: the run does, once it has failed and cleaned up.
pub(crate) const ON_FAILURE: &str = "on_failure";

/// How long a hook may go on saying `wait`, unless it says for how long.
const WAIT_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A file of hooks that has been checked.
#[derive(Debug)]
pub(crate) struct Hooks {
    pub file: String,
    pub source: String,
    /// Whether each hook takes its map.
    pub functions: BTreeMap<String, bool>,
    /// Hooks of other pipelines, which this one never calls.
    pub uncalled: Vec<String>,
}

impl Hooks {
    /// Tells this text from another, for the journal.
    pub fn identity(&self) -> String {
        let name = self.file.rsplit('/').next().unwrap_or_default();
        format!("{name} ({:.8x})", Sha256::digest(&self.source))
    }
}

/// Passes at once if there is no such function.
pub(crate) async fn call_hook(context: &Context, name: &str, given: Map) -> Result<(), StepError> {
    let Some(hooks) = context.session.hooks() else { return Ok(()) };
    let Some(takes_its_map) = hooks.functions.get(name) else { return Ok(()) };
    let mut always = context.session.for_hooks.clone();
    if let (Some(Value::Map(of_run)), Some(own)) = (always.get_mut("inputs"), &context.hook_inputs)
    {
        of_run.extend(Map::clone(own));
    }
    let map = Value::Map(always.into_iter().chain(given).collect());
    let ask = || async {
        let arguments = Vec::from_iter(takes_its_map.then(|| map.clone()));
        let entry = Entry::Function { name: name.to_owned(), arguments };
        match super::run(context, hooks.source.clone(), entry, Role::Gate).await? {
            Ending::Value(Value::Null | Value::Bool(true)) => Ok(Answer::Passes),
            Ending::Value(Value::Bool(false)) => Err(StepError::failed("it returned false")),
            Ending::Value(other) => Err(StepError::failed(format!("it returned {}", other.kind()))
                .help("a hook returns true, false or nothing; end it with `true`")),
            Ending::Wait { reason, pace } => Ok(Answer::NotYet { reason, pace }),
        }
    };
    let pace = Pace { timeout: Some(WAIT_LIMIT), ..Pace::default() };
    until_passed(context, pace, ask).await.map_err(|error| match error.kind {
        ErrorKind::Suspended | ErrorKind::Locked => error,
        _ => error.context(format!("the hook `{name}` of {}", hooks.file)),
    })
}

//! Whole rhai scripts. Each runs on a thread of its own, since a script cannot await.

mod functions;
mod hooks;
mod library;
mod passing;
mod thread;

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

pub(crate) use functions::FUNCTIONS;
pub use functions::ScriptFunction;
pub(crate) use hooks::{Hooks, ON_FAILURE, call_hook};
pub use library::{Library, StepCall};
pub(crate) use passing::{Answer, Pace, until_passed};
use sha2::{Digest, Sha256};
use thread::{Line, Request};
use tokio::sync::mpsc::unbounded_channel;

use crate::step::why_not_callable;
use crate::value::{Map, TimeSpan, Value};
use crate::{Context, Effect, StepError};

const STACK_BYTES: usize = 64 << 20;

/// What a script is for, which decides what it may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It may change things, and runs to its end.
    Script,
    /// A gate or a hook: it only looks, and may ask to be run again.
    Gate,
    /// A file that is checked by itself could be either.
    Unknown,
}

/// Where a script starts.
pub(crate) enum Entry {
    Top { args: Value },
    Function { name: String, arguments: Vec<Value> },
}

/// How a script ended, if not in an error.
#[derive(Debug, Clone)]
pub(crate) enum Ending {
    Value(Value),
    Wait { reason: String, pace: Pace },
}

/// By step, the inputs that it gets where a script gives none.
type Defaults = BTreeMap<String, Map>;

/// Dropping the future stops the script.
pub(crate) async fn run(
    context: &Context,
    source: String,
    entry: Entry,
    role: Role,
) -> Result<Ending, StepError> {
    run_with(context, source, entry, role, &Defaults::new()).await
}

async fn run_with(
    context: &Context,
    source: String,
    entry: Entry,
    role: Role,
    defaults: &Defaults,
) -> Result<Ending, StepError> {
    let (sender, mut requests) = unbounded_channel();
    let (bell, rung) = mpsc::channel();
    let (line, registry) = (Line::new(sender, bell), context.session.registry.clone());
    let is_hook = matches!(entry, Entry::Function { .. });
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || thread::evaluate(&source, entry, &registry, &line))
        .map_err(|error| StepError::failed(format!("could not start the script: {error}")))?;
    let (mut calls, mut last_outputs) = (BTreeMap::new(), None);
    loop {
        // In a rehearsal nothing else runs while a script computes. So no simulated time passes,
        // and the order of events does not depend on how fast its thread is.
        if context.clock().is_simulated() {
            rung.recv().ok();
        }
        let Some((request, reply)) = requests.recv().await else { break };
        let answer = match request {
            Request::Log(message) => {
                context.log(message);
                Ok(Value::Null)
            }
            Request::Notify(message, key) => {
                context.notify(&message, &key);
                Ok(Value::Null)
            }
            Request::Now => Ok(Value::String(context.clock().now().to_string())),
            Request::Sleep(duration, what) => {
                sleep(context, duration, what, role).await;
                Ok(Value::Null)
            }
            Request::Step(name, mut inputs) => {
                if let (Value::Map(given), Some(defaults)) = (&mut inputs, defaults.get(&name)) {
                    for (input, value) in defaults {
                        if matches!(given.get(input), None | Some(Value::Null)) {
                            given.insert(input.clone(), value.clone());
                        }
                    }
                }
                let count = calls
                    .entry((name.clone(), digest(&inputs)))
                    .and_modify(|count| *count += 1)
                    .or_insert(1);
                let outputs = call(context, &name, inputs, *count, role).await;
                last_outputs = outputs.as_ref().ok().filter(|_| is_hook).cloned();
                outputs
            }
            // rhai returns a last statement's value despite its `;`, and a hook may well end in a call.
            Request::Finish(Ok(Ending::Value(value))) if Some(&value) == last_outputs.as_ref() => {
                return Ok(Ending::Value(Value::Null));
            }

            Request::Finish(ending) => return ending,
        };
        reply.send(answer).ok();
    }
    Err(StepError::failed("the script ended without a result"))
}

/// A gate can always be asked again, so it does not hold up a run that is stopping.
async fn sleep(context: &Context, duration: Duration, what: Option<String>, role: Role) {
    context
        .waiting(what.unwrap_or_else(|| format!("the script's sleep of {}", TimeSpan(duration))));
    let clock = context.clock();
    match role {
        Role::Gate => context.unless_stopping(clock.sleep(duration)).await,
        _ => clock.sleep(duration).await,
    }
}

/// Reads leave no record, since a gate may make thousands. A call that waits keeps its path from one
/// attempt to the next, so that an approval stands; one that changes does not, so that it finds no stale notes.
async fn call(
    context: &Context,
    name: &str,
    inputs: Value,
    count: u32,
    role: Role,
) -> Result<Value, StepError> {
    let registry = &context.session.registry;
    if let Some((message, help)) = why_not_callable(registry, name, role) {
        return Err(StepError::failed(message).help(help));
    }
    let key = registry.get(name).and_then(|step| match step.declaration().effect {
        Effect::Reads => None,
        Effect::Waits => Some(format!("{name} {} {count}", digest(&inputs))),
        Effect::Changes => {
            Some(format!("{name} {} {count}.{}", digest(&inputs), context.attempt()))
        }
    });
    crate::run::call(context, name, inputs, key.map(|key| context.path.item(&key)), role).await
}

/// Another question is another call, which no earlier approval answers.
fn digest(inputs: &Value) -> String {
    format!("{:.8x}", Sha256::digest(inputs.to_string()))
}

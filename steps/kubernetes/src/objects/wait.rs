//! `kube/wait`.

use std::time::Duration;

use replank_engine::{Check, Context, Effect, ScriptFunction, Step, StepError, TimeSpan};
use serde_json::Value;

use super::object::{ObjectName, Target, text};
use crate::Kube;
use crate::rollout::progress::is_behind;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Waits until an object has a condition, or a value in a field, or is gone. It need not exist yet.
///
/// A status that is about an earlier spec does not count. A Job or a pod that has ended otherwise fails the wait at once.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    object: ObjectName,
    /// Such as `Ready`, `Established` or `Complete`.
    condition: Option<String>,
    /// Such as `status.loadBalancer.ingress.0.ip`. For a key with dots, a JSON pointer: `/data/ca.crt`.
    field: Option<String>,
    /// With `true`, that there is no such object; with `false`, that there is.
    deleted: Option<bool>,
    /// What the field must hold; without it, anything but nothing. For a condition its status, which is otherwise `True`.
    equals: Option<Value>,
    /// How long to wait.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(10)
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The object as it then was, or nothing. A Secret's values come back as `***`.
    object: Value,
}

pub(super) struct Wait;

impl Step for Wait {
    const NAME: &'static str = "kube/wait";
    const EFFECT: Effect = Effect::Waits;
    const ONE_OF: &'static [&'static str] = &["condition", "field", "deleted"];
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name"], Some("object")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { object, condition, field, deleted, equals, timeout } = inputs;
        let goal = match (condition, field, deleted, equals) {
            (Some(name), None, None, status) => {
                Goal::Condition { name, status: status.map_or("True".to_owned(), |it| word(&it)) }
            }
            (None, Some(path), None, equals) => Goal::Field { path, equals },
            (None, None, Some(true), None) => Goal::Deleted,
            (None, None, Some(false), None) => Goal::Exists,
            _ => {
                return Err(StepError::failed("give one of `condition`, `field` and `deleted`")
                    .help("`equals` goes with the first two"));
            }
        };
        let kube = Kube::of(context).await?;
        let target = object.find(&kube).await?;
        let object = wait_for(context, &kube, &target, &goal, timeout).await?;
        Ok(Outputs { object: target.kind.present(object) })
    }
}

pub(crate) enum Goal {
    Condition { name: String, status: String },
    Field { path: String, equals: Option<Value> },
    Exists,
    Deleted,
}

impl Goal {
    pub fn condition(name: &str) -> Self {
        Self::Condition { name: name.to_owned(), status: "True".to_owned() }
    }

    /// What the object has yet to do, as the words after "to".
    fn lack(&self, object: &Value, shows_values: bool) -> Option<String> {
        let is_stale = |holder: &Value| {
            holder["observedGeneration"].is_u64()
                && is_behind(object, &holder["observedGeneration"])
        };
        let stale = || Some("have a status about its present spec".to_owned());
        match self {
            Self::Exists => None,
            Self::Deleted => Some("go".to_owned()),
            Self::Condition { name, status } => match condition(object, name) {
                found if is_stale(&object["status"]) || is_stale(found) => stale(),
                found if text(&found["status"]).eq_ignore_ascii_case(status) => None,
                found => Some(format!("have {name}={status}{}", explanation(found))),
            },
            Self::Field { path, equals } => {
                let pointer = match path.starts_with('/') {
                    true => path.clone(),
                    false => format!(
                        "/{}",
                        path.trim_start_matches('.').replace(['.', '['], "/").replace(']', "")
                    ),
                };
                let found = object.pointer(&pointer).filter(|it| !it.is_null() && *it != "");
                match (found, equals) {
                    _ if pointer.starts_with("/status") && is_stale(&object["status"]) => stale(),
                    (Some(_), None) => None,
                    (Some(found), Some(wanted)) if word(found) == word(wanted) => None,
                    (Some(found), Some(wanted)) if shows_values => {
                        Some(format!("have {wanted} in {path}, not {:.100}", found.to_string()))
                    }
                    (None, Some(wanted)) if shows_values => {
                        Some(format!("have {wanted} in {path}"))
                    }
                    _ => Some(format!("have the value in {path}")),
                }
            }
        }
    }
}

/// Annotations and conditions hold numbers and truth as text, so values are compared as text.
fn word(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| text(&it["type"]).eq_ignore_ascii_case(name)).unwrap_or(&Value::Null)
}

pub(crate) fn explanation(state: &Value) -> String {
    let words = [&state["reason"], &state["message"]].into_iter().filter_map(Value::as_str);
    match Vec::from_iter(words).join(": ").as_str() {
        "" => String::new(),
        words => format!(" ({words})"),
    }
}

/// How a Job or a pod has ended, if it has.
fn ending(target: &Target, object: &Value) -> Option<String> {
    if target.kind.is("batch/v1", "Job") {
        let ends = [("Failed", "failed"), ("Complete", "completed")];
        let mut ends = ends.into_iter().map(|(name, verb)| (condition(object, name), verb));
        let (end, verb) = ends.find(|(end, _)| end["status"] == "True")?;
        return Some(format!("{verb}{}", explanation(end)));
    }
    let phase = text(&object["status"]["phase"]);
    (target.kind.is("v1", "Pod") && matches!(phase, "Succeeded" | "Failed"))
        .then(|| phase.to_lowercase())
}

/// Gives the object as it then was, or null.
pub(crate) async fn wait_for(
    context: &Context,
    kube: &Kube,
    target: &Target,
    goal: &Goal,
    limit: TimeSpan,
) -> Result<Value, StepError> {
    let kube = kube.without_retries();
    let look = || async {
        let Some(object) = target.read(&kube).await? else {
            return Ok(match goal {
                Goal::Deleted => Check::Done(Value::Null),
                _ => Check::Waiting(format!("{target} to exist")),
            });
        };
        let Some(lack) = goal.lack(&object, !target.kind.is("v1", "Secret")) else {
            return Ok(Check::Done(object));
        };
        match ending(target, &object).filter(|_| !matches!(goal, Goal::Deleted)) {
            Some(ending) => {
                Err(StepError::failed(format!("{target} has {ending}, so it will never {lack}"))
                    .help("find out why with `kubectl describe` and `kubectl logs`"))
            }
            None => Ok(Check::Waiting(format!("{target} to {lack}"))),
        }
    };
    context.wait_until(limit.0, LOOK_EVERY, look).await
}

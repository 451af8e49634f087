//! Steps by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use serde_json::Value as Json;

use super::{ClusterGuard, Context, Effect, Step};
use crate::builtin::Hook;
use crate::script::Role;
use crate::suggestion::{OTHER_STEPS, suggest_or};
use crate::value::{TimeSpan, Type, describe};
use crate::{ScriptFunction, StepError};

/// What a step says about itself. Checking and the reference both come from this.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Declaration {
    /// See [`Step::NAME`].
    pub name: &'static str,
    /// The doc comment of its inputs.
    pub description: String,
    /// See [`Step::EFFECT`].
    pub effect: Effect,
    /// See [`Step::HELD`].
    pub held: bool,
    /// See [`Step::TIMEOUT`].
    pub timeout: Option<TimeSpan>,
    /// See [`Step::ONE_OF`].
    pub one_of: &'static [&'static str],
    /// [`Step::CHECKS`] and [`Step::CHECKS_UNLESS_REPAIRING`].
    pub checks: BTreeSet<&'static str>,
    /// See [`Step::IN_GATES`].
    pub in_gates: bool,
    /// See [`Step::FUNCTION`].
    pub function: Option<ScriptFunction>,
    /// A record of its inputs.
    pub inputs: Type,
    /// A record of its outputs.
    pub outputs: Type,
}

/// A step with its types erased.
pub(crate) trait RegisteredStep: Send + Sync {
    fn declaration(&self) -> &Declaration;

    /// Apart from the declaration, which takes time to make.
    fn function(&self) -> Option<ScriptFunction>;

    /// Likewise: [`Step::CHECKS`] and [`Step::CHECKS_UNLESS_REPAIRING`].
    fn checks(&self) -> [&'static [&'static str]; 2];

    fn run<'a>(
        &'a self,
        context: &'a Context,
        inputs: Json,
    ) -> BoxFuture<'a, Result<Json, StepError>>;
}

struct Entry<S> {
    step: S,
    declaration: OnceLock<Declaration>,
}

impl<S: Step> RegisteredStep for Entry<S> {
    fn declaration(&self) -> &Declaration {
        self.declaration.get_or_init(|| {
            let (inputs, description) = describe::<S::Inputs>();
            let (outputs, _) = describe::<S::Outputs>();
            Declaration {
                name: S::NAME,
                description,
                effect: S::EFFECT,
                held: S::HELD,
                timeout: S::TIMEOUT,
                one_of: S::ONE_OF,
                checks: self.checks().concat().into_iter().collect(),
                in_gates: S::IN_GATES,
                function: S::FUNCTION,
                inputs,
                outputs,
            }
        })
    }

    fn function(&self) -> Option<ScriptFunction> {
        S::FUNCTION
    }

    fn checks(&self) -> [&'static [&'static str]; 2] {
        [S::CHECKS, S::CHECKS_UNLESS_REPAIRING]
    }

    fn run<'a>(
        &'a self,
        context: &'a Context,
        inputs: Json,
    ) -> BoxFuture<'a, Result<Json, StepError>> {
        Box::pin(async move {
            // A step without inputs may declare `()`, which reads from null and not from a map.
            let empty = inputs.as_object().is_some_and(serde_json::Map::is_empty);
            let inputs = serde_json::from_value(inputs)
                .or_else(
                    |error| if empty { serde_json::from_value(Json::Null) } else { Err(error) },
                )
                .map_err(|error| {
                    StepError::failed(format!("bad inputs for `{}`: {error}", S::NAME))
                })?;
            let outputs =
                serde_json::to_value(self.step.run(context, inputs).await?).map_err(|error| {
                    StepError::failed(format!("bad outputs from `{}`: {error}", S::NAME))
                })?;
            Ok(if outputs.is_null() { Json::Object(Default::default()) } else { outputs })
        })
    }
}

/// The steps that workflows may use. Cheap to clone.
#[derive(Clone)]
pub struct Registry {
    steps: Arc<BTreeMap<&'static str, Arc<dyn RegisteredStep>>>,
    pub(crate) guard: Option<Arc<dyn ClusterGuard>>,
}

impl Registry {
    /// The `core/*` and `http/*` steps.
    pub fn core() -> Self {
        crate::builtin::register(Self { steps: Arc::default(), guard: None })
    }

    /// Adds a step, in place of any other of its name.
    pub fn with<S: Step>(mut self, step: S) -> Self {
        Arc::make_mut(&mut self.steps)
            .insert(S::NAME, Arc::new(Entry { step, declaration: OnceLock::new() }));
        self
    }

    /// Puts `guard` before every changing step, those that are added later too.
    pub fn guarded_by(self, guard: impl ClusterGuard + 'static) -> Self {
        Self { guard: Some(Arc::new(guard)), ..self }
    }

    /// Every step, by name.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.steps.values().map(|step| step.declaration())
    }

    /// Every check that a step declares.
    pub fn checks(&self) -> BTreeSet<&'static str> {
        self.steps.values().flat_map(|step| step.checks()).flatten().copied().collect()
    }

    pub(crate) fn only_warns_while_repairing(&self, check: &str) -> bool {
        self.steps.values().any(|step| step.checks()[1].contains(&check))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.steps.keys().copied()
    }

    /// The steps that scripts can call as functions.
    pub(crate) fn functions(&self) -> impl Iterator<Item = (&'static str, ScriptFunction)> {
        self.steps.iter().filter_map(|(name, step)| Some((*name, step.function()?)))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<dyn RegisteredStep>> {
        self.steps.get(name)
    }
}

/// The mistake and its advice, unless a script in this role may call the step.
pub(crate) fn why_not_callable(
    registry: &Registry,
    name: &str,
    role: Role,
) -> Option<(String, String)> {
    let Some(step) = registry.get(name).map(|step| step.declaration()) else {
        let is_file = [".yaml", ".yml", ".rhai"].iter().any(|ending| name.ends_with(ending));
        let help = match is_file {
            true => {
                "a script calls steps, not files; give the file a step of its own in the workflow"
                    .to_owned()
            }
            false => suggest_or(name, registry.names(), OTHER_STEPS),
        };
        return Some((format!("unknown step `{name}`"), help));
    };
    let takes_code = step.inputs.fields().iter().any(|it| matches!(it.ty.required(), Type::Script));
    let (message, help) = match role {
        Role::Gate if !step.in_gates => (
            "changes things, which a gate or a hook cannot",
            "do it in a step of the workflow, or in `core/script`",
        ),
        _ if step.held => (
            "keeps working until its block ends, so a script cannot call it",
            "give it a step of its own in the workflow",
        ),
        // Results would become code, and scripts could nest without end.
        _ if takes_code || name == Hook::NAME => {
            ("runs a script, so a script cannot call it", "write a function, or use `wait_until`")
        }
        _ => return None,
    };
    Some((format!("`{name}` {message}"), help.to_owned()))
}

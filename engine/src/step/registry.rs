//! Steps by name.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use serde_json::Value as Json;

use super::{Context, Effect, Step};
use crate::StepError;
use crate::value::{TimeSpan, Type, describe};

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
    /// A record of its inputs.
    pub inputs: Type,
    /// A record of its outputs.
    pub outputs: Type,
}

/// A step with its types erased.
pub(crate) trait RegisteredStep: Send + Sync {
    fn declaration(&self) -> &Declaration;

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
            let (name, effect, held, timeout, one_of) =
                (S::NAME, S::EFFECT, S::HELD, S::TIMEOUT, S::ONE_OF);
            Declaration { name, description, effect, held, timeout, one_of, inputs, outputs }
        })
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
}

impl Registry {
    /// The `core/*` steps.
    pub fn core() -> Self {
        crate::builtin::register(Self { steps: Arc::default() })
    }

    /// Adds a step, in place of any other of its name.
    pub fn with<S: Step>(mut self, step: S) -> Self {
        Arc::make_mut(&mut self.steps)
            .insert(S::NAME, Arc::new(Entry { step, declaration: OnceLock::new() }));
        self
    }

    /// Every step, by name.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.steps.values().map(|step| step.declaration())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.steps.keys().copied()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<dyn RegisteredStep>> {
        self.steps.get(name)
    }
}

//! What expressions see at one place in a run.

use std::sync::Arc;

use super::flow::{Flow, Stop};
use super::session::Session;
use crate::check::{Block, Workflow};
use crate::expr::{Names, Template};
use crate::step::Holds;
use crate::value::{Map, TimeSpan, Type, Value};
use crate::{Context, Effect, StepError, StepPath};

/// One link in a chain of scopes, the innermost first.
pub(super) struct Frame<'a> {
    pub session: &'a Arc<Session>,
    /// The enclosing block, which keeps the cleanups and the holds.
    pub block: &'a StepPath,
    pub holds: Option<&'a Holds>,
    /// See [`crate::Context::is_polling`].
    pub polling: bool,
    /// The inputs of the named pipelines around it, which hooks see over those of the run.
    pub hook_inputs: Option<&'a Arc<Map>>,
    /// The workflow whose `inputs` it sees.
    pub workflow: Option<&'a Arc<Workflow>>,
    pub binding: Binding<'a>,
    pub outer: Option<&'a Frame<'a>>,
}

pub(super) enum Binding<'a> {
    Variable(&'a str, Arc<Value>),
    Steps(&'a Block),
}

impl<'a> Frame<'a> {
    /// A workflow sees only its inputs.
    pub fn of_inputs(session: &'a Arc<Session>, block: &'a StepPath, inputs: Value) -> Self {
        Self {
            session,
            block,
            holds: None,
            polling: false,
            hook_inputs: None,
            workflow: None,
            binding: Binding::Variable("inputs", Arc::new(inputs)),
            outer: None,
        }
    }

    pub fn of_workflow(
        session: &'a Arc<Session>,
        block: &'a StepPath,
        workflow: &'a Arc<Workflow>,
        inputs: Value,
    ) -> Self {
        Self {
            workflow: Some(workflow),
            ..Self::of_inputs(session, block, workflow.with_groups(inputs))
        }
    }

    pub fn with_variable(&'a self, name: &'a str, value: Value) -> Self {
        Self { binding: Binding::Variable(name, Arc::new(value)), outer: Some(self), ..*self }
    }

    /// What a step at `path` is given, unless it is held.
    pub fn context(&self, path: &StepPath, flow: &Flow, effect: Effect) -> Context {
        Context {
            session: self.session.clone(),
            path: path.clone(),
            block: self.block.clone(),
            flow: flow.clone(),
            holds: None,
            polling: self.polling,
            is_shipped: self.workflow.is_some_and(|it| it.is_shipped),
            hook_inputs: self.hook_inputs.cloned(),
            workflow: self.workflow.cloned().zip(self.variable("inputs")),
            effect,
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Frame<'_>> {
        std::iter::successors(Some(self), |frame| frame.outer)
    }

    /// Evaluates the workflow's `key` for the step at `path`.
    pub fn evaluate(
        &self,
        template: &Template,
        ty: &Type,
        key: &str,
        path: &StepPath,
    ) -> Result<Value, Stop> {
        template
            .evaluate(self)
            .and_then(|value| ty.coerce(value)?.storable())
            .map_err(|problem| self.bad(key, problem, path))
    }

    pub fn count(
        &self,
        template: Option<&Template>,
        least: usize,
        key: &str,
        path: &StepPath,
    ) -> Result<usize, Stop> {
        let Some(template) = template else { return Ok(least) };
        let value = self.evaluate(template, &Type::Int, key, path)?;
        let count = if let Value::Int(count) = value { usize::try_from(count).ok() } else { None };
        count
            .filter(|count| *count >= least)
            .ok_or_else(|| self.bad(key, format!("{value} is less than {least}"), path))
    }

    pub fn duration(
        &self,
        template: Option<&Template>,
        key: &str,
        path: &StepPath,
    ) -> Result<Option<TimeSpan>, Stop> {
        let optional = Type::Optional(Box::new(Type::Duration));
        match template.map(|template| self.evaluate(template, &optional, key, path)).transpose()? {
            Some(Value::Duration(duration)) => Ok(Some(duration)),
            _ => Ok(None),
        }
    }

    pub fn bad(&self, key: &str, problem: String, path: &StepPath) -> Stop {
        self.session.failure(path, StepError::failed(format!("bad `{key}`: {problem}")))
    }
}

impl Names for Frame<'_> {
    fn variable(&self, wanted: &str) -> Option<Arc<Value>> {
        self.chain().find_map(|frame| match &frame.binding {
            Binding::Variable(name, value) if *name == wanted => Some(value.clone()),
            _ => None,
        })
    }

    fn step(&self, id: &str) -> Option<Arc<Value>> {
        let has_it = |frame: &&Frame<'_>| matches!(frame.binding, Binding::Steps(block) if block.positions.contains_key(id));
        let path = self.chain().find(has_it)?.block.child(id);
        self.session.recorder.read(|state| state.result(&path))
    }
}

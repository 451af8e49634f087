//! A workflow that has passed every check, in the form that the runner walks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::hooks::HookCall;
use crate::Effect;
use crate::event::CleanupKind;
use crate::expr::Template;
use crate::step::RegisteredStep;
use crate::value::{Type, Value};

pub(crate) struct Workflow {
    pub name: String,
    pub description: String,
    /// Whether it is a named pipeline, whose inputs the hooks inside it see.
    pub is_named: bool,
    /// Whether it comes with replank.
    pub is_shipped: bool,
    /// What a call must give when it runs.
    pub inputs: Type,
    /// The same, with all that `check` knows of them.
    pub known_inputs: Type,
    /// The inputs of each group.
    pub groups: IndexMap<String, Vec<String>>,
    pub tunable: BTreeSet<String>,
    pub outputs: Type,
    pub body: Block,
    pub hook_calls: Vec<HookCall>,
    /// Of its own file and its scripts.
    pub text_digest: [u8; 32],
    /// What each input of type `workflow` stands for, if a step here or further in uses it.
    pub chosen: BTreeMap<String, Arc<Workflow>>,
}

impl Workflow {
    /// The workflow that an input stands for. `NAME.INPUT` is an input of the one that `NAME` stands for.
    pub fn chosen_for(&self, input: &str) -> Option<&Arc<Self>> {
        match input.split_once('.') {
            Some((outer, inner)) => self.chosen.get(outer)?.chosen_for(inner),
            None => self.chosen.get(input),
        }
    }

    /// What its expressions see as `inputs`: the values, and a record for each group.
    pub fn with_groups(&self, mut inputs: Value) -> Value {
        if let Value::Map(values) = &mut inputs {
            for (group, members) in &self.groups {
                let members =
                    members.iter().filter_map(|it| Some((it.clone(), values.get(it)?.clone())));
                values.insert(group.clone(), Value::Map(members.collect()));
            }
        }
        inputs
    }
}

pub(crate) struct Block {
    /// In an order in which every step comes after those that it needs.
    pub nodes: Vec<Node>,
    pub positions: BTreeMap<String, usize>,
    pub outputs: Template,
    /// Its steps, with those of its blocks and sub-workflows.
    pub size: usize,
    pub depth: usize,
    /// The most that any of its steps does.
    pub reach: Effect,
}

pub(crate) struct Node {
    pub id: String,
    pub description: String,
    pub needs: usize,
    /// Positions of the steps that need this one.
    pub needed_by: Vec<usize>,
    pub read_by_outputs: bool,
    pub condition: Option<Template>,
    pub for_each: Option<Loop>,
    pub attempts: Option<Template>,
    pub delay: Option<Template>,
    pub timeout: Option<Template>,
    pub cleanups: Vec<CleanupCall>,
    pub on_skip: Option<CleanupCall>,
    pub turn: Option<Template>,
    pub repeats_on_resume: bool,
    /// The kind lacks it, or it is a slot that is not filled.
    pub is_absent: bool,
    pub commit: bool,
    pub uninterruptible: bool,
    pub action: Action,
}

impl Node {
    /// `None` for a block or a sub-workflow.
    pub fn effect(&self) -> Option<Effect> {
        self.step().map(|step| step.declaration().effect)
    }

    /// The most that it, a step inside it or a cleanup of theirs may do.
    pub fn reach(&self) -> Effect {
        let own = self.effect().or(self.block().map(|block| block.reach));
        if self.cleanups.is_empty() { own.unwrap_or(Effect::Reads) } else { Effect::Changes }
    }

    /// Its own `description`, or else its sub-workflow's.
    pub fn described(&self) -> &str {
        match &self.action {
            Action::Call(Call { callee: Callee::Workflow(workflow), .. })
                if self.description.is_empty() =>
            {
                &workflow.description
            }
            _ => &self.description,
        }
    }

    /// A step's name or a sub-workflow's file.
    pub fn uses(&self) -> Option<String> {
        if let Action::Call(call) = &self.action { Some(call.uses.clone()) } else { None }
    }

    /// The steps that it holds.
    pub fn block(&self) -> Option<&Block> {
        match &self.action {
            Action::Block(block) => Some(block),
            Action::Call(call) => call.callee.body(),
            Action::Nothing => None,
        }
    }

    pub fn step(&self) -> Option<&Arc<dyn RegisteredStep>> {
        match &self.action {
            Action::Call(Call { callee: Callee::Step(step), .. }) => Some(step),
            _ => None,
        }
    }
}

pub(crate) enum Action {
    Call(Call),
    Block(Block),
    /// It has only cleanups, or it never runs.
    Nothing,
}

pub(crate) struct Call {
    /// A step's name or a sub-workflow's file.
    pub uses: String,
    pub callee: Callee,
    pub with: Template,
}

#[derive(Clone)]
pub(crate) enum Callee {
    Step(Arc<dyn RegisteredStep>),
    Workflow(Arc<Workflow>),
}

impl Callee {
    /// A sub-workflow's steps.
    pub fn body(&self) -> Option<&Block> {
        if let Self::Workflow(workflow) = self { Some(&workflow.body) } else { None }
    }

    pub fn inputs(&self) -> &Type {
        match self {
            Self::Step(step) => &step.declaration().inputs,
            Self::Workflow(workflow) => &workflow.inputs,
        }
    }

    pub fn outputs(&self) -> &Type {
        match self {
            Self::Step(step) => &step.declaration().outputs,
            Self::Workflow(workflow) => &workflow.outputs,
        }
    }
}

pub(crate) struct Loop {
    pub items: Template,
    pub variable: String,
    pub key: Option<Template>,
    pub concurrency: Option<Template>,
    pub canary: Option<Template>,
    pub tolerate: Option<Template>,
    pub skippable: bool,
}

pub(crate) struct CleanupCall {
    pub kind: CleanupKind,
    pub call: Call,
    pub timeout: Option<Template>,
}

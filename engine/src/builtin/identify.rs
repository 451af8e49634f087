//! `core/identify`.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use crate::check::{Action, Block, Callee, Workflow};
use crate::value::{Field, Type, Value};
use crate::{Context, Effect, Step, StepError, suggest};

/// Tells what an input of type `workflow` stands for, in a way that is the same on every machine.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The name of that input, in the workflow that has this step.
    input: String,
}

#[derive(Default, serde::Serialize, schemars::JsonSchema)]
pub(crate) struct Outputs {
    /// Of its text, that of all that it uses, and its inputs apart from secrets and tunable ones. It is empty if no workflow was given.
    digest: String,
    /// The names of the steps in it, and in the workflows that it uses.
    steps: BTreeSet<String>,
}

pub(crate) struct Identify;

impl Step for Identify {
    const NAME: &'static str = "core/identify";
    const EFFECT: Effect = Effect::Reads;
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, Inputs { input }: Inputs) -> Result<Outputs, StepError> {
        let Some((around, values)) = &context.workflow else {
            return Err(StepError::failed("only a step of a workflow can identify its inputs"));
        };
        let is_workflow = |field: &&Field| *field.ty.required() == Type::Workflow;
        let names =
            Vec::from_iter(around.inputs.fields().iter().filter(is_workflow).map(|it| &it.name));
        if !names.contains(&&input) {
            return Err(StepError::failed(format!("`{input}` is no input of type `workflow`"))
                .help(suggest(&input, names)));
        }
        let Some(chosen) = around.chosen_for(&input) else { return Ok(Outputs::default()) };

        let mut contents = Contents::default();
        contents.add_workflow(chosen);
        // Where a workflow's file is differs from machine to machine, and its text is counted already.
        for field in around.inputs.fields().iter().filter(|it| !is_workflow(it)) {
            let own = field.name.strip_prefix(&input).and_then(|rest| rest.strip_prefix('.'));
            let value = values.get(&field.name).filter(|it| !matches!(it, Value::Secret(_)));
            if let Some((name, value)) = own.zip(value)
                && !around.tunable.contains(&field.name)
            {
                contents.digest.update(format!("{name}={}\0", value.to_plain_json()));
            }
        }
        Ok(Outputs { digest: format!("{:x}", contents.digest.finalize()), steps: contents.steps })
    }
}

#[derive(Default)]
struct Contents {
    digest: Sha256,
    steps: BTreeSet<String>,
}

impl Contents {
    fn add_workflow(&mut self, workflow: &Workflow) {
        self.digest.update(workflow.text_digest);
        self.add_block(&workflow.body);
    }

    fn add_block(&mut self, block: &Block) {
        for node in &block.nodes {
            match &node.action {
                Action::Block(block) => self.add_block(block),
                Action::Call(call) => self.add_callee(&call.callee),
                Action::Nothing => {}
            }
            node.cleanups
                .iter()
                .chain(&node.on_skip)
                .for_each(|cleanup| self.add_callee(&cleanup.call.callee));
        }
    }

    fn add_callee(&mut self, callee: &Callee) {
        match callee {
            Callee::Step(step) => drop(self.steps.insert(step.declaration().name.to_owned())),
            Callee::Workflow(workflow) => self.add_workflow(workflow),
        }
    }
}

//! `kube/operation`.

use replank_engine::{Context, Effect, Step, StepError, StepPath};

use super::owner::{Operation, Owner};

/// The note is kept by block, since one run may hold several operations.
fn note(block: &StepPath) -> String {
    format!("kube/operation of /{block}")
}

/// This step's run, with the operation of the innermost block that names one.
pub(crate) fn owner(context: &Context) -> Result<Owner, StepError> {
    let mut named =
        context.path().ancestors().filter_map(|it| context.recall_for_run(&note(&it)).transpose());
    let operation = named.next().transpose()?;
    Ok(Owner { operation, run: context.run_name(), at: context.clock().now() })
}

pub(super) struct NameOperation;

impl Step for NameOperation {
    const NAME: &'static str = "kube/operation";
    const EFFECT: Effect = Effect::Reads;
    const IN_GATES: bool = false;
    type Inputs = Operation;
    type Outputs = ();

    async fn run(&self, context: &Context, operation: Operation) -> Result<(), StepError> {
        let block = context.path().ancestors().nth(1).unwrap_or_default();
        context.remember_for_run(&note(&block), &operation)
    }
}

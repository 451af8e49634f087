//! `kube/left-out`.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, Effect, Step, StepError};

use crate::Kube;

/// Gives the nodes that the run leaves as they are: those of `except`, and those that `replank skip` has named so far.
///
/// Every `skippable` loop passes over them from here on, even if it had begun one before the run was resumed.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The nodes that the pipeline's own inputs leave out.
    #[serde(default)]
    except: Vec<String>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// All of them, for a plan or a verification.
    except: Vec<String>,
}

pub(super) struct LeftOut;

impl Step for LeftOut {
    const NAME: &'static str = "kube/left-out";
    const EFFECT: Effect = Effect::Reads;
    const IN_GATES: bool = false;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let mut except = inputs.except;
        context.leave_out(except.clone());
        for skipped in context.read_run(|run| run.skipped.clone()) {
            // A plan refuses a name that it does not know, and the node may have been deleted since.
            let node = Kube::of(context).await?.get::<Node>(None, &skipped.item).await?;
            except.extend(node.map(|_| skipped.item).filter(|it| !except.contains(it)));
        }
        Ok(Outputs { except })
    }
}

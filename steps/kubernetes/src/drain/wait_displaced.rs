//! `kube/wait-displaced`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};

use super::displaced;
use crate::Kube;
use crate::nodes::api::existing_node;

/// Waits until the pods that replace those which a drain evicted are ready. It follows a `kube/drain` with `note_displaced`.
///
/// It comes after the node is back, for pods that fit nowhere else. All that it changes is that drain's note, which it removes.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node that was drained. Without it, each that this operation has a note of.
    node: Option<String>,
    /// How long they may take. With 0s they are not waited for.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(10)
}

pub(super) struct WaitDisplaced;

impl Step for WaitDisplaced {
    const NAME: &'static str = "kube/wait-displaced";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        let nodes = match inputs.node {
            Some(node) => existing_node(&kube, &node).await.map(|_| vec![node])?,
            None => displaced::noted_nodes(context, &kube).await?,
        };
        for node in &nodes {
            let Some(noted) = displaced::noted(context, &kube, node).await? else { continue };
            if !inputs.timeout.0.is_zero() {
                displaced::wait(context, &kube, node, noted.displaced, inputs.timeout).await?;
            }
            displaced::forget(&kube, node).await?;
        }
        Ok(())
    }
}

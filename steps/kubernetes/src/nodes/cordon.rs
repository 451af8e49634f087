//! `kube/cordon`.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, Effect, Step, StepError};

use super::api::{no_such_node, update_node};
use super::marks::Mark;
use crate::Kube;

/// Stops new pods from landing on a node. It evicts nothing, and stays until `kube/uncordon`, like an operator's own.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The name that `kubectl get nodes` shows.
    node: String,
}

pub(super) struct Cordon;

impl Step for Cordon {
    const NAME: &'static str = "kube/cordon";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { node }: Inputs) -> Result<(), StepError> {
        let cordon = |node: &mut Node| {
            Mark::Cordoned.remove(node);
            node.spec.get_or_insert_default().unschedulable = Some(true);
        };
        let cordoned = update_node(&Kube::of(context).await?, &node, cordon).await?;
        cordoned.map(drop).ok_or_else(|| no_such_node(&node))
    }
}

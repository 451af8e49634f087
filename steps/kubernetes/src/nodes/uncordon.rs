//! `kube/uncordon`.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, Effect, Step, StepError};

use super::api::{no_such_node, update_node};
use super::marks::Mark;
use crate::Kube;
use crate::drain::step::back_in_service;

/// Lets pods land on a node again, whoever cordoned it. To lift only a drain's cordon, use `kube/unmark`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The name that `kubectl get nodes` shows.
    node: String,
}

pub(super) struct Uncordon;

impl Step for Uncordon {
    const NAME: &'static str = "kube/uncordon";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { node }: Inputs) -> Result<(), StepError> {
        let uncordon = |node: &mut Node| {
            Mark::Cordoned.remove(node);
            node.spec.get_or_insert_default().unschedulable = None;
        };
        let kube = Kube::of(context).await?;
        let lifted =
            update_node(&kube, &node, uncordon).await?.ok_or_else(|| no_such_node(&node))?;
        back_in_service(context, &kube, &node, Some(&lifted)).await
    }
}

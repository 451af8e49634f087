//! `kube/delete-node`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};

use super::api::delete_node;
use crate::Kube;

/// Deletes a Node object, if it is still there. Do this once its machine is gone: a live kubelet does not register twice.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node.
    node: String,
    /// The UID that is meant. Another Node of the same name is then left alone.
    uid: Option<String>,
}

pub(super) struct DeleteNode;

impl Step for DeleteNode {
    const NAME: &'static str = "kube/delete-node";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { node, uid }: Inputs) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        let uid = match uid {
            Some(uid) => Some(uid),
            None => kube.get::<Node>(None, &node).await?.and_then(|node| node.uid()),
        };
        match uid {
            Some(uid) => Ok(delete_node(&kube, &node, &uid).await?),
            None => Ok(()),
        }
    }
}

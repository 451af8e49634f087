//! `kube/restore-node`.

use replank_engine::{Context, Effect, Step, StepError};

use super::api::update_node;
use super::save_node::Saved;
use crate::Kube;
use crate::records::store;

/// Gives a node what `kube/save-node` saved, and drops the saved copy. If the node is not back yet, the copy stays.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node.
    pub node: String,
}

pub(super) struct RestoreNode;

impl Step for RestoreNode {
    const NAME: &'static str = "kube/restore-node";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, Inputs { node }: Inputs) -> Result<(), StepError> {
        let (kube, key) = (Kube::of(context).await?, Saved::key(&node));
        let Some(saved) = store::read::<Saved>(&kube, &key).await? else { return Ok(()) };
        match update_node(&kube, &node, |node| saved.give_to(node)).await? {
            Some(_) => store::remove(&kube, &key).await,
            None => Ok(()),
        }
    }
}

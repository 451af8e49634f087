//! `kube/unmark`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{CleanupId, Context, Effect, Step, StepError};

use super::api::{update_all_nodes, update_node};
use super::marks::Mark;
use crate::Kube;
use crate::drain::step::back_in_service;

/// Takes off what replank put on a node. The same thing set by an operator stays, and a node that is gone is no error.
///
/// With `cordoned`, it also gives a pod whose successor was being started first back to its ReplicaSet.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Inputs {
    /// The node. Without it, every node.
    pub node: Option<String>,
    /// Which marks: `cordoned`, `outdated`, `out_of_load_balancers` or `no_scale_down`.
    pub marks: Vec<Mark>,
}

pub(crate) struct Unmark;

impl Step for Unmark {
    const NAME: &'static str = "kube/unmark";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { node, marks }: Inputs,
    ) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        let unmark = |node: &mut Node| marks.iter().for_each(|mark| mark.remove(node));
        let nodes = match node {
            Some(name) => vec![(update_node(&kube, &name, unmark).await?, name)],
            None => update_all_nodes(&kube, unmark)
                .await?
                .into_iter()
                .map(|node| (Some(node.clone()), node.name_any()))
                .collect(),
        };
        for (node, name) in nodes.iter().filter(|_| marks.contains(&Mark::Cordoned)) {
            back_in_service(context, &kube, name, node.as_ref()).await?;
        }
        Ok(())
    }
}

/// Sees to it that replank's cordon is off the node when the enclosing block ends.
pub fn defer_uncordon(context: &Context, node: &str) -> Result<CleanupId, StepError> {
    let inputs = Inputs { node: Some(node.to_owned()), marks: vec![Mark::Cordoned] };
    context.defer::<Unmark>(&inputs)
}

//! `aks-engine/finish-scale-set`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::api::delete_node;
use replank_kubernetes::records::store;

use super::guarded::{find_set, read_fleet};
use super::state::{is_node_of, node_name};
use super::surge::Surge;
use crate::Azure;
use crate::templates::Templates;

/// Deletes the Nodes of a scale set's instances that are gone, and the note of their successors once all have taken over.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The pool.
    pool: String,
}

pub(super) struct FinishScaleSet;

impl Step for FinishScaleSet {
    const NAME: &'static str = "aks-engine/finish-scale-set";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let (arm, kube) = (Azure::arm(context).await?, Kube::of(context).await?);
        // Nodes first: an instance is listed before its Node registers.
        let nodes = kube.list::<Node>(None, &[]).await?;
        let fleet = read_fleet(
            context,
            &arm,
            find_set(context, &arm, &inputs.templates, &inputs.pool).await?,
        )
        .await?;
        let names: Vec<String> =
            fleet.instances.iter().map(|it| node_name(&fleet.set, it)).collect();
        for node in nodes
            .iter()
            .filter(|node| is_node_of(node, &fleet.set) && !names.contains(&node.name_any()))
        {
            delete_node(&kube, &node.name_any(), &node.uid().unwrap_or_default()).await?;
        }
        let key = Surge::key(&fleet.set.name);
        let is_over = fleet.surge.successors.keys().all(|old| fleet.instance(old).is_none());
        if is_over && store::read::<Surge>(&kube, &key).await?.is_some() {
            store::remove(&kube, &key).await?;
        }
        Ok(())
    }
}

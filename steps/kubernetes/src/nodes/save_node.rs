//! `kube/save-node`.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};

use super::own_properties::OwnProperties;
use super::restore_node;
use super::restore_node::RestoreNode;
use crate::records::store;
use crate::records::store::Owned;
use crate::{Cluster, Kube};

/// Saves a node's own labels, annotations, taints and cordon in the cluster, before its machine is rebuilt in place.
///
/// The cloud controller may delete the Node while its VM is away. `kube/restore-node` runs when the enclosing block ends.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node.
    node: String,
    /// Names this rebuild, such as by the old VM's `vmId`. What an interrupted run saved under it is kept.
    rebuild: String,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Saved {
    rebuild: String,
    uid: Option<String>,
    properties: OwnProperties,
}

impl Saved {
    pub fn key(node: &str) -> String {
        format!("node.{node}")
    }

    /// A Node that survived has all that it had, and any changes since.
    pub fn give_to(&self, node: &mut Node) {
        if node.uid() != self.uid {
            self.properties.give_to(node);
        }
    }
}

pub(super) struct SaveNode;

impl Step for SaveNode {
    const NAME: &'static str = "kube/save-node";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { node, rebuild }: Inputs,
    ) -> Result<(), StepError> {
        save_node(context, node, rebuild).await
    }
}

/// It defers `kube/restore-node`.
pub async fn save_node(context: &Context, node: String, rebuild: String) -> Result<(), StepError> {
    let (kube, key) = (Kube::of(context).await?, Saved::key(&node));
    context.defer::<RestoreNode>(&restore_node::Inputs { node: node.clone() })?;
    let earlier = store::read::<Owned<Saved>>(&kube, &key).await?;
    let Some(live) = kube.get::<Node>(None, &node).await? else {
        // A rebuild that has only just failed holds the last that is known of this node.
        let is_stale = |it: &Owned<Saved>| {
            it.record.rebuild != rebuild
                && it.owner.as_ref().is_none_or(|it| !it.is_recent(context.clock().now()))
        };
        let Some(stale) = earlier.filter(is_stale) else { return Ok(()) };
        let properties = serde_json::json!(stale.record.properties);
        context
            .warn(format!("{node} does not get what an abandoned run saved of it: {properties}"));
        return store::remove(&kube, &key).await;
    };
    if earlier.is_some_and(|it| it.record.rebuild == rebuild && it.record.uid != live.uid()) {
        return Ok(());
    }
    let saved = Saved {
        rebuild,
        uid: live.uid(),
        properties: OwnProperties::of(&live, &Cluster::of(context)?.node_keys()),
    };
    store::write_owned(context, &kube, &key, &saved).await
}

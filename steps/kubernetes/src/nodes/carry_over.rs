//! `kube/carry-over`.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Check, Context, Effect, Step, StepError, TimeSpan};

use super::api::{no_such_node, update_node};
use super::own_properties::OwnProperties;
use super::poll::poll_node;
use super::save_node::Saved;
use super::state::boot_id;
use crate::records::store;
use crate::{Cluster, Kube};

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Gives a new node the old one's own labels, annotations, taints and cordon, as soon as it registers.
///
/// Run it beside the step that makes the machine, so that no pod lands before the taints do. What the
/// kubelet, the cloud, a network plugin or replank set is not copied, nor is a label or an annotation whose value is
/// the old node's name. What the new node has already stays.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The old node.
    from: String,
    /// The new node. If it is the same name, what `kube/save-node` saved is carried over.
    to: String,
    /// The old node's boot ID, where the name is the same.
    previous_boot: Option<String>,
    /// How long the new node may take to register.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(360)
}

pub(super) struct CarryOver;

impl Step for CarryOver {
    const NAME: &'static str = "kube/carry-over";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        let Inputs { from, to, previous_boot, timeout } = &inputs;
        context
            .unless_failing(registration(context, to, previous_boot.as_deref(), *timeout))
            .await?;
        if from != to {
            return carry_over(context, from, to).await;
        }
        let kube = Kube::of(context).await?;
        let Some(saved) = store::read::<Saved>(&kube, &Saved::key(from)).await? else {
            return Ok(());
        };
        update_node(&kube, to, |node| saved.give_to(node))
            .await?
            .map(drop)
            .ok_or_else(|| no_such_node(to))
    }
}

/// Waits for a Node of this name, from another boot than `previous_boot`.
pub async fn registration(
    context: &Context,
    name: &str,
    previous_boot: Option<&str>,
    timeout: TimeSpan,
) -> Result<(), StepError> {
    let kube = Kube::of(context).await?.without_retries();
    let is_new = |node: &Node| previous_boot.is_none() || boot_id(node) != previous_boot;
    let look = || async {
        Ok(match poll_node(context, &kube, name, LOOK_EVERY).await?.filter(is_new) {
            Some(_) => Check::Done(()),
            None => Check::Waiting(format!("{name} to register")),
        })
    };
    context.wait_briskly(timeout.0, LOOK_EVERY, look).await
}

/// Gives the node `to` the labels, annotations and taints that an operator gave the node `from`.
pub async fn carry_over(context: &Context, from: &str, to: &str) -> Result<(), StepError> {
    let kube = Kube::of(context).await?;
    let Some(old) = kube.get::<Node>(None, from).await? else {
        context.warn(format!("there is no node {from}, so {to} inherits nothing"));
        return Ok(());
    };
    let mut properties = OwnProperties::of(&old, &Cluster::of(context)?.node_keys());
    let named = properties.remove_name(from);
    if !named.is_empty() {
        context.log(format!("{to} does not inherit {}, whose value is {from}", named.join(", ")));
    }
    update_node(&kube, to, |node| properties.give_to(node))
        .await?
        .map(drop)
        .ok_or_else(|| no_such_node(to))
}

//! `kube/exclude-from-load-balancers`.

use replank_engine::{Context, Effect, Step, StepError, TimeSpan};

use super::api::update_node;
use super::marks::Mark;
use super::unmark;
use super::unmark::Unmark;
use crate::Kube;

/// Takes a node out of the cloud's load balancers until the enclosing block ends. A cordon does not do that.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The node. One that is gone is no error.
    node: String,
    /// How long to give open connections to end.
    #[serde(default)]
    pause: TimeSpan,
}

pub(super) struct ExcludeFromLoadBalancers;

impl Step for ExcludeFromLoadBalancers {
    const NAME: &'static str = "kube/exclude-from-load-balancers";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { node, pause }: Inputs,
    ) -> Result<(), StepError> {
        context.defer::<Unmark>(&unmark::Inputs {
            node: Some(node.clone()),
            marks: vec![Mark::OutOfLoadBalancers],
        })?;
        let marked = update_node(&Kube::of(context).await?, &node, |node| {
            Mark::OutOfLoadBalancers.put(node)
        })
        .await?;
        if marked.is_some() && !pause.0.is_zero() {
            context.waiting(format!("connections to {node} to end ({pause})"));
            context.clock().sleep(pause.0).await;
        }
        Ok(())
    }
}

//! `kube/plan-nodes`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};

use crate::Connection;
use crate::decide::node::boot_id;
use crate::decide::rota::{Rota, Scope, make_rota};

/// Puts the cluster's Linux nodes in the order in which they can be taken down in place.
///
/// Its checks are `nodes_ready` and `windows`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    scope: Scope,
    /// The `boots` of an earlier plan. Only the nodes that are still in those boots are then due.
    boots: Option<BTreeMap<String, String>>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    #[serde(flatten)]
    rota: Rota,
    /// By node, the boot that is to end.
    boots: BTreeMap<String, String>,
}

pub(super) struct PlanNodes;

impl Step for PlanNodes {
    const NAME: &'static str = "kube/plan-nodes";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let Inputs { scope, boots } = inputs;
        let nodes = Connection::kube(context).await?.list::<Node>(None, &[]).await?;
        let earlier = |name: &str| boots.as_ref()?.get(name).cloned();
        // A node that the earlier plan did not have is due, since this run's scope may be wider.
        let is_due =
            |node: &Node| earlier(&node.name_any()).is_none_or(|old| boot_id(node) == Some(&old));
        let mut rota = make_rota(&nodes, &scope, is_due, |node| scope.holds(node))?;
        for turn in rota.masters.iter_mut().chain(&mut rota.workers) {
            turn.boot_id = earlier(&turn.name).or(turn.boot_id.take());
        }
        rota.describe().iter().for_each(|line| context.log(line));
        Ok(Outputs { boots: boots.into_iter().flatten().chain(rota.boots()).collect(), rota })
    }
}

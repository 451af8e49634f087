//! `ssh/inspect-hosts`.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::Severity::Blocker;
use replank_engine::{Context, Effect, Finding, Step, StepError, Waivers};

use super::client::Remote;
use super::reboot::stranger;
use super::target::boot_of;
use crate::Kube;
use crate::nodes::state::boot_id;

/// Below the ten unfinished logins at which a jump host starts to drop new ones.
const AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(5);

/// The checks `ssh` (each node lets this user in, and become root) and `host_identity` (the machine that answers is that node).
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The nodes.
    nodes: BTreeSet<String>,
    /// Waivers, which only decide what is `usable`. It is `core/verdict` that waives findings.
    #[serde(default)]
    skip_checks: Waivers,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// For `core/verdict`.
    findings: Vec<Finding>,
    /// The nodes that are no blockers. A further check over SSH would only name the others twice.
    usable: Vec<String>,
}

pub(super) struct InspectHosts;

impl Step for InspectHosts {
    const NAME: &'static str = "ssh/inspect-hosts";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] = &["host_identity", "ssh"];
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let nodes = Kube::of(context).await?.list::<Node>(None, &[]).await?;
        let looks = Vec::from_iter(inputs.nodes.iter().map(|name| {
            inspect(context, name, nodes.iter().find(|node| node.name_any() == *name))
        }));
        let findings: Vec<_> = stream::iter(looks).buffered(AT_ONCE).collect().await;
        let usable = inputs.nodes.iter().zip(&findings).filter(|(_, finding)| {
            finding.as_ref().is_none_or(|it| it.is_waived(&inputs.skip_checks))
        });
        let usable = usable.map(|(name, _)| name.clone()).collect();
        Ok(Outputs { findings: findings.into_iter().flatten().collect(), usable })
    }
}

async fn inspect(context: &Context, name: &str, node: Option<&Node>) -> Option<Finding> {
    let reach = async {
        let node = node.ok_or_else(|| crate::nodes::api::no_such_node(name))?;
        let remote = Remote::of_node(context, node)?.retrying_for(PATIENCE);
        let is_itself = boot_id(node) == Some(&boot_of(&remote, true).await?);
        Ok((!is_itself).then(|| Blocker.unless_refused("host_identity", name, stranger(&remote))))
    };
    reach.await.unwrap_or_else(|error| Some(Blocker.unless_refused("ssh", name, error)))
}

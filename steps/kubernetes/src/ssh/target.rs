//! The machine that an `ssh/*` step is for.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, StepError};

use super::client::Remote;
use crate::Kube;
use crate::nodes::api::existing_node;

pub(crate) const ONE_OF: &[&str] = &["node", "host"];

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Target {
    /// A node of the cluster, at the address that the API gives for it.
    node: Option<String>,
    /// Any other machine, as `ssh` takes it. It needs no cluster.
    host: Option<String>,
}

impl Target {
    pub async fn open(&self, context: &Context) -> Result<(Remote, Option<Node>), StepError> {
        match (&self.node, &self.host) {
            (Some(name), None) => {
                let node = existing_node(&Kube::of(context).await?, name).await?;
                Ok((Remote::of_node(context, &node)?, Some(node)))
            }
            (None, Some(host)) => Ok((Remote::at(context, host)?, None)),
            _ => Err(StepError::refused("give exactly one of `node` and `host`")),
        }
    }
}

/// It is new after each boot, and the kubelet reports the same one.
pub(crate) async fn boot_of(remote: &Remote, sudo: bool) -> Result<String, StepError> {
    let said = remote.insist(sudo, &["cat", "/proc/sys/kernel/random/boot_id"]).await?;
    // A login script may have printed something first.
    let id = said.split_whitespace().next_back().map(str::to_owned);
    id.ok_or_else(|| StepError::failed(format!("{} did not tell its boot ID", remote.name)))
}

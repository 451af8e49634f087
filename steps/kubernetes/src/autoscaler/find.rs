//! Finds the cluster autoscalers, for the steps that pause them and the plans that say so.

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::Value;

use super::state;
use super::state::is_autoscaler;
use crate::{Kube, KubeError, SYSTEM};

/// Gives the cluster autoscalers back the counts that `kube/pause-autoscaler` found. If none is paused, nothing happens.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Search {
    /// The only namespace to look in. Without it, all of them, or `kube-system` for a `name`.
    pub namespace: Option<String>,
    /// The name of its Deployment. Without it, each that has the autoscaler's name, image or labels.
    pub name: Option<String>,
}

impl Search {
    pub fn of(deployment: &Deployment) -> Self {
        Self { namespace: deployment.namespace(), name: Some(deployment.name_any()) }
    }

    pub async fn find(&self, kube: &Kube) -> Result<Vec<Deployment>, KubeError> {
        let namespace = self.namespace.as_deref();
        Ok(match &self.name {
            Some(name) => Vec::from_iter(kube.get(namespace.or(SYSTEM), name).await?),
            None => kube.list(namespace, &[]).await?.into_iter().filter(is_autoscaler).collect(),
        })
    }
}

pub(crate) async fn patch(
    kube: &Kube,
    deployment: &Deployment,
    patch: &Value,
) -> Result<(), KubeError> {
    let deployments = kube.api::<Deployment>(deployment.metadata.namespace.as_deref());
    deployments
        .patch(&deployment.name_any(), &PatchParams::default(), &Patch::Merge(patch))
        .await?;
    Ok(())
}

/// A line of a plan for each autoscaler that `kube/pause-autoscaler` is going to pause.
///
/// A plan does not fail for want of this list. The step that pauses them does.
pub async fn describe_pause(kube: &Kube) -> Vec<String> {
    let line = |it| format!("the autoscaler {} is paused meanwhile", state::name(it));
    match Search::default().find(kube).await {
        Ok(found) => found.iter().map(line).collect(),
        Err(error) => vec![format!("which autoscalers have to be paused is unknown: {error}")],
    }
}

//! Pods that their ReplicaSet has released, so that their successors start first.
//!
//! Their Node is marked before the first is released. So whoever lifts its cordon, in any run and on any
//! machine, finds them.

use http::StatusCode;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use replank_engine::StepError;
use serde_json::Value;

use super::evict::Evictions;
use crate::client::if_present;
use crate::nodes::api::{pods_on, update_node};
use crate::workloads::{eviction, successor};
use crate::{Kube, KubeError};

const MARK: &str = "replank/outgoing-pods";

pub(super) fn is_marked(node: &Node) -> bool {
    node.annotations().contains_key(MARK)
}

pub(super) async fn mark(kube: &Kube, node: &str) -> Result<(), KubeError> {
    update_node(kube, node, |node| drop(node.annotations_mut().insert(MARK.into(), "true".into())))
        .await
        .map(drop)
}

/// Gives the reason, if RBAC or admission denies it.
pub(super) async fn release(kube: &Kube, pod: &Pod) -> Result<Option<String>, StepError> {
    match patch(kube, pod, successor::release(pod)).await {
        Ok(()) => Ok(None),
        Err(KubeError::Status { status, .. }) if matches!(status.code, 400 | 403 | 422) => {
            Ok(Some(status.message.clone()))
        }
        Err(error) => Err(StepError::from(error)
            .context(format!("cannot start the successor of pod {}", eviction::name(pod)))),
    }
}

/// Gives each released pod that is left back to its ReplicaSet, which then deletes the one too many.
pub(super) async fn give_back(kube: &Kube, node: &str) -> Result<(), StepError> {
    for pod in
        pods_on(kube, node).await?.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none())
    {
        let Some(origin) = successor::released_from(pod) else { continue };
        if kube.get::<ReplicaSet>(pod.namespace().as_deref(), origin.replica_set).await?.is_some() {
            patch(kube, pod, successor::give_back(pod)).await?;
        } else if let Some(reason) = Evictions::discover(kube).await?.evict(pod).await? {
            let problem = format!(
                "pod {} has outlived its ReplicaSet, and cannot be evicted: {reason}",
                eviction::name(pod)
            );
            return Err(
                StepError::failed(problem).help("delete it, then run the same command again")
            );
        }
    }
    update_node(kube, node, |node| drop(node.annotations_mut().remove(MARK))).await?;
    Ok(())
}

async fn patch(kube: &Kube, pod: &Pod, patch: Option<Value>) -> Result<(), KubeError> {
    let Some(patch) = patch.map(Patch::Merge) else { return Ok(()) };
    let pods = kube.api::<Pod>(pod.namespace().as_deref());
    match if_present(pods.patch(&pod.name_any(), &PatchParams::default(), &patch).await) {
        // Another pod has its name by now.
        Err(error) if error.is(StatusCode::CONFLICT) && error.to_string().contains("UID") => Ok(()),
        result => result.map(drop),
    }
}

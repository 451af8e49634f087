//! Reads and writes of Nodes that several steps share.

use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use replank_engine::StepError;

use super::state::{
    awaits_other_members, is_uninitialized, kubelet_version, obstacle_to_pods, patch,
};
use crate::client::{api_resource, if_present};
use crate::{Kube, KubeError, SYSTEM};

/// The kubelet and the controllers write to a Node too, so a patch can lose a few races.
const ATTEMPTS: usize = 10;

/// Applies `change` to the Node as it is now, and gives the result, or `None` if there is no such Node.
pub async fn update_node(
    kube: &Kube,
    name: &str,
    change: impl Fn(&mut Node),
) -> Result<Option<Node>, KubeError> {
    let mut attempts_left = ATTEMPTS;
    loop {
        let Some(before) = kube.get::<Node>(None, name).await? else { return Ok(None) };
        let mut after = before.clone();
        change(&mut after);
        let Some(patch) = patch(&before, &after) else { return Ok(Some(before)) };
        attempts_left -= 1;
        let (nodes, patch) = (kube.api::<Node>(None), Patch::Merge(patch));
        match if_present(nodes.patch(name, &PatchParams::default(), &patch).await) {
            Err(lost_race) if lost_race.is(StatusCode::CONFLICT) && attempts_left > 0 => {}
            result => return result,
        }
    }
}

/// Applies `change` to every Node, with one request for each that it alters. Gives them as they were.
pub(crate) async fn update_all_nodes(
    kube: &Kube,
    change: impl Fn(&mut Node),
) -> Result<Vec<Node>, KubeError> {
    let nodes = kube.list::<Node>(None, &[]).await?;
    for before in &nodes {
        let mut after = before.clone();
        change(&mut after);
        if patch(before, &after).is_some() {
            update_node(kube, &before.name_any(), &change).await?;
        }
    }
    Ok(nodes)
}

/// Why the run cannot go on from this node, as words that follow its name.
pub async fn obstacle_to_service(
    kube: &Kube,
    node: &Node,
) -> Result<Option<&'static str>, KubeError> {
    if is_uninitialized(node) {
        let selector = "component in (kube-apiserver,cloud-controller-manager)";
        if awaits_other_members(node, &kube.list(SYSTEM, &[("labelSelector", selector)]).await?) {
            return Ok(None);
        }
    }
    Ok(obstacle_to_pods(node))
}

/// The Node, or a refusal if there is none.
pub async fn existing_node(kube: &Kube, name: &str) -> Result<Node, StepError> {
    kube.get(None, name).await?.ok_or_else(|| no_such_node(name))
}

/// The refusal for a Node that is not in the cluster.
pub fn no_such_node(name: &str) -> StepError {
    StepError::refused(format!("there is no node `{name}`"))
        .help("check the name with `kubectl get nodes`")
}

pub(crate) async fn pods_on(kube: &Kube, node: &str) -> Result<Vec<Pod>, KubeError> {
    kube.list(None, &[("fieldSelector", &format!("spec.nodeName={node}"))]).await
}

/// The kubelet's last sign of life, by its own clock. Only a change in it means anything.
pub(crate) async fn heartbeat(kube: &Kube, node: &Node) -> Result<Option<Timestamp>, KubeError> {
    // Before 1.14 there is no Lease, and the kubelet rewrites its status instead.
    let renewed = match kubelet_version(node) {
        Some(version) if (version.major(), version.minor()) < (1, 14) => None,
        _ => lease_renewal(kube, &node.name_any()).await?,
    };
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    Ok(renewed
        .or_else(|| conditions.filter_map(|it| Some(it.last_heartbeat_time.as_ref()?.0)).max()))
}

async fn lease_renewal(kube: &Kube, node: &str) -> Result<Option<Timestamp>, KubeError> {
    let read = async |api_version: &str| {
        let kind = api_resource(api_version, "Lease", "leases");
        if_present(kube.dynamic_api(&kind, Some("kube-node-lease")).get(node).await)
    };
    let lease = match read("coordination.k8s.io/v1").await {
        // On the way to 1.14, some API servers have only the beta.
        Err(too_old) if too_old.is(StatusCode::NOT_FOUND) => {
            read("coordination.k8s.io/v1beta1").await?
        }
        answer => answer?,
    };
    Ok(lease.and_then(|lease| lease.data["spec"]["renewTime"].as_str()?.parse().ok()))
}

/// Deletes the Node that has this UID. Another of the same name is left alone.
pub async fn delete_node(kube: &Kube, name: &str, uid: &str) -> Result<(), KubeError> {
    let this_one = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
    let params = DeleteParams::default().preconditions(this_one);
    match if_present(kube.api::<Node>(None).delete(name, &params).await) {
        Err(another) if another.is(StatusCode::CONFLICT) => Ok(()),
        result => result.map(drop),
    }
}

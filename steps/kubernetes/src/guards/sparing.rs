//! What a step makes sure of before it takes a node down.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, StepError};
use tokio::sync::MutexGuard;

use super::finished::guard_finished;
use crate::control_plane::watch::wait_for_quorum;
use crate::nodes::state::is_control_plane;
use crate::{Cluster, Kube};

/// Refuses unless the cluster can do without this node. For a control-plane node it gives the turn, to hold while that is down.
pub async fn guard_sparing<'a>(
    context: &'a Context,
    node: &Node,
) -> Result<Option<MutexGuard<'a, ()>>, StepError> {
    let mut turn = None;
    guard_finished(context, Some(&node.name_any())).await?;
    if is_control_plane(node) {
        turn = Some(control_plane_turn(context).await?);
        guard_quorum(context, &node.name_any()).await?;
    }
    Ok(turn)
}

/// Control-plane nodes go one at a time, whatever the workflow says.
pub async fn control_plane_turn(context: &Context) -> Result<MutexGuard<'_, ()>, StepError> {
    let turn = &Cluster::of(context)?.control_plane_turn;
    if turn.try_lock().is_err() {
        context.waiting("its turn, since control-plane nodes go one at a time");
    }
    Ok(turn.lock().await)
}

/// Refuses unless the other control-plane nodes can do without this one.
pub async fn guard_quorum(context: &Context, name: &str) -> Result<(), StepError> {
    let kube = Kube::of(context).await?.without_retries();
    wait_for_quorum(&kube, name, None).await
}

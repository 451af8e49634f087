//! What a step makes sure of before it takes a node down.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, ErrorKind, StepError};
use tokio::sync::MutexGuard;

use super::control_plane::masters;
use super::{Ports, QuorumWatch, guard_finished, look_at_masters};
use crate::Connection;
use crate::decide::node::is_master;

const PATIENCE: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Refuses unless the cluster can do without this node. For a master it gives the turn, to hold while that is down.
pub(crate) async fn guard_sparing<'a>(
    context: &'a Context,
    node: &Node,
) -> Result<Option<MutexGuard<'a, ()>>, StepError> {
    let mut turn = None;
    guard_finished(context, Some(&node.name_any())).await?;
    if is_master(node) {
        turn = Some(master_turn(context).await?);
        guard_quorum(context, &node.name_any()).await?;
    }
    Ok(turn)
}

/// Masters go one at a time, whatever the workflow says.
pub(crate) async fn master_turn(context: &Context) -> Result<MutexGuard<'_, ()>, StepError> {
    let turn = &Connection::of(context)?.master_turn;
    if turn.try_lock().is_err() {
        context.waiting("its turn, since masters go one at a time");
    }
    Ok(turn.lock().await)
}

/// Refuses unless the other masters can do without this one.
pub(crate) async fn guard_quorum(context: &Context, name: &str) -> Result<(), StepError> {
    let kube = Connection::kube(context).await?.without_retries();
    let quorum = QuorumWatch::new(context, Ports::default());
    let look = || async {
        let members = look_at_masters(&kube, &masters(&kube).await?, Ports::default()).await?;
        Ok(quorum.check(&kube, &members, name).await)
    };
    context.wait_until(PATIENCE, LOOK_EVERY, look).await.map_err(|error| match error.kind {
        ErrorKind::Transient => (error.context(format!("{name} cannot be taken down")))
            .with_kind(ErrorKind::Refused)
            .help("repair the other masters, then run the same command again"),
        _ => error,
    })
}

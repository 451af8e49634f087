//! The guard that every deletion of a machine passes.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, StepError};

use crate::Connection;
use crate::clients::arm::{Power, Vm};
use crate::decide::node::{is_cordoned, is_ready};

/// Refuses unless the machine is off, or its Node is cordoned and empty; and unless no workload's data goes with it.
pub(super) async fn guard_drained(
    context: &Context,
    name: &str,
    vm: &Vm,
    keeps_data_disks: bool,
) -> Result<(), StepError> {
    let Some(node) = Connection::kube(context).await?.get::<Node>(None, name).await? else {
        return Ok(());
    };
    if !keeps_data_disks {
        crate::kube::guard_local_data(context, &node).await?;
    }
    if vm.power == Some(Power::Off) {
        Ok(())
    } else {
        crate::kube::guard_drained(context, &node).await
    }
}

/// Azure takes its time over each write, and a pod that tolerates the cordon may have landed since the guard.
pub(super) async fn guard_still_drained(
    context: &Context,
    name: &str,
    vm: &Vm,
) -> Result<(), StepError> {
    let node = Connection::kube(context).await?.get::<Node>(None, name).await?;
    match node.filter(|it| vm.power != Some(Power::Off) && is_cordoned(it) && is_ready(it)) {
        Some(node) => crate::kube::guard_late_pods(context, &node).await,
        None => Ok(()),
    }
}

/// Refuses unless the node that takes the place of `name` is Ready.
pub(super) async fn guard_successor(
    context: &Context,
    name: &str,
    successor: &str,
) -> Result<(), StepError> {
    let node = Connection::kube(context).await?.get::<Node>(None, successor).await?;
    if node.is_some_and(|node| is_ready(&node)) {
        return Ok(());
    }
    Err(StepError::refused(format!("{name} stays, since its successor {successor} is not Ready"))
        .help("run the same command again, which looks at the successor anew"))
}

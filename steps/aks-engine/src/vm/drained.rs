//! The guard that every deletion of a machine passes.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::nodes::state::{is_cordoned, is_ready};

use crate::azure::{Power, Vm};

/// Refuses unless the machine is off, or its Node is cordoned and empty; and unless no workload's data goes with it.
pub(crate) async fn guard_drained(
    context: &Context,
    name: &str,
    vm: &Vm,
    keeps_data_disks: bool,
) -> Result<(), StepError> {
    let Some(node) = Kube::of(context).await?.get::<Node>(None, name).await? else {
        return Ok(());
    };
    if !keeps_data_disks {
        replank_kubernetes::drain::guards::guard_local_data(context, &node).await?;
    }
    if vm.power == Some(Power::Off) {
        Ok(())
    } else {
        replank_kubernetes::drain::guards::guard_drained(context, &node).await
    }
}

/// Azure takes its time over each write, and a pod that tolerates the cordon may have landed since the guard.
pub(crate) async fn guard_still_drained(
    context: &Context,
    name: &str,
    vm: &Vm,
) -> Result<(), StepError> {
    let node = Kube::of(context).await?.get::<Node>(None, name).await?;
    match node.filter(|it| vm.power != Some(Power::Off) && is_cordoned(it) && is_ready(it)) {
        Some(node) => replank_kubernetes::drain::guards::guard_late_pods(context, &node).await,
        None => Ok(()),
    }
}

/// Refuses unless the node that takes the place of `name` is Ready.
pub(crate) async fn guard_successor(
    context: &Context,
    name: &str,
    successor: &str,
) -> Result<(), StepError> {
    let node = Kube::of(context).await?.get::<Node>(None, successor).await?;
    if node.is_some_and(|node| is_ready(&node)) {
        return Ok(());
    }
    Err(StepError::refused(format!("{name} stays, since its successor {successor} is not Ready"))
        .help("run the same command again, which looks at the successor anew"))
}

//! The guard that every deletion of a machine passes.

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, StepError};

use crate::Connection;
use crate::clients::arm::{Power, Vm};
use crate::decide::eviction;
use crate::decide::node::{is_cordoned, is_ready};
use crate::kube::pods_on;

/// Refuses unless the machine is off, or its Node is cordoned and empty.
pub(super) async fn guard_drained(context: &Context, name: &str, vm: &Vm) -> Result<(), StepError> {
    let kube = Connection::kube(context).await?;
    let node = kube.get::<Node>(None, name).await?;
    let Some(node) = node.filter(|_| vm.power != Some(Power::Off)) else { return Ok(()) };
    let pods = pods_on(&kube, name).await?;
    // On a node that is not Ready, an evicted pod stays terminating for ever.
    let mut alive =
        pods.iter().filter(|pod| is_ready(&node) || pod.metadata.deletion_timestamp.is_none());
    let fault = alive
        .find(|pod| eviction::would_be_killed(pod))
        .map(|pod| format!("pod {} runs on it", eviction::name(pod)));
    match fault.or((!is_cordoned(&node)).then(|| "it is not cordoned".to_owned())) {
        Some(fault) => Err(StepError::refused(format!("{name} is not drained: {fault}"))
            .help("run `kube/drain` first")),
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

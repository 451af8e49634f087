//! The nodes that a run has finished. If one of them fails, the rest would too, so no further node is taken.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::host::Deadline;
use replank_engine::{Check, Context, ErrorKind, StepError};

use super::failed::{Failed, describe, failed, must_wait};
use crate::control_plane::members::{Ports, look_at_members};
use crate::control_plane::quorum::Member;
use crate::nodes::marks::Mark;
use crate::nodes::state::is_control_plane;
use crate::{Cluster, Kube, KubeError};

/// Long enough for a restart of a kubelet or of a static pod.
const PATIENCE: Duration = Duration::from_secs(120);
/// Also for how long a good answer holds, so that the machines of one wave share one list of the Nodes.
const LOOK_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Finished {
    names: BTreeSet<String>,
    all_serve: Option<Deadline>,
}

pub(crate) async fn note_finished(
    context: &Context,
    names: impl IntoIterator<Item = String>,
) -> Result<(), StepError> {
    Cluster::of(context)?.finished.lock().await.names.extend(names);
    Ok(())
}

/// The nodes that this run counts as finished.
pub async fn finished_names(context: &Context) -> Result<BTreeSet<String>, StepError> {
    Ok(Cluster::of(context)?.finished.lock().await.names.clone())
}

/// Those of `names` that do not serve, and every Node.
pub async fn look_for_failed(
    kube: &Kube,
    names: &BTreeSet<String>,
) -> Result<(Vec<Failed>, Vec<Node>), KubeError> {
    let nodes = kube.list::<Node>(None, &[]).await?;
    let control_plane = nodes.iter().filter(|node| is_control_plane(node)).map(Node::name_any);
    let control_plane = Vec::from_iter(control_plane.filter(|name| names.contains(name)));
    let members: Vec<Member> = match control_plane.is_empty() {
        true => Vec::new(),
        false => look_at_members(&kube.without_retries(), &control_plane, Ports::default()).await?,
    };
    Ok((failed(names, &nodes, &members), nodes))
}

/// Refuses unless the nodes that this run has finished still serve. `next` is the node that is about to be taken.
pub async fn guard_finished(context: &Context, next: Option<&str>) -> Result<(), StepError> {
    guard(context, next, |_| false).await
}

/// The same before a drain. One that an earlier run began goes on, since the node's machine may be gone and need building.
pub(crate) async fn guard_drain(context: &Context, node: &str) -> Result<(), StepError> {
    guard(context, Some(node), |it| it.name_any() == node && Mark::Cordoned.is_on(it)).await
}

async fn guard(
    context: &Context,
    next: Option<&str>,
    is_exempt: impl Fn(&Node) -> bool + Copy,
) -> Result<(), StepError> {
    let state = &Cluster::of(context)?.finished;
    let look = |is_patient: bool| async move {
        let mut finished = state.lock().await;
        if finished.names.is_empty() || finished.all_serve.is_some_and(|it| !it.has_passed()) {
            return Ok(Check::Done(()));
        }
        let kube = Kube::of(context).await?;
        let kube = if is_patient { kube } else { kube.without_retries() };
        let (failed, nodes) = look_for_failed(&kube, &finished.names).await?;
        finished.all_serve = failed.is_empty().then(|| context.clock().deadline(LOOK_EVERY));
        Ok(match must_wait(next, &failed, &nodes) && !nodes.iter().any(is_exempt) {
            true => Check::Waiting(format!("finished nodes to serve again: {}", describe(&failed))),
            false => Check::Done(()),
        })
    };
    // An outage of the API gets its usual time, which is longer than a node's.
    if let Ok::<_, StepError>(Check::Done(())) = look(true).await {
        return Ok(());
    }
    context.wait_until(PATIENCE, LOOK_EVERY, || look(false)).await.map_err(|error| match error.kind {
        ErrorKind::Transient => (error.context("no further node is taken out of service"))
            .with_kind(ErrorKind::Refused)
            .help("find out why they failed, since the rest may fail alike; then run the same command again"),
        _ => error,
    })
}

//! Before a drain: whether a controller manager and a scheduler are at work.
//!
//! Without them an evicted pod gets no replacement and stays among its Service's endpoints, so
//! requests are lost. A Ready Node does not show it, since a leader takes a while to be replaced.

use std::collections::BTreeMap;
use std::time::Duration;

use http::StatusCode;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Endpoints, Node, Pod};
use kube::ResourceExt;
use replank_engine::host::Deadline;
use replank_engine::{Check, Context, ErrorKind, StepError, TimeSpan};
use tokio::sync::Mutex;

use super::leaders::{Term, is_restarting};
use crate::nodes::state::is_control_plane;
use crate::workloads::eviction;
use crate::{Kube, KubeError, SYSTEM};

const COMPONENTS: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A component that elects no leader has no record to go by, and is not waited for. `false` if it goes on without them.
pub async fn wait_for_controllers(
    context: &Context,
    kube: &Kube,
    node: &Node,
    limit: TimeSpan,
) -> Result<bool, StepError> {
    if limit.0.is_zero() {
        return Ok(true);
    }
    let kube = kube.without_retries();
    // By component: its term as last seen, and for how long its last renewal counts.
    let seen = Mutex::new(BTreeMap::<&str, (Term, Option<Deadline>)>::new());
    let look = || async {
        let (mut seen, mut objection, mut now) = (seen.lock().await, None, None);
        for component in COMPONENTS {
            let Some(term) = term_of(&kube, component).await? else { continue };
            let (last, fresh) = seen.entry(component).or_insert((term, None));
            if std::mem::replace(last, term).renewed != term.renewed {
                *fresh = Some(context.clock().deadline(term.counts_for));
            }
            now = now.max(term.renewed);
            if fresh.is_none_or(|fresh| fresh.has_passed()) {
                objection.get_or_insert(format!("a {component} to renew its lease"));
            } else if term.has_just_begun() {
                objection.get_or_insert(format!("the new leader of {component} to start its work"));
            }
        }
        if let Some(now) = now.filter(|_| objection.is_none()) {
            let pods = kube.list::<Pod>(SYSTEM, &[("labelSelector", "tier=control-plane")]).await?;
            let restarting = pods.iter().find(|pod| is_restarting(pod, now));
            objection = restarting.map(|pod| format!("pod {} to be ready", eviction::name(pod)));
        }
        Ok(objection.map_or(Check::Done(true), Check::Waiting))
    };
    match context.wait_briskly(limit.0, LOOK_EVERY, look).await {
        // Rebuilding this control-plane node may be the very repair.
        Err(error) if error.kind == ErrorKind::Transient && is_control_plane(node) => {
            context.warn(format!("{error}; going on with the control-plane node {} all the same", node.name_any()));
            Ok(false)
        }
        result => result.map_err(|error| {
            error.help("evicted pods would not be replaced; repair the control plane, then run the same command again")
        }),
    }
}

async fn term_of(kube: &Kube, component: &str) -> Result<Option<Term>, KubeError> {
    match kube.get::<Lease>(SYSTEM, component).await {
        Ok(Some(lease)) => return Ok(Some(Term::of_lease(lease))),
        // Before 1.14 the whole kind is missing.
        Err(error) if !error.is(StatusCode::NOT_FOUND) => return Err(error),
        _ => {}
    }
    Ok(kube.get::<Endpoints>(SYSTEM, component).await?.as_ref().and_then(Term::of_endpoints))
}

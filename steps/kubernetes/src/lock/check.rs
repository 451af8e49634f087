//! The checks that keep a run without the lock from changing the cluster. No step calls them.
//!
//! The engine asks before each changing step, and the clients before each of that step's writes and SSH commands.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use replank_engine::host::Host;
use replank_engine::{ClusterGuard, Context, Effect, StepError};

use super::hold::{Unconfirmed, confirm, hear_requests};
use crate::{Cluster, Kube, KubeError};

/// Enough for a load balancer to offer another API server, and too little to hold up a repair.
const SHORT_PATIENCE: Duration = Duration::from_secs(10);

/// What a change needs, besides that no other run is seen to hold the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// The lock must be read. An outage is waited out.
    Answer,
    /// The lock must be read unless the API is down, for a change that may be what brings it back.
    AnswerOrOutage,
    /// Nothing, for a change that may have no part in the cluster.
    Nothing,
}

pub(super) struct LockCheck;

#[async_trait]
impl ClusterGuard for LockCheck {
    async fn before_change(&self, context: &Context) -> Result<(), StepError> {
        check_lock(context, Needs::Nothing).await
    }

    async fn before_turn(&self, context: &Context) -> Result<(), StepError> {
        hear_requests(context).await
    }

    async fn cluster_uid(&self, host: &Host) -> Option<String> {
        host.client::<Cluster>()?.ask_known_address_for_uid(host.clock).await
    }
}

/// [`Needs::Answer`], with the patience of `kube`. It is boxed since it makes requests itself.
pub(crate) fn check_lock_with(kube: &Kube) -> BoxFuture<'_, Result<(), StepError>> {
    Box::pin(async move {
        match kube.context().effect() {
            Effect::Changes => Ok(confirm(kube).await?),
            Effect::Reads | Effect::Waits => Ok(()),
        }
    })
}

/// Refuses a changing step while another run holds the cluster's lock.
pub async fn check_lock(context: &Context, needs: Needs) -> Result<(), StepError> {
    let cluster = Cluster::of(context).ok().filter(|it| it.has_cluster());
    let Some(cluster) = cluster.filter(|_| context.effect() == Effect::Changes) else {
        return Ok(());
    };
    if needs == Needs::Answer {
        return check_lock_with(&Kube::of(context).await?).await;
    }
    let contact = &cluster.contact;
    if contact.is_down() {
        return Ok(());
    }
    let attempt = contact.attempt(context.clock());
    let kube = match Kube::of(context).await {
        Err(_) if needs == Needs::Nothing => return Ok(()),
        kube => kube?,
    };
    let mut result = confirm(&kube.without_retries()).await;
    if matches!(result, Err(Unconfirmed::Unreadable(_))) && contact.has_answered() {
        result = confirm(&kube.retrying_for(SHORT_PATIENCE)).await;
    }
    match result {
        Err(Unconfirmed::Unreadable(error)) if error.is_transient() || needs == Needs::Nothing => {
            if error.is_transient() || matches!(error, KubeError::Expired { .. }) {
                contact.note_unanswered(attempt);
            }
            context.log(format!("going on, though the cluster's lock cannot be read: {error}"));
            Ok(())
        }
        result => Ok(result?),
    }
}

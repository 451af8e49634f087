//! The lock across a restore of etcd, which takes the API away and brings an old Lease back.

use replank_engine::{Context, StepError};

use super::hold::RACES;
use super::lease::Annotations;
use crate::{Cluster, Kube};

/// Stops this process from reading and renewing the lock. The caller must keep other runs out by other means.
///
/// Until [`reclaim`], what answers at the API's address is nothing, or an empty cluster, or the past.
pub async fn set_aside(context: &Context) -> Result<(), StepError> {
    Cluster::of(context)?.lock.lock().await.is_set_aside = true;
    Ok(())
}

/// Ends [`set_aside`] where the data has stayed as it was.
pub async fn take_up(context: &Context) -> Result<(), StepError> {
    Cluster::of(context)?.lock.lock().await.is_set_aside = false;
    Ok(())
}

/// Ends [`set_aside`] on restored data, in which every later write has a revision of `restored_at` or more.
///
/// A Lease from before that names a run of the backup's time, so it is made to say what this run holds. A later one
/// stands, and counts as it always does.
pub async fn reclaim(kube: &Kube, restored_at: u64) -> Result<(), StepError> {
    let (context, kube) = (kube.context(), &kube.for_the_lock());
    let mut state = Cluster::of(context)?.lock.lock().await;
    let (kind, run) = (state.kind(kube).await?, context.run_name());
    for _ in 0..RACES {
        let reading = kind.read(kube).await?;
        let revision = reading.revision.as_ref().and_then(|(_, it)| it.parse::<u64>().ok());
        // What was asked of that run is not asked of this one.
        if revision >= Some(restored_at)
            || kind.write(kube, &reading, &run, state.held, &Annotations::default()).await?
        {
            state.is_set_aside = false;
            return Ok(());
        }
    }
    Err(StepError::transient("could not take the cluster's lock in the restored data"))
}

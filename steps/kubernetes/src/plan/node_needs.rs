//! What the workloads ask of a plan.
//!
//! A plan does not fail for want of these lists. `kube/inspect-workloads` blocks if it cannot read them either.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use replank_engine::{Context, StepError};

use crate::Kube;
use crate::forecast::{nodes_with_holds, tied_nodes};
use crate::workloads::WorkloadId;
use crate::workloads::cache::{Scope, WorkloadCache};

/// The nodes with a pod that a drain waits for.
pub async fn nodes_to_drain_last(context: &Context) -> BTreeSet<String> {
    let cache = Box::pin(WorkloadCache::look_patiently(context, Scope::Everything)).await;
    cache.map(|cache| nodes_with_holds(&cache.objects, context.clock().now())).unwrap_or_default()
}

/// The nodes that a workload is tied to by name.
pub async fn nodes_to_keep_named(context: &Context) -> BTreeMap<String, WorkloadId> {
    let look = async {
        let nodes = Kube::of(context).await?.list::<Node>(None, &[]).await?;
        let cache = Box::pin(WorkloadCache::look_patiently(context, Scope::Everything)).await?;
        Ok::<_, StepError>(tied_nodes(&cache.objects, &nodes))
    };
    look.await.unwrap_or_default()
}

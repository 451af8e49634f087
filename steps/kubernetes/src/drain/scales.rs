//! Asking a controller that is not watched, such as an operator's, whether it still wants its replicas.

use std::collections::BTreeMap;
use std::time::Duration;

use replank_engine::host::Deadline;
use replank_engine::{Context, StepError};
use serde_json::json;

use super::order::Displacement;
use crate::objects::kinds::KindName;
use crate::objects::object::Target;
use crate::workloads::WorkloadId;
use crate::{Cluster, Kube, KubeError};

const ASK_EVERY: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Scales(BTreeMap<WorkloadId, Deadline>);

impl Scales {
    /// For a workload that is being waited for. Without an answer, it is taken to want what it had.
    pub async fn ask(
        &mut self,
        context: &Context,
        kube: &Kube,
        workload: &WorkloadId,
        displacement: &Displacement,
    ) -> Option<u32> {
        let api_version = displacement.api_version.as_ref()?;
        let due = self.0.entry(workload.clone()).or_insert(context.clock().deadline(ASK_EVERY));
        if !due.has_passed() {
            return None;
        }
        *due = context.clock().deadline(ASK_EVERY);
        let replicas = replicas(kube, workload, api_version).await.ok()??;
        Cluster::of(context).ok()?.drains().scaled_to(workload, replicas);
        Some(replicas)
    }
}

async fn replicas(
    kube: &Kube,
    workload: &WorkloadId,
    api_version: &str,
) -> Result<Option<u32>, StepError> {
    let kind = json!({"apiVersion": api_version, "kind": workload.kind.split('.').next()});
    let kind = KindName::of(&kind).find(kube).await?;
    let target = Target::new(kind, Some(&workload.namespace), &workload.name);
    let Some(owner) = target.read(kube).await? else {
        return Ok(Some(0));
    };
    if !owner["metadata"]["deletionTimestamp"].is_null() {
        return Ok(Some(0));
    }
    let mut count = owner["spec"]["replicas"].as_u64();
    if count.is_none() {
        // Its definition says which field that is, such as CloudNativePG's `instances`.
        let scale = target.api(kube).get_subresource("scale", &target.name).await;
        count = scale.map_err(KubeError::from)?.data["spec"]["replicas"].as_u64();
    }
    Ok(count.and_then(|it| it.try_into().ok()))
}

//! After a drain: whether the pods that took the evicted ones' places have come up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use replank_engine::{Check, Context, StepError, TimeSpan};

use crate::clients::Kube;
use crate::decide::eviction::{self, is_ready, workload};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// The workloads that have a ready pod on a node, and their pods elsewhere that were down before the drain.
pub(super) struct Displaced {
    /// The UIDs of their controllers, by namespace.
    workloads: BTreeMap<String, BTreeSet<String>>,
    down_before: BTreeSet<String>,
}

impl Displaced {
    pub async fn before_drain(
        context: &Context,
        kube: &Kube,
        on_node: &[Pod],
    ) -> Result<Self, StepError> {
        let mut displaced = Self { workloads: BTreeMap::new(), down_before: BTreeSet::new() };
        for (namespace, uid) in on_node
            .iter()
            .filter(|pod| is_ready(pod))
            .filter_map(|pod| pod.namespace().zip(workload(pod)))
        {
            displaced.workloads.entry(namespace).or_default().insert(uid.to_owned());
        }
        for pod in displaced.down(kube).await? {
            context.log(format!(
                "pod {} was not ready before the drain, and is not waited for",
                eviction::name(&pod)
            ));
            displaced.down_before.extend(pod.uid());
        }
        Ok(displaced)
    }

    /// No count is compared, so a workload that scales or rolls out meanwhile holds nothing up.
    pub async fn wait(
        &self,
        context: &Context,
        kube: &Kube,
        limit: TimeSpan,
    ) -> Result<(), StepError> {
        let look = || async {
            Ok(match self.down(kube).await?.first() {
                Some(pod) => Check::Waiting(format!(
                    "pod {}, which replaces an evicted one, to be ready",
                    eviction::name(pod)
                )),
                None => Check::Done(()),
            })
        };
        context.wait_until(limit.0, LOOK_EVERY, look).await.map_err(|error| {
            error.help("find out why with `kubectl describe pod`; a `workload_timeout` of 0s does not wait for such pods")
        })
    }

    async fn down(&self, kube: &Kube) -> Result<Vec<Pod>, StepError> {
        let mut down = Vec::new();
        for (namespace, workloads) in &self.workloads {
            down.extend(kube.list::<Pod>(Some(namespace), &[]).await?.into_iter().filter(|pod| {
                let counts =
                    pod.metadata.deletion_timestamp.is_none() && !eviction::is_finished(pod);
                let is_new = pod.uid().is_none_or(|uid| !self.down_before.contains(&uid));
                counts
                    && is_new
                    && !is_ready(pod)
                    && workload(pod).is_some_and(|uid| workloads.contains(uid))
            }));
        }
        Ok(down)
    }
}

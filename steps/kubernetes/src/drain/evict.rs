//! The Eviction API.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::PostParams;
use replank_engine::StepError;
use serde_json::{Value, json};

use crate::client::if_present;
use crate::workloads::eviction;
use crate::workloads::eviction::Refusal;
use crate::{Kube, KubeError};

pub(crate) struct Evictions {
    kube: Kube,
    api_version: String,
}

impl Evictions {
    /// `policy/v1` from 1.22, and `policy/v1beta1` before. Without either, a drain would have to ignore budgets.
    pub async fn discover(kube: &Kube) -> Result<Self, StepError> {
        let core = kube.client().list_core_api_resources("v1").await.map_err(KubeError::from)?;
        let entry =
            core.resources.iter().find(|resource| resource.name == "pods/eviction").ok_or_else(
                || {
                    StepError::refused(
                        "this API server does not offer evictions, so budgets cannot be honoured",
                    )
                },
            )?;
        let api_version = format!("policy/{}", entry.version.as_deref().unwrap_or("v1beta1"));
        Ok(Self { kube: kube.without_retries(), api_version })
    }

    /// Gives what is in the way, if the pod may not go yet.
    pub async fn evict(&self, pod: &Pod) -> Result<Option<String>, StepError> {
        let (namespace, name) = (pod.namespace(), pod.name_any());
        // The UID keeps a retry from hitting a StatefulSet's next pod of the same name.
        let body = json!({"apiVersion": self.api_version, "kind": "Eviction", "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid()}}});
        // `Api::evict` names no version, which an old server may need.
        let (pods, params) = (self.kube.api::<Pod>(namespace.as_deref()), PostParams::default());
        let evicted = pods.create_subresource::<_, Value>("eviction", &name, &params, &body).await;
        let Err(error) = if_present(evicted) else { return Ok(None) };
        let KubeError::Status { status, .. } = &error else { return Err(error.into()) };
        match eviction::read_refusal(status) {
            Refusal::NotYet(reason) => Ok(Some(reason)),
            Refusal::Never => Err(StepError::failed(format!(
                "pod {} cannot be evicted: {}",
                eviction::name(pod),
                status.message
            ))
            .help("remove the cause, then run the same command again")),
        }
    }
}

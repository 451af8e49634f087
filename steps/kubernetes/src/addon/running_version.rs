//! `addon/running-version`.

use k8s_openapi::api::core::v1::Pod;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, Version};
use serde_json::json;

use super::containers::{image_of, no_such_container};
use super::versions::version_of;
use super::workload::Workload;
use crate::Kube;
use crate::rollout::step::selector_of;
use crate::workloads::eviction::is_finished;

/// Gives the lowest version of a container's image, among a workload's pods and its template.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    workload: Workload,
    /// The container's name.
    container: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The version, or nothing if there is no such workload. A pod that has ended or is terminating does not count.
    version: Option<Version>,
}

pub(super) struct RunningVersion;

impl Step for RunningVersion {
    const NAME: &'static str = "addon/running-version";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name", "container"], Some("version")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { workload, container }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let target = workload.find(&kube).await?;
        let Some(live) = target.read(&kube).await? else { return Ok(Outputs { version: None }) };
        let image = image_of(&live, &container);
        let mut lowest = version_of(
            image.ok_or_else(|| no_such_container(std::slice::from_ref(&live), &container))?,
        )?;
        let selected = [("labelSelector", &*selector_of(&live))];
        let pods = kube.list::<Pod>(target.namespace.as_deref(), &selected).await?;
        for pod in
            pods.iter().filter(|it| !is_finished(it) && it.metadata.deletion_timestamp.is_none())
        {
            if let Some(image) = image_of(&json!(pod), &container) {
                lowest = lowest.min(version_of(image)?);
            }
        }
        Ok(Outputs { version: Some(lowest) })
    }
}

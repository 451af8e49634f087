//! `aks-engine/inspect-templates`.

use k8s_openapi::api::core::v1::{PersistentVolume, Pod};
use kube::ResourceExt;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError, Version};
use replank_kubernetes::Kube;
use replank_kubernetes::control_plane::members::api_server_pods;

use super::boot_data::versions;
use super::flags::{
    loses_cloud_provider, loses_in_tree_volumes, removed_flags, unconfigured_flags,
};
use super::{Generated, Templates};
use crate::ApiModel;
use crate::capacity::needs::missing_parameters;
use crate::names::MASTER;

const IN_TREE_VOLUMES: &str = "in_tree_volumes";

/// The checks of what the templates would break or lose: `parameters`, `boot_versions`, `removed_flags`, `unconfigured_flags` and `in_tree_volumes`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The pools that get new machines, of which the control-plane nodes are `master`.
    pools: Vec<String>,
}

pub(super) struct InspectTemplates;

impl Step for InspectTemplates {
    const NAME: &'static str = "aks-engine/inspect-templates";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] =
        &["boot_versions", "parameters", "removed_flags", "unconfigured_flags"];
    const CHECKS_UNLESS_REPAIRING: &'static [&'static str] = &["in_tree_volumes"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(
        &self,
        context: &Context,
        Inputs { templates, pools }: Inputs,
    ) -> Result<Findings, StepError> {
        let (generated, current) = (templates.open(context)?, ApiModel::of(context)?);
        let missing = missing_parameters(&generated.template, &generated.parameters).into_iter();
        let mut findings = Vec::from_iter(missing.map(|name| {
            let fix = "add it to azuredeploy.parameters.json, or generate the templates again";
            Blocker.finding(
                "parameters",
                format!("parameter {name}"),
                "it has no value and no default",
                fix,
            )
        }));
        for pool in &pools {
            findings.extend(boot_versions(&generated, pool, &templates.version));
            let removed = Vec::from_iter(removed_flags(&generated.model, pool));
            findings.extend((!removed.is_empty()).then(|| {
                let problem = format!(
                    "the templates give it what {} has dropped: {}",
                    templates.version,
                    removed.join(", ")
                );
                Blocker.finding(
                    "removed_flags",
                    format!("pool {pool}"),
                    problem,
                    "take that out of the apimodel, and generate the templates again",
                )
            }));
            findings.extend(loses_cloud_provider(&current, &generated.model, pool).then(|| {
                Blocker.finding(
                    "removed_flags",
                    format!("pool {pool}"),
                    format!("its kubelets would get --cloud-provider=azure, which {} has dropped", templates.version),
                    "set `useCloudControllerManager` in the apimodel, and generate the templates again",
                )
            }));
        }
        if !pools.is_empty() && loses_in_tree_volumes(&current, &generated.model) {
            findings.extend(in_tree_volumes(context).await.unwrap_or_else(|error| {
                vec![Blocker.unless_refused(IN_TREE_VOLUMES, "the cluster's volumes", error)]
            }));
        }
        if pools.iter().any(|pool| pool == MASTER) {
            findings.extend(lost_flags(context, &generated).await?);
        }
        Ok(Findings::from_iter(findings))
    }
}

fn boot_versions(generated: &Generated, pool: &str, target: &Version) -> Vec<Finding> {
    let windows = generated.model.pools.iter().any(|it| it.name == pool && it.windows);
    let finding = |(component, version): (&str, Option<Version>)| {
        let (severity, problem, fix) = match version {
            Some(version) if version == *target => return None,
            Some(version) => (
                Blocker,
                format!("its boot data starts {component} {version}, not {target}"),
                "let replank run the generator, or take the old images out of the apimodel and generate the templates again",
            ),
            None => (
                Warning,
                format!(
                    "the check could not run: its boot data does not say which {component} it starts"
                ),
                "see for yourself that the templates name the right image",
            ),
        };
        Some(severity.finding("boot_versions", format!("pool {pool}"), problem, fix))
    };
    versions(&generated.template, &generated.parameters, pool, windows)
        .into_iter()
        .filter_map(finding)
        .collect()
}

async fn in_tree_volumes(context: &Context) -> Result<Vec<Finding>, StepError> {
    let kube = Kube::of(context).await?;
    let volumes = kube.list::<PersistentVolume>(None, &[]).await?.into_iter();
    let volumes = volumes
        .filter(|volume| volume.spec.as_ref().is_some_and(|spec| spec.azure_disk.is_some()))
        .map(|volume| format!("PersistentVolume {}", volume.name_any()));
    let names_a_disk = |pod: &Pod| {
        let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        volumes.any(|volume| volume.azure_disk.is_some())
    };
    let pods = kube.list::<Pod>(None, &[]).await?.into_iter().filter(names_a_disk);
    let pods =
        pods.map(|pod| format!("pod {}/{}", pod.namespace().unwrap_or_default(), pod.name_any()));
    let finding = |object| {
        Blocker.finding(
            IN_TREE_VOLUMES,
            object,
            "it uses an in-tree `azureDisk`, which Hub's external cloud provider cannot attach, so its pods would stay down",
            "back it up and set its reclaim policy to Retain; then waive this check, and after the upgrade make the volume again for the Azure Disk CSI driver",
        )
    };
    Ok(volumes.chain(pods).map(finding).collect())
}

async fn lost_flags(context: &Context, generated: &Generated) -> Result<Vec<Finding>, StepError> {
    const CHECK: &str = "unconfigured_flags";
    let (kube, current) = (Kube::of(context).await?, ApiModel::of(context)?);
    let pods = match api_server_pods(&kube).await {
        Ok(pods) => pods,
        Err(error) => {
            return Ok(vec![Warning.unless_refused(CHECK, "the API servers", error.into())]);
        }
    };
    let findings = pods.into_iter().filter_map(|(node, pod)| {
        let flags = Vec::from_iter(unconfigured_flags(&pod, [&current, &generated.model]));
        let problem = format!(
            "its API server would lose flags that are in no apimodel: {}",
            flags.join(", ")
        );
        (!flags.is_empty()).then(|| {
            Blocker.finding(
                CHECK,
                node,
                problem,
                "add them to `apiServerConfig`, and generate the templates again",
            )
        })
    });
    Ok(findings.collect())
}

//! `aks-engine/inspect-templates`.

use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError, Version};

use super::templates::{Generated, Templates};
use crate::Connection;
use crate::decide::boot_data::versions;
use crate::decide::flags::{removed_flags, unconfigured_flags};
use crate::decide::names::MASTER;
use crate::decide::needs::missing_parameters;
use crate::kube::api_server_pods;

/// The checks of what the templates would break or lose: `parameters`, `boot_versions`, `removed_flags` and `unconfigured_flags`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
    /// The pools that get new machines, of which the masters are `master`.
    pools: Vec<String>,
}

pub(super) struct InspectTemplates;

impl Step for InspectTemplates {
    const NAME: &'static str = "aks-engine/inspect-templates";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(
        &self,
        context: &Context,
        Inputs { templates, pools }: Inputs,
    ) -> Result<Findings, StepError> {
        let generated = templates.open(context)?;
        let missing = missing_parameters(&generated.template, &generated.parameters).into_iter();
        let mut findings = Vec::from_iter(missing.map(|name| {
            let remedy = "add it to azuredeploy.parameters.json, or generate the templates again";
            Blocker.finding(
                "parameters",
                format!("parameter {name}"),
                "it has no value and no default",
                remedy,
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
        let (severity, problem, remedy) = match version {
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
        Some(severity.finding("boot_versions", format!("pool {pool}"), problem, remedy))
    };
    versions(&generated.template, &generated.parameters, pool, windows)
        .into_iter()
        .filter_map(finding)
        .collect()
}

async fn lost_flags(context: &Context, generated: &Generated) -> Result<Vec<Finding>, StepError> {
    const CHECK: &str = "unconfigured_flags";
    let (kube, current) = (Connection::kube(context).await?, Connection::api_model(context)?);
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

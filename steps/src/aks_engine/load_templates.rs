//! `aks-engine/load-templates`.

use std::path::PathBuf;

use replank_engine::{Context, Effect, Step, StepError, Version};

use super::templates::{Generated, Templates};
use crate::decide::json::text;
use crate::{ApiModel, Connection};

/// Reads the generator's output, and refuses unless it is for this cluster, with the same keys and master addresses.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The folder with `apimodel.json`, `azuredeploy.json` and `azuredeploy.parameters.json`. Without it, the apimodel's.
    dir: Option<PathBuf>,
    /// The Kubernetes version that they must install.
    version: Version,
}

pub(super) struct LoadTemplates;

impl Step for LoadTemplates {
    const NAME: &'static str = "aks-engine/load-templates";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Templates;

    async fn run(
        &self,
        context: &Context,
        Inputs { dir, version }: Inputs,
    ) -> Result<Templates, StepError> {
        let current = Connection::api_model(context)?;
        let beside_the_api_model =
            Connection::of(context)?.api_model_path()?.parent().map(PathBuf::from);
        let dir = dir.or(beside_the_api_model).unwrap_or_default();
        if version.patch().is_none() {
            return Err(StepError::refused(format!("{version} is not a full version"))
                .help(format!("give the patch too, as in {version}.3")));
        }
        let generated = Generated::read(context, &dir, &version)?;
        let mismatch = |what: String| {
            StepError::refused(format!("the templates in {} {what}", dir.display()))
                .help(format!("generate them from this cluster's apimodel.json at {version}, and name their folder with --template-dir"))
        };
        let tag = text(&generated.template, &["variables", "orchestratorNameVersionTag"])
            .and_then(|tag| tag.split_once(':'));
        let tagged = tag.and_then(|(_, version)| version.parse::<Version>().ok());
        if let Some(other) =
            tagged.iter().chain([generated.model.version()]).find(|other| **other != version)
        {
            return Err(mismatch(format!("are for {other}, not {version}")));
        }
        if let Some(field) = first_difference(&current, &generated.model) {
            return Err(mismatch(format!(
                "are not for this cluster: their `{field}` differs from the apimodel's"
            )));
        }
        let given = text(&generated.parameters, &["nameSuffix", "value"]);
        let name_suffix =
            given.or(text(&generated.template, &["parameters", "nameSuffix", "defaultValue"]));
        let name_suffix = name_suffix
            .ok_or_else(|| mismatch("have no `nameSuffix` parameter".to_owned()))?
            .to_owned();
        Ok(Templates { digest: generated.digest(), dir, version, name_suffix })
    }
}

/// A master built with any of these changed could not rejoin.
fn first_difference(current: &ApiModel, generated: &ApiModel) -> Option<String> {
    let masters =
        ["dnsPrefix", "count", "firstConsecutiveStaticIP"].map(|key| ["masterProfile", key]);
    let keys = ["caCertificate", "apiServerPrivateKey"].map(|key| ["certificateProfile", key]);
    let differs = |path: &[&str; 2]| current.property(path) != generated.property(path);
    masters.into_iter().chain(keys).find(differs).map(|path| path.join("."))
}

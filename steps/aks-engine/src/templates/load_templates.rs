//! `aks-engine/load-templates`.

use std::path::PathBuf;

use replank_engine::{Context, Effect, Step, StepError, Version};

use super::generate_templates::note_of;
use super::recipe::edits::deployed_credential;
use super::{Templates, edited_model, own, require_patch};
use crate::ApiModel;

/// Reads the generator's output, and refuses unless it is for this cluster, with the same keys and control-plane node addresses.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The folder with `apimodel.json`, `azuredeploy.json` and `azuredeploy.parameters.json`, or with them in `VERSION/`. Without it, the one that `aks-engine/generate-templates` gave earlier in this run, or else the cluster's own, which are refused if the apimodel has been edited since.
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
        let current = ApiModel::of(context)?;
        require_patch(&version)?;
        let files = &*context.host().files;
        let Some(dir) = dir.or(context.recall_for_run(&note_of(&version))?) else {
            let templates = own(context, &version)?;
            if edited_model(context, &templates)?.is_some() {
                let dir = templates.dir.display();
                return Err(StepError::refused(format!("the apimodel has been edited since the templates in {dir} were made"))
                    .help("generate them again with `aks-engine/generate-templates`, or name that folder to use them as they are"));
            }
            return Ok(templates);
        };
        let of_version = dir.join(version.to_string());
        let dir = if files.list(&of_version).is_ok() { of_version } else { dir };
        let templates = Templates::load(context, dir, &version)?;
        let generated = templates.open(context)?;
        let secrets = deployed_credential(&generated.parameters)
            .zip(current.property(&["servicePrincipalProfile", "secret"]).as_str());
        let other_secret = secrets.is_some_and(|((_, deployed), own)| deployed != own);
        let secret = other_secret.then(|| "secret of the service principal".to_owned());
        for setting in generated.mismatch().into_iter().chain(secret) {
            let dir = templates.dir.display();
            context.warn(format!("the templates in {dir} do not deploy the apimodel's {setting}"));
        }
        Ok(templates)
    }
}

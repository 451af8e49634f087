//! `aks-engine/load-templates`.

use std::path::PathBuf;

use replank_engine::{Context, Effect, Step, StepError, Version};

use super::templates::{Generated, Templates, beside, generated_folder, require_patch};
use crate::{ApiModel, Connection};

/// Reads the generator's output, and refuses unless it is for this cluster, with the same keys and master addresses.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The folder with `apimodel.json`, `azuredeploy.json` and `azuredeploy.parameters.json`, or with them in `VERSION/`. Without it, the one that `aks-engine/generate-templates` made for this version, or else the apimodel's.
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
        let (path, current) =
            (Connection::of(context)?.api_model_path()?, Connection::api_model(context)?);
        require_patch(&version)?;
        let files = &*context.host().files;
        let dir = match dir {
            Some(dir) => {
                let own = dir.join(version.to_string());
                if files.list(&own).is_ok() { own } else { dir }
            }
            None => {
                let kept = generated_folder(path, &version);
                let is_usable = Generated::read_files(files, &kept, &version)
                    .is_ok_and(|it| !is_outdated(&it.model, &current));
                if is_usable { kept } else { beside(path) }
            }
        };
        let generated = Generated::read(context, &dir, &version)?;
        let name_suffix = generated.check(&current, &version).map_err(|what| {
            StepError::refused(format!("the templates in {} {what}", dir.display()))
                .help(format!("generate them from this cluster's apimodel.json at {version}, and name their folder with --template-dir"))
        })?;
        Ok(Templates { digest: generated.digest(), dir, version, name_suffix })
    }
}

/// Whether the apimodel was edited after the templates were made. Saving theirs would take the edit back.
fn is_outdated(generated: &ApiModel, current: &ApiModel) -> bool {
    generated.version() == current.version() && current.upgraded_to(generated) != *current.json()
}

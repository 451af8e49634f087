//! `aks-engine/generate-templates`.

use std::path::{Path, PathBuf};

use replank_engine::host::Files;
use replank_engine::{Context, Effect, Step, StepError, Version};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::generator::Generator;
use super::recipe::{Prepared, Recipe, amend, must_keep_etcd};
use super::{Generated, beside, edited_model, kept_folder, own, require_patch, write_folder};
use crate::Azure;
use crate::apimodel::ApiModel;
use crate::apimodel::keys::first_missing;
use crate::json::text;

/// Prepares the apimodel for a version as aks-engine's `upgrade` would, and runs the generator on it.
///
/// It refuses output with another name suffix or other keys. The rest goes beside the apimodel, into a private folder
/// under `apimodel.VERSION.templates` that is named after its content, so it never replaces what a run is deploying.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The Kubernetes version to install.
    version: Version,
    /// The program. Without it, `aks-engine-azurestack` or else `aks-engine`, on the PATH.
    generator: Option<PathBuf>,
    /// Whether Windows nodes move to the generator's own image, if they run an earlier one of its images.
    #[serde(default = "crate::yes")]
    upgrade_windows_vhd: bool,
    /// Give the cluster's own templates for this version instead. If the apimodel has been edited since they were made, they are generated again with those edits and no other change.
    #[serde(default)]
    only_if_edited: bool,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The folder, for `aks-engine/load-templates`.
    dir: PathBuf,
}

pub(super) struct GenerateTemplates;

impl Step for GenerateTemplates {
    const NAME: &'static str = "aks-engine/generate-templates";
    // It leaves the cluster alone, and must run again on resume: the apimodel may have been corrected.
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let current = ApiModel::of(context)?;
        require_patch(&inputs.version)?;
        let dir = match inputs.only_if_edited.then(|| own(context, &inputs.version)) {
            None => make(context, &current, &inputs).await?,
            Some(Ok(templates)) => match edited_model(context, &templates)? {
                Some(edited) => make_again(context, &edited, &inputs, &templates.dir).await?,
                None => templates.dir,
            },
            // aks-engine's own `upgrade` leaves no templates of the version that it installs.
            Some(Err(unusable)) if *current.version() == inputs.version => {
                make(context, &current, &inputs).await.map_err(|error| error.context(unusable))?
            }
            Some(Err(error)) => return Err(error),
        };
        context.remember_for_run(&note_of(&inputs.version), &dir)?;
        Ok(Outputs { dir })
    }
}

/// The name under which a run remembers the folder.
pub(crate) fn note_of(version: &Version) -> String {
    format!("templates-{version}")
}

async fn make_again(
    context: &Context,
    edited: &ApiModel,
    inputs: &Inputs,
    outdated: &Path,
) -> Result<PathBuf, StepError> {
    let dir = outdated.display();
    let why = format!("the apimodel has been edited since the templates in {dir} were made");
    context.log(format!("{why}, so they are generated again"));
    make(context, edited, inputs).await.map_err(|error| {
        let help = error.help.as_ref().map(|help| format!("{help}; ")).unwrap_or_default();
        error
            .context(why)
            .help(format!("{help}`--set template_dir={dir}` deploys them without the edits"))
    })
}

/// Gives the folder.
async fn make(
    context: &Context,
    current: &ApiModel,
    inputs: &Inputs,
) -> Result<PathBuf, StepError> {
    let path = Azure::of(context)?.api_model_path()?;
    if let Some(field) = first_missing(current) {
        return Err(StepError::refused(format!(
            "the apimodel lacks `{field}`, so the generator would make up new keys"
        ))
        .help("pass the apimodel.json that aks-engine wrote for this cluster, under _output/"));
    }
    let (mut output, mut notes) = generate(context, current, inputs, false).await?;
    let first = as_generated(&output)?.model;
    if let Some(default) = first.etcd_version().filter(|_| must_keep_etcd(current, &first)) {
        (output, notes) = generate(context, current, inputs, true).await?;
        notes.push(format!(
            "etcd stays at its version, from which it cannot move to the generator's {default}"
        ));
    }
    let files = &*context.host().files;
    let generated = as_generated(&output)?;
    let mismatch = |what: String| {
        StepError::refused(format!("the generator's templates {what}")).help(
                "name another release of the generator with --generator, or give ready templates with --template-dir",
            )
    };
    let suffix = generated.check(current, &inputs.version).map_err(mismatch)?;
    if let Some(deployed) = deployed_suffix(files, path, current).filter(|it| *it != suffix) {
        return Err(mismatch(format!(
            "have the name suffix {suffix}, where this cluster's is {deployed}"
        )));
    }
    notes.iter().for_each(|note| context.warn(note));
    let contents = output.map(|json| format!("{json:#}\n").into_bytes());
    let parent = kept_folder(path, &inputs.version);
    let dir = parent.join(format!("{:.12x}", Sha256::digest(contents.concat())));
    let written = files
        .private_folder(&parent, path)
        .and_then(|()| write_folder(files, &dir, &contents, path));
    written.map_err(|error| {
        StepError::refused(format!("cannot write the templates to {}: {error}", dir.display()))
            .help("make the apimodel's folder writable")
    })?;
    Ok(dir)
}

async fn generate(
    context: &Context,
    current: &ApiModel,
    inputs: &Inputs,
    keep_etcd: bool,
) -> Result<([Value; 3], Vec<String>), StepError> {
    let azure = Azure::of(context)?;
    let recipe = Recipe {
        current,
        target: &inputs.version,
        location: azure.location(),
        upgrade_windows_vhd: inputs.upgrade_windows_vhd,
        keep_etcd,
    };
    let Prepared { model: prepared, notes } =
        if inputs.only_if_edited { recipe.unchanged() } else { recipe.prepare() };
    context.waiting("the generator");
    let generator = Generator::new(context.host(), current, inputs.generator.as_deref());
    let (program, [mut model, template, mut parameters]) =
        generator.generate(azure.api_model_path()?, &prepared).await?;
    context.log(format!("{program} generated the templates for {}", inputs.version));
    amend(current, &mut model, &mut parameters);
    Ok(([model, template, parameters], notes))
}

fn as_generated([model, template, parameters]: &[Value; 3]) -> Result<Generated, StepError> {
    let model = ApiModel::from_json(model.clone()).map_err(|reason| {
        StepError::refused(format!("the generator's apimodel.json is not an apimodel: {reason}"))
            .help("check that --generator is aks-engine-azurestack or aks-engine")
    })?;
    Ok(Generated::new(model, template.clone(), parameters))
}

/// From the templates that the cluster was made with, if they are still beside its apimodel.
/// Discovery holds the suffix to the running cluster in any case.
fn deployed_suffix(files: &dyn Files, api_model: &Path, current: &ApiModel) -> Option<String> {
    let deployed = Generated::read_files(files, &beside(api_model), current.version()).ok()?;
    let prefix = text(&deployed.parameters, &["masterEndpointDNSNamePrefix", "value"])?;
    deployed.name_suffix().filter(|_| prefix == current.dns_prefix()).map(str::to_owned)
}

//! `aks-engine/generate-templates`.

use std::io;
use std::path::{Path, PathBuf};

use replank_engine::host::Files;
use replank_engine::{Context, Effect, Step, StepError, Version};
use serde_json::Value;

use super::generator::Generator;
use super::templates::{FILES, Generated, beside, generated_folder, require_patch};
use crate::decide::json::{at, text};
use crate::decide::keys::first_missing;
use crate::decide::recipe::{Flavour, Recipe, amend, must_keep_etcd};
use crate::{ApiModel, Connection};

/// Prepares the apimodel for a version as aks-engine's `upgrade` would, and runs the generator on it.
///
/// It refuses output with another name suffix or other keys. The rest is kept beside the apimodel, in the private
/// folder `apimodel.VERSION.templates`, so that undoing a rebuild or going back never depends on the generator.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The Kubernetes version to install.
    version: Version,
    /// The program. Without it, `aks-engine-azurestack` or else `aks-engine`, on the PATH.
    generator: Option<PathBuf>,
    /// Whether Windows nodes move to the generator's own image, if they run an earlier one of its images.
    #[serde(default = "super::yes")]
    upgrade_windows_vhd: bool,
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
        let (path, current) =
            (Connection::of(context)?.api_model_path()?, Connection::api_model(context)?);
        require_patch(&inputs.version)?;
        if let Some(field) = first_missing(&current) {
            return Err(StepError::refused(format!(
                "the apimodel lacks `{field}`, so the generator would make up new keys"
            ))
            .help(
                "pass the apimodel.json that aks-engine wrote for this cluster, under _output/",
            ));
        }
        let (mut output, mut notes) = generate(context, &current, &inputs, false).await?;
        let first = as_generated(&output)?.model;
        if let Some(default) = first.etcd_version().filter(|_| must_keep_etcd(&current, &first)) {
            (output, notes) = generate(context, &current, &inputs, true).await?;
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
        let suffix = generated.check(&current, &inputs.version).map_err(mismatch)?;
        if let Some(deployed) = deployed_suffix(files, path, &current).filter(|it| *it != suffix) {
            return Err(mismatch(format!(
                "have the name suffix {suffix}, where this cluster's is {deployed}"
            )));
        }
        notes.iter().for_each(|note| context.warn(note));
        let dir = generated_folder(path, &inputs.version);
        keep(files, &dir, &output, path).map_err(|error| {
            StepError::refused(format!("cannot write the templates to {}: {error}", dir.display()))
                .help("make the apimodel's folder writable")
        })?;
        Ok(Outputs { dir })
    }
}

async fn generate(
    context: &Context,
    current: &ApiModel,
    inputs: &Inputs,
    keep_etcd: bool,
) -> Result<([Value; 3], Vec<String>), StepError> {
    let (connection, mut notes) = (Connection::of(context)?, Vec::new());
    let prepare = |program: &str| {
        let recipe = Recipe {
            current,
            target: &inputs.version,
            flavour: Flavour::of(program, &inputs.version),
            location: connection.location(),
            upgrade_windows_vhd: inputs.upgrade_windows_vhd,
            keep_etcd,
        };
        let prepared = recipe.prepare();
        notes = prepared.notes;
        prepared.model
    };
    context.waiting("the generator");
    let generator = Generator::new(context.host(), current, inputs.generator.as_deref());
    let (program, [mut model, template, mut parameters]) =
        generator.generate(connection.api_model_path()?, prepare).await?;
    context.log(format!("{program} generated the templates for {}", inputs.version));
    amend(current, &mut model, &mut parameters);
    Ok(([model, template, parameters], notes))
}

fn as_generated([model, template, parameters]: &[Value; 3]) -> Result<Generated, StepError> {
    let model = ApiModel::from_json(model.clone()).map_err(|reason| {
        StepError::refused(format!("the generator's apimodel.json is not an apimodel: {reason}"))
            .help("check that --generator is aks-engine-azurestack or aks-engine")
    })?;
    Ok(Generated {
        model,
        template: template.clone(),
        parameters: at(parameters, &["parameters"]).clone(),
    })
}

/// From the templates that the cluster was made with, if they are still beside its apimodel.
/// Discovery holds the suffix to the running cluster in any case.
fn deployed_suffix(files: &dyn Files, api_model: &Path, current: &ApiModel) -> Option<String> {
    let deployed = Generated::read_files(files, &beside(api_model), current.version()).ok()?;
    let prefix = text(&deployed.parameters, &["masterEndpointDNSNamePrefix", "value"])?;
    deployed.name_suffix().filter(|_| prefix == current.dns_prefix()).map(str::to_owned)
}

fn keep(files: &dyn Files, dir: &Path, output: &[Value; 3], like: &Path) -> io::Result<()> {
    files.private_folder(dir, like)?;
    FILES.iter().zip(output).try_for_each(|(name, json)| {
        files.replace(&dir.join(name), format!("{json:#}\n").as_bytes(), like)
    })
}

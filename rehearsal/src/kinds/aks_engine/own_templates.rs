//! The operator's own templates, from a folder or from the generator. Files are read once, here, and never written.

use std::path::{Path, PathBuf};

use replank_aks_engine::{ApiModel, Azure, Flags, Settings};
use replank_engine::Version;
use replank_engine::host::Files;
use replank_kubernetes::files::read_json;
use replank_twin::{GeneratorOutput, Sample};
use serde_json::Value;

use super::{AFTER, BEFORE};
use crate::{Invocation, SetupError, SimulatedCluster};

const OUTPUT: &str =
    "the generator's apimodel.json, azuredeploy.json and azuredeploy.parameters.json";

pub(super) struct OwnTemplates {
    /// The generator's output for the version to upgrade to.
    pub target: GeneratorOutput,
    /// The apimodel as it is today, and the templates beside it, as far as they were given.
    pub apimodel: Option<Value>,
    pub beside: Option<GeneratorOutput>,
}

/// The cluster whose generator's output is in `before/` and `after/` of this folder.
pub fn cluster_in_folder(files: &dyn Files, folder: &Path) -> Result<SimulatedCluster, SetupError> {
    let help = format!("{BEFORE}/ and {AFTER}/ should each hold {OUTPUT}");
    let output = |part| read_output(files, &folder.join(part), &help);
    let mut sample = Sample::from_generated(output(BEFORE)?, output(AFTER)?).map_err(|error| {
        SetupError::invalid(format!("cannot simulate {}: {error}", folder.display()), &help)
    })?;
    if let Some(azure) = sample.description.azure_mut() {
        azure.spare_cores = Some(u16::MAX.into());
    }
    let caveats = vec!["the quota of cores, which templates do not tell".to_owned()];
    Ok(SimulatedCluster { caveats, ..sample.into() })
}

impl OwnTemplates {
    /// `None` if the command names neither templates nor an apimodel to make them from.
    pub fn find(invocation: &Invocation<'_>) -> Result<Option<Self>, SetupError> {
        let (given, files) = (&*invocation.given, &*invocation.host.files);
        let version = given.text("version").map(str::parse::<Version>).transpose();
        let version = version.map_err(SetupError::of_version)?;
        // A profile's apimodel is of no use without a target.
        let has_target = version.is_some() || given.has("template_dir");
        let in_folder =
            (invocation.path_in_profile)("deployment_dir")?.map(|it| it.join("apimodel.json"));
        let of_profile =
            (invocation.path_in_profile)("api_model")?.or(in_folder).filter(|_| has_target);
        let path = Flags::of(invocation.flags)?.api_model_path().or(of_profile);
        path.iter().try_for_each(|path| ApiModel::read(files, path).map(drop))?;
        let help = format!("the folder should hold {OUTPUT}");
        let target = match (given.path("template_dir").map(PathBuf::from), &path, version) {
            (Some(folder), _, version) => {
                let of_version = version.map(|it| folder.join(it.to_string()));
                let folder = of_version.filter(|it| files.list(it).is_ok()).unwrap_or(folder);
                read_output(files, &folder, &help)?
            }
            (None, Some(path), Some(version)) => generate(path, &version, invocation)?,
            (None, None, _) if !given.has("generator") => return Ok(None),
            (None, ..) => {
                let message = "the generator needs --api-model and --upgrade-version";
                return Err(SetupError::invalid(
                    message,
                    "give both, or ready templates with --template-dir",
                ));
            }
        };
        let apimodel = path.as_ref().map(|path| read_json(files, path)).transpose()?;
        let beside = path.zip(apimodel.as_ref()).and_then(|(path, model)| {
            let version =
                model["properties"]["orchestratorProfile"]["orchestratorVersion"].as_str();
            let kept = path.with_extension(format!("{}.templates", version.unwrap_or_default()));
            [&kept, path.parent()?].into_iter().find_map(|dir| read_output(files, dir, &help).ok())
        });
        Ok(Some(Self { target, apimodel, beside }))
    }
}

fn read_output(
    files: &dyn Files,
    folder: &Path,
    help: &str,
) -> Result<GeneratorOutput, SetupError> {
    let json = |file: &str| read_json(files, &folder.join(file)).map_err(|it| it.help(help));
    let (template, parameters) = (json("azuredeploy.json")?, json("azuredeploy.parameters.json")?);
    ApiModel::read(files, &folder.join("apimodel.json"))?;
    if !template["variables"].is_object() {
        return Err(SetupError::invalid(
            format!("{} holds no ARM template", folder.display()),
            help,
        ));
    }
    Ok(GeneratorOutput { apimodel: json("apimodel.json")?, template, parameters })
}

/// On a copy of the apimodel, since the step keeps its output beside that.
fn generate(
    apimodel: &Path,
    version: &Version,
    invocation: &Invocation<'_>,
) -> Result<GeneratorOutput, SetupError> {
    let files = &*invocation.host.files;
    let unusable = |error| {
        SetupError::invalid(format!("cannot use a temporary folder: {error}"), "check TMPDIR")
    };
    let scratch = files.scratch().map_err(unusable)?;
    let copy = (*scratch).as_ref().join("apimodel.json");
    files.read(apimodel).and_then(|it| files.replace(&copy, &it, apimodel)).map_err(unusable)?;

    let (flags, mut settings) = (Flags::of(invocation.flags)?, Settings::default());
    (settings.api_model, settings.location, settings.ca_files) =
        (Some(copy), flags.location, flags.ca_files);
    let host = invocation.host.clone().with_client(Azure::new(settings));
    let program = invocation.given.path("generator").map(|program| ("generator", program));
    let with = Vec::from_iter([("version", version.to_string())].into_iter().chain(program));
    let outputs = (invocation.run_step)("aks-engine/generate-templates", &with, host)?;
    let folder = outputs.get("dir").map(ToString::to_string).unwrap_or_default();
    read_output(files, Path::new(&folder), "check --generator")
}

//! The generator's output. It holds private keys, so steps pass a handle and read the files themselves.

pub(crate) mod addon_files;
pub(crate) mod addresses;
pub(crate) mod boot_data;
pub(crate) mod extensions;
mod flags;
mod folders;
mod generate_templates;
pub(crate) mod generator;
mod inspect_templates;
mod load_templates;
pub(crate) mod recipe;
pub(crate) mod set_slice;
pub(crate) mod slice;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use replank_engine::host::Files;
use replank_engine::{Context, Registry, StepError, Version};
use replank_kubernetes::files::read_json;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(super) use self::folders::{beside, edited_model, is_beside, kept_folder, own, write_folder};
use self::recipe::edits::{carry_credential, deployed_credential, first_mismatch};
use self::slice::{Build, slice};
use crate::Azure;
use crate::apimodel::ApiModel;
use crate::apimodel::keys::first_difference;
use crate::azure::{Credential, Deployment};
use crate::json::{at, text};
use crate::names::Slot;

/// Anything shorter among the secure parameters is a flag or a placeholder, and masking it would garble names.
const SHORTEST_KEY: usize = 12;

pub(crate) const FILES: [&str; 3] =
    ["apimodel.json", "azuredeploy.json", "azuredeploy.parameters.json"];

pub(super) fn require_patch(version: &Version) -> Result<(), StepError> {
    version.patch().map(drop).ok_or_else(|| {
        StepError::refused(format!("{version} is not a full version"))
            .help(format!("give the patch too, as in {version}.3"))
    })
}

/// The output of `aks-engine/load-templates`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Templates {
    /// The folder.
    pub dir: PathBuf,
    /// The Kubernetes version that they install.
    pub version: Version,
    /// The digits in the names of the cluster's VMs.
    pub name_suffix: String,
    /// Of the files as they were checked.
    pub digest: String,
}

pub(crate) struct Generated {
    pub template: Value,
    pub parameters: Value,
    pub model: ApiModel,
    /// Of the template and the parameters as their files have them.
    digest: String,
}

/// The templates that were opened last, so that the machines under way share one copy.
#[derive(Default)]
pub(crate) struct LastOpened(Mutex<Option<(Source, Arc<Generated>)>>);

#[derive(PartialEq)]
struct Source {
    handle: Templates,
    files: [Option<Vec<u8>>; FILES.len()],
    api_model: Option<Vec<u8>>,
}

impl Templates {
    /// Refuses unless the templates in `dir` install `version` on this cluster.
    pub fn load(context: &Context, dir: PathBuf, version: &Version) -> Result<Self, StepError> {
        require_patch(version)?;
        let generated = Generated::read(context, &dir, version)?;
        let name_suffix = generated.check(&ApiModel::of(context)?, version).map_err(|what| {
            StepError::refused(format!("the templates in {} {what}", dir.display()))
                .help(format!("generate them from this cluster's apimodel.json at {version}, and name their folder with --template-dir"))
        })?;
        Ok(Self { digest: generated.digest, dir, version: version.clone(), name_suffix })
    }

    /// The files, unless they have changed since they were checked.
    pub fn open(&self, context: &Context) -> Result<Arc<Generated>, StepError> {
        let (azure, read) =
            (Azure::of(context)?, |path: &Path| context.host().files.read(path).ok());
        let source = Source {
            handle: self.clone(),
            files: FILES.map(|name| read(&self.dir.join(name))),
            api_model: read(azure.api_model_path()?),
        };
        let mut last = azure.templates.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*last {
            Some((known, generated)) if *known == source => Ok(generated.clone()),
            _ => Ok(last.insert((source, Arc::new(self.read(context)?))).1.clone()),
        }
    }

    fn read(&self, context: &Context) -> Result<Generated, StepError> {
        let generated = Generated::read(context, &self.dir, &self.version)?;
        if generated.digest != self.digest {
            return Err(StepError::refused(format!(
                "the templates in {} have changed during the run",
                self.dir.display()
            ))
            .help("run the same command again, which checks the new ones"));
        }
        Ok(generated)
    }

    /// The slot that `name` stands for, if it is one of this cluster's.
    pub fn slot(&self, name: &str) -> Result<Slot, StepError> {
        Slot::parse(name).filter(|slot| slot.suffix == self.name_suffix).ok_or_else(|| {
            StepError::refused(format!(
                "`{name}` is not the name of a control-plane node or a worker of this cluster"
            ))
            .help(format!("they are named k8s-POOL-{}-INDEX", self.name_suffix))
        })
    }
}

impl Generated {
    pub fn new(model: ApiModel, template: Value, parameters_file: &Value) -> Self {
        let parameters = at(parameters_file, &["parameters"]).clone();
        let hash =
            Sha256::new().chain_update(template.to_string()).chain_update(parameters.to_string());
        Self { template, parameters, model, digest: format!("sha256:{:x}", hash.finalize()) }
    }

    /// Reads the files, and hides their keys from all output. The cluster's own get its present service principal.
    pub fn read(context: &Context, dir: &Path, version: &Version) -> Result<Self, StepError> {
        let mut generated = Self::read_files(&*context.host().files, dir, version)?;
        if let Ok(path) = Azure::of(context)?.api_model_path()
            && folders::is_own(path, version, dir)
        {
            let current = ApiModel::of(context)?;
            carry_credential(&current, &mut generated.model, &mut generated.parameters);
        }
        let declared = at(&generated.template, &["parameters"]).as_object();
        for (name, declaration) in declared.into_iter().flatten() {
            let secure = text(declaration, &["type"])
                .is_some_and(|it| it.eq_ignore_ascii_case("securestring"));
            let value = text(&generated.parameters, &[name, "value"])
                .filter(|value| value.len() >= SHORTEST_KEY);
            value
                .filter(|_| secure && !name.ends_with("ClientId"))
                .inspect(|key| context.host().redactor.add(key));
        }
        Ok(generated)
    }

    /// An upgrade leaves the old templates beside the apimodel, and the old apimodel as a backup,
    /// so the backup of `version` counts where `apimodel.json` is of another.
    pub fn read_files(files: &dyn Files, dir: &Path, version: &Version) -> Result<Self, StepError> {
        let help = "the folder should hold the generator's apimodel.json, azuredeploy.json and azuredeploy.parameters.json";
        let [model, template, parameters] = FILES.map(|name| dir.join(name));
        let json = |path: &Path| read_json(files, path).map_err(|error| error.help(help));
        let template = json(&template)?;
        let parameters = json(&parameters)?;
        let model = ApiModel::read(files, &model).map_err(|error| error.help(help))?;
        let model = match model.version() == version {
            true => model,
            false => ApiModel::read(files, &dir.join(format!("apimodel.{version}.json")))
                .unwrap_or(model),
        };
        Ok(Self::new(model, template, &parameters))
    }

    /// A setting of their own apimodel that they do not deploy.
    pub fn mismatch(&self) -> Option<String> {
        first_mismatch(&self.model, &self.template, &self.parameters)
    }

    /// What new nodes sign in with, if that is a secret in the parameters.
    pub fn node_credential(&self) -> Option<Credential> {
        let (client_id, secret) = deployed_credential(&self.parameters)?;
        (self.model.nodes_use_a_secret()).then(|| Credential::ClientSecret {
            client_id: client_id.to_owned(),
            secret: secret.into(),
        })
    }

    /// Their name suffix, if they install `version` on this cluster. The error follows "the templates".
    pub fn check(&self, current: &ApiModel, version: &Version) -> Result<String, String> {
        if let Some(other) = self.other_version(version) {
            return Err(format!("are for {other}, not {version}"));
        }
        if let Some(field) = first_difference(current, &self.model) {
            return Err(format!(
                "are not for this cluster: their `{field}` differs from the apimodel's"
            ));
        }
        Ok(self.name_suffix().ok_or("have no `nameSuffix` parameter")?.to_owned())
    }

    /// A version that they name, other than the wanted one.
    pub fn other_version(&self, wanted: &Version) -> Option<Version> {
        let tag = text(&self.template, &["variables", "orchestratorNameVersionTag"]);
        let tagged = tag.and_then(|tag| tag.split_once(':')?.1.parse::<Version>().ok());
        tagged.into_iter().chain([self.model.version().clone()]).find(|other| other != wanted)
    }

    pub fn name_suffix(&self) -> Option<&str> {
        let given = text(&self.parameters, &["nameSuffix", "value"]);
        given.or(text(&self.template, &["parameters", "nameSuffix", "defaultValue"]))
    }

    pub fn deployment(&self, slot: &Slot, build: Build<'_>) -> Result<Deployment, StepError> {
        let template = slice(&self.template, slot, build).map_err(|reason| {
            StepError::refused(format!("cannot build {}: {reason}", slot.name()))
        })?;
        Ok(Deployment { template, parameters: self.parameters.clone() })
    }
}

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(generate_templates::GenerateTemplates)
        .with(inspect_templates::InspectTemplates)
        .with(load_templates::LoadTemplates)
}

//! The generator's output. It holds private keys, so steps pass a handle and read the files themselves.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use replank_engine::host::Files;
use replank_engine::{Context, StepError, Version};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::clients::arm::Deployment;
use crate::clients::read_json;
use crate::decide::json::{at, text};
use crate::decide::keys::first_difference;
use crate::decide::names::Slot;
use crate::decide::slice::{Build, slice};
use crate::{ApiModel, Connection};

/// Anything shorter among the secure parameters is a flag or a placeholder, and masking it would garble names.
const SHORTEST_KEY: usize = 12;

pub(super) const FILES: [&str; 3] =
    ["apimodel.json", "azuredeploy.json", "azuredeploy.parameters.json"];

/// The apimodel's own folder.
pub(super) fn beside(api_model: &Path) -> PathBuf {
    api_model.parent().map(PathBuf::from).unwrap_or_default()
}

/// Where `aks-engine/generate-templates` keeps what it made.
pub(super) fn generated_folder(api_model: &Path, version: &Version) -> PathBuf {
    api_model.with_extension(format!("{version}.templates"))
}

pub(super) fn require_patch(version: &Version) -> Result<(), StepError> {
    version.patch().map(drop).ok_or_else(|| {
        StepError::refused(format!("{version} is not a full version"))
            .help(format!("give the patch too, as in {version}.3"))
    })
}

/// The output of `aks-engine/load-templates`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Templates {
    /// The folder.
    pub dir: PathBuf,
    /// The Kubernetes version that they install.
    pub version: Version,
    /// The digits in the names of the cluster's VMs.
    pub name_suffix: String,
    /// Of the files as they were checked.
    pub digest: String,
}

pub(super) struct Generated {
    pub template: Value,
    pub parameters: Value,
    pub model: ApiModel,
}

/// The templates that were opened last, so that the machines under way share one copy.
#[derive(Default)]
pub(crate) struct LastOpened(Mutex<Option<(Source, Arc<Generated>)>>);

#[derive(PartialEq)]
struct Source {
    handle: Templates,
    files: [Option<Vec<u8>>; FILES.len()],
}

impl Templates {
    /// The files, unless they have changed since they were checked.
    pub fn open(&self, context: &Context) -> Result<Arc<Generated>, StepError> {
        let files = FILES.map(|name| context.host().files.read(&self.dir.join(name)).ok());
        let source = Source { handle: self.clone(), files };
        let mut last =
            Connection::of(context)?.templates.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*last {
            Some((known, generated)) if *known == source => Ok(generated.clone()),
            _ => Ok(last.insert((source, Arc::new(self.read(context)?))).1.clone()),
        }
    }

    fn read(&self, context: &Context) -> Result<Generated, StepError> {
        let generated = Generated::read(context, &self.dir, &self.version)?;
        if generated.digest() != self.digest {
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
                "`{name}` is not the name of a master or an agent VM of this cluster"
            ))
            .help(format!("they are named k8s-POOL-{}-INDEX", self.name_suffix))
        })
    }
}

impl Generated {
    /// Reads the files, and hides their keys from all output.
    pub fn read(context: &Context, dir: &Path, version: &Version) -> Result<Self, StepError> {
        let generated = Self::read_files(&*context.host().files, dir, version)?;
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
        let parameters = at(&json(&parameters)?, &["parameters"]).clone();
        let model = ApiModel::read(files, &model).map_err(|error| error.help(help))?;
        let model = match model.version() == version {
            true => model,
            false => ApiModel::read(files, &dir.join(format!("apimodel.{version}.json")))
                .unwrap_or(model),
        };
        Ok(Self { template, parameters, model })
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

    pub fn digest(&self) -> String {
        let hash = Sha256::new()
            .chain_update(self.template.to_string())
            .chain_update(self.parameters.to_string());
        format!("sha256:{:x}", hash.finalize())
    }

    pub fn deployment(&self, slot: &Slot, build: Build<'_>) -> Result<Deployment, StepError> {
        let template = slice(&self.template, slot, build).map_err(|reason| {
            StepError::refused(format!("cannot build {}: {reason}", slot.name()))
        })?;
        Ok(Deployment { template, parameters: self.parameters.clone() })
    }
}

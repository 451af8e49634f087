//! The generator's output. It holds private keys, so steps pass a handle and read the files themselves.

use std::path::{Path, PathBuf};

use replank_engine::{Context, StepError, Version};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::ApiModel;
use crate::clients::arm::Deployment;
use crate::clients::read_json;
use crate::decide::json::{at, text};
use crate::decide::names::Slot;
use crate::decide::slice::{Build, slice};

/// Anything shorter among the secure parameters is a flag or a placeholder, and masking it would garble names.
const SHORTEST_KEY: usize = 12;

/// The output of `aks-engine/load-templates`.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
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

impl Templates {
    /// The files, unless they have changed since they were checked.
    pub fn open(&self, context: &Context) -> Result<Generated, StepError> {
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
                "`{name}` is not the name of a master or a Linux agent of this cluster"
            ))
            .help(format!("they are named k8s-POOL-{}-INDEX", self.name_suffix))
        })
    }
}

impl Generated {
    /// An upgrade leaves the old templates beside the apimodel, and the old apimodel as a backup,
    /// so the backup of `version` counts where `apimodel.json` is of another.
    pub fn read(context: &Context, dir: &Path, version: &Version) -> Result<Self, StepError> {
        let files = &*context.host().files;
        let help = "the folder should hold the generator's apimodel.json, azuredeploy.json and azuredeploy.parameters.json";
        let json = |name: &str| read_json(files, &dir.join(name)).map_err(|error| error.help(help));
        let template = json("azuredeploy.json")?;
        let parameters = at(&json("azuredeploy.parameters.json")?, &["parameters"]).clone();
        let model =
            ApiModel::read(files, &dir.join("apimodel.json")).map_err(|error| error.help(help))?;
        let model = match model.version() == version {
            true => model,
            false => ApiModel::read(files, &dir.join(format!("apimodel.{version}.json")))
                .unwrap_or(model),
        };
        for (name, declaration) in at(&template, &["parameters"]).as_object().into_iter().flatten()
        {
            let secure = text(declaration, &["type"])
                .is_some_and(|it| it.eq_ignore_ascii_case("securestring"));
            let value =
                text(&parameters, &[name, "value"]).filter(|value| value.len() >= SHORTEST_KEY);
            value
                .filter(|_| secure && !name.ends_with("ClientId"))
                .inspect(|key| context.host().redactor.add(key));
        }
        Ok(Self { template, parameters, model })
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

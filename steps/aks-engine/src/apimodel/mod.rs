//! aks-engine's description of a cluster.

mod inspect_keys;
pub(crate) mod keys;
mod kubeconfig;
mod read_apimodel;
mod save_apimodel;
pub(crate) mod shape;

use std::path::Path;

use replank_engine::host::Files;
use replank_engine::{Context, Registry, StepError, Version};
use replank_kubernetes::files::read_json;
use serde_json::Value;

use crate::connection::Azure;
use crate::json::{at, spelling, text};

/// A checked `apimodel.json`. It has no `Debug`, since it holds private keys.
#[derive(Clone)]
pub struct ApiModel {
    json: Value,
    version: Version,
    pub(crate) masters: u32,
    pub(crate) pools: Vec<PoolProfile>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct PoolProfile {
    pub name: String,
    pub count: u32,
    pub windows: bool,
    pub scale_set: bool,
    pub data_disks: bool,
}

impl ApiModel {
    /// Checks that it is the generator's output, and not the short definition that went in.
    pub fn from_json(json: Value) -> Result<Self, String> {
        let missing = |path: &str| format!("it has no `properties.{path}`");
        let properties = at(&json, &["properties"]);
        let count = |profile: &Value| {
            at(profile, &["count"]).as_u64().and_then(|count| u32::try_from(count).ok())
        };
        let version = text(properties, &["orchestratorProfile", "orchestratorVersion"])
            .ok_or_else(|| missing("orchestratorProfile.orchestratorVersion"))?
            .parse()?;
        let masters =
            count(at(properties, &["masterProfile"])).filter(|count| (1..=9).contains(count));
        let masters = masters.ok_or_else(|| missing("masterProfile.count"))?;
        for path in [["masterProfile", "dnsPrefix"], ["certificateProfile", "caCertificate"]] {
            text(properties, &path).ok_or_else(|| missing(&path.join(".")))?;
        }
        let is = |profile: &Value, key, word: &str| {
            text(profile, &[key]).is_some_and(|it| it.eq_ignore_ascii_case(word))
        };
        let pool = |profile: &Value| {
            Ok(PoolProfile {
                name: text(profile, &["name"])
                    .ok_or_else(|| missing("agentPoolProfiles[].name"))?
                    .to_owned(),
                count: count(profile).unwrap_or(0),
                windows: is(profile, "osType", "Windows"),
                scale_set: is(profile, "availabilityProfile", "VirtualMachineScaleSets"),
                data_disks: at(profile, &["diskSizesGB"])
                    .as_array()
                    .is_some_and(|sizes| !sizes.is_empty()),
            })
        };
        let profiles = at(properties, &["agentPoolProfiles"]).as_array().into_iter().flatten();
        let pools = profiles.map(pool).collect::<Result<_, String>>()?;
        Ok(Self { json, version, masters, pools })
    }

    /// The Kubernetes version that it asks for.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// What tells this cluster from others in its resource group.
    pub fn dns_prefix(&self) -> &str {
        self.property(&["masterProfile", "dnsPrefix"]).as_str().unwrap_or_default()
    }

    /// The region, if it names one.
    pub fn location(&self) -> Option<&str> {
        text(&self.json, &["location"])
    }

    /// Whether the cluster is on Azure Stack Hub, and not on Azure or another custom cloud.
    pub fn is_on_hub(&self) -> bool {
        let profile = self.property(&["customCloudProfile"]);
        profile.is_object()
            && text(profile, &["environment", "name"])
                .is_none_or(|name| name.eq_ignore_ascii_case("AzureStackCloud"))
    }

    pub(crate) fn property(&self, path: &[&str]) -> &Value {
        at(at(&self.json, &["properties"]), path)
    }

    pub(crate) fn etcd_version(&self) -> Option<Version> {
        self.property(&["orchestratorProfile", "kubernetesConfig", "etcdVersion"])
            .as_str()?
            .parse()
            .ok()
    }

    /// Whether its nodes sign in with the service principal's secret.
    pub(crate) fn nodes_use_a_secret(&self) -> bool {
        let managed =
            self.property(&["orchestratorProfile", "kubernetesConfig", "useManagedIdentity"])
                == true;
        let by_certificate =
            self.property(&["customCloudProfile", "authenticationMethod"]) == "client_certificate";
        !managed && !by_certificate
    }

    pub(crate) fn uses_adfs(&self) -> bool {
        self.property(&["customCloudProfile", "identitySystem"])
            .as_str()
            .is_some_and(|it| it.eq_ignore_ascii_case("adfs"))
    }

    /// Resource Manager's address, then the login and the token audience if it has them too.
    pub(crate) fn custom_cloud(&self) -> Option<(String, Option<(&str, &str)>)> {
        let profile = self.property(&["customCloudProfile"]);
        let setting = |key| text(profile, &["environment", key]);
        let from_portal =
            || Some(text(profile, &["portalURL"])?.replacen("://portal.", "://management.", 1));
        let resource_manager =
            setting("resourceManagerEndpoint").map(str::to_owned).or_else(from_portal)?;
        let audience = setting("serviceManagementEndpoint").or(setting("tokenAudience"));
        Some((resource_manager, setting("activeDirectoryEndpoint").zip(audience)))
    }

    /// The generator's apimodel, plus what only this one has: the generator drops keys that it does not know.
    pub(crate) fn upgraded_to(&self, generated: &ApiModel) -> Value {
        let mut upgraded = generated.json.clone();
        keep_unknown(&self.json, &mut upgraded);
        upgraded
    }

    pub(crate) fn json(&self) -> &Value {
        &self.json
    }
}

/// Keys that the generator knows, so that it means it when it leaves one out.
fn is_the_generators(key: &str) -> bool {
    key.starts_with("--")
        || ["image", "command", "mobyVersion", "containerdVersion"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(key))
}

fn keep_unknown(old: &Value, new: &mut Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                let key = spelling(new, key).to_owned();
                match new.get_mut(&key) {
                    // The generator resets and prunes these, and a stale `data` would pin an old manifest.
                    Some(_) if ["addons", "components"].contains(&&*key.to_lowercase()) => {}
                    Some(counterpart) => keep_unknown(value, counterpart),
                    None if is_the_generators(&key) => {}
                    None => drop(new.insert(key, value.clone())),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for (position, item) in new.iter_mut().enumerate() {
                let counterpart = match text(item, &["name"]) {
                    Some(name) => old.iter().find(|other| text(other, &["name"]) == Some(name)),
                    None => old.get(position),
                };
                counterpart.into_iter().for_each(|old| keep_unknown(old, item));
            }
        }
        _ => {}
    }
}

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(inspect_keys::InspectKeys)
        .with(read_apimodel::ReadApiModel)
        .with(save_apimodel::SaveApiModel)
}

impl ApiModel {
    /// The apimodel of the step's cluster, read afresh.
    pub fn of(context: &Context) -> Result<Self, StepError> {
        Self::read(&*context.host().files, Azure::of(context)?.api_model_path()?)
    }

    /// Reads and checks the file.
    pub fn read(files: &dyn Files, path: &Path) -> Result<Self, StepError> {
        let help =
            "it should be the apimodel.json that aks-engine wrote for this cluster, under _output/";
        Self::from_json(read_json(files, path).map_err(|error| error.help(help))?).map_err(
            |reason| {
                StepError::refused(format!("{} is not an apimodel: {reason}", path.display()))
                    .help(help)
            },
        )
    }
}

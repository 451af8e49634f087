//! The generator's output for a snapshot's cluster, which the snapshot itself never holds.

use replank_engine::Version;
use replank_twin::GeneratorOutput;
use replank_twin::samples::{Layout, PoolLayout};
use serde_json::{Value, json};

use super::names::pool_and_suffix;
use crate::snapshot::{CONTROL_PLANE, Cloud, Snapshot};

const USUAL_NAME: &str = "described";

impl Snapshot {
    pub(super) fn layout(&self) -> Layout {
        let agents = self.pools.iter().filter(|pool| pool.name != CONTROL_PLANE);
        let pools = agents.map(|pool| PoolLayout {
            name: pool.name.clone(),
            count: pool.count,
            scale_set: pool.scale_set,
            windows: pool.windows,
            data_disks: pool.data_disks,
        });
        let in_names = || self.nodes.iter().find_map(|it| Some(pool_and_suffix(&it.name)?.1));
        Layout {
            name: self.name.as_deref().unwrap_or(USUAL_NAME).to_owned(),
            suffix: self
                .name_suffix
                .as_deref()
                .or_else(in_names)
                .unwrap_or(Self::USUAL_SUFFIX)
                .to_owned(),
            on_hub: self.cloud == Cloud::StackHub,
            masters: self
                .pools
                .iter()
                .find(|pool| pool.name == CONTROL_PLANE)
                .map_or(0, |it| it.count),
            zones: self.zones,
            unmanaged_disks: self.unmanaged_disks,
            pools: pools.collect(),
        }
    }

    /// The layout that these templates deploy, if they are of this cluster. The error follows "the templates".
    pub(super) fn layout_in(&self, templates: &GeneratorOutput) -> Result<Layout, String> {
        let given = &templates.parameters["parameters"]["nameSuffix"]["value"];
        let suffix = given
            .as_str()
            .or(templates.template["parameters"]["nameSuffix"]["defaultValue"].as_str());
        let suffix = suffix
            .filter(|it| it.len() == 8 && it.is_ascii())
            .ok_or("have no `nameSuffix` of eight digits")?;
        if let Some(own) = self.name_suffix.as_ref().filter(|own| *own != suffix) {
            return Err(format!(
                "are of another cluster: their name suffix is {suffix}, not {own}"
            ));
        }
        let (own, properties) = (self.layout(), &templates.apimodel["properties"]);
        let masters = &properties["masterProfile"]["count"];
        if *masters != own.masters {
            return Err(format!("have {masters} master(s), not {}", own.masters));
        }
        let profiles = properties["agentPoolProfiles"].as_array().into_iter().flatten();
        let pools = Vec::from_iter(profiles.map(|profile| PoolLayout {
            name: profile["name"].as_str().unwrap_or_default().to_owned(),
            scale_set: profile["availabilityProfile"] == "VirtualMachineScaleSets",
            windows: profile["osType"] == "Windows",
            ..PoolLayout::default()
        }));
        match own.pools.iter().find(|pool| pools.iter().all(|known| known.name != pool.name)) {
            Some(pool) => Err(format!("have no pool `{}`", pool.name)),
            None => Ok(Layout { suffix: suffix.to_owned(), pools, ..own }),
        }
    }

    pub(super) fn stand_in(&self, version: &Version) -> GeneratorOutput {
        let mut output = self.layout().generate(&version.to_string());
        self.put_sizes(&mut output);
        self.put_etcd_version(&mut output);
        output
    }

    /// The target's templates, made to deploy the machines that run today. The twin sees to their versions.
    pub(super) fn set_back(&self, target: &GeneratorOutput) -> GeneratorOutput {
        let mut output = target.clone();
        output.template["variables"]["orchestratorNameVersionTag"] =
            json!(format!("Kubernetes:{}", self.version));
        output.apimodel["properties"]["orchestratorProfile"]["orchestratorVersion"] =
            json!(self.version);
        self.put_sizes(&mut output);
        self.put_etcd_version(&mut output);
        output
    }

    fn put_sizes(&self, output: &mut GeneratorOutput) {
        for (pool, size) in
            self.pools.iter().filter_map(|it| Some((&it.name, it.vm_size.as_ref()?)))
        {
            set_parameter(output, &format!("{pool}VMSize"), json!(size));
            let properties = &mut output.apimodel["properties"];
            let profile = match properties["agentPoolProfiles"].as_array_mut() {
                Some(agents) if pool != CONTROL_PLANE => {
                    agents.iter_mut().find(|it| it["name"] == **pool)
                }
                _ => properties.get_mut("masterProfile"),
            };
            profile.into_iter().for_each(|profile| profile["vmSize"] = json!(size));
        }
    }

    fn put_etcd_version(&self, output: &mut GeneratorOutput) {
        let Some(version) = &self.etcd_version else { return };
        set_parameter(output, "etcdVersion", json!(version));
        let path = "/properties/orchestratorProfile/kubernetesConfig/etcdVersion";
        output.apimodel.pointer_mut(path).into_iter().for_each(|own| *own = json!(version));
    }
}

/// What runs today need not be among the values that a new deployment may have.
pub(super) fn set_parameter(output: &mut GeneratorOutput, name: &str, value: Value) {
    let declared = output.template.pointer_mut(&format!("/parameters/{name}"));
    if let Some(Value::Object(declaration)) = declared
        && let Some(Value::Object(given)) = output.parameters.get_mut("parameters")
    {
        declaration.retain(|key, _| key == "type" || key == "defaultValue");
        given.insert(name.to_owned(), json!({ "value": value }));
    }
}

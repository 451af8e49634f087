//! Building the cluster, by really deploying its template the day before.

use serde_json::{Value, json};

use crate::azure::error::CloudError;
use crate::azure::resources::{NIC, Provisioning, cloud_key};
use crate::azure::template::Resource;
use crate::azure::{Azure, Cloud, ForeignVm};
use crate::cluster::{Key, Kind, zone_number};
use crate::json::Lookup;
use crate::{Error, NodeSettings, Role};

const FIRST_DEPLOYMENT: &str = "azuredeploy";

impl Azure<'_> {
    pub fn start_first_deployment(&mut self) -> Result<(), Error> {
        let generated = &self.description.generated;
        let masters = generated.apimodel.field("properties").field("masterProfile");
        if *masters.field("cosmosEtcd") == true {
            return Err(Error::NotModelled("etcd in Cosmos DB".to_owned()));
        }
        let planned = self.plan(&generated.template, generated.parameters.field("parameters"));
        let mut resources = planned.map_err(|error| match error.status {
            501 => Error::NotModelled(error.unmodelled_subject().to_owned()),
            _ => Error::Template(error.message),
        })?;
        if self.description.azure_named_etcd_disks {
            resources.iter_mut().for_each(forget_etcd_disk_name);
        }
        self.start_deployment(FIRST_DEPLOYMENT, resources);
        Ok(())
    }

    /// Once that has had its time, makes the resource group what the description says that it has become since.
    pub fn finish_first_deployment(&mut self) -> Result<(), Error> {
        match self.cloud.deployments.get(FIRST_DEPLOYMENT).and_then(|it| it.end.as_ref()) {
            Some((_, Ok(()))) if self.cluster.api_works() => Ok(()),
            Some((_, Ok(()))) => {
                Err(Error::Template("no master starts both etcd and an API server".to_owned()))
            }
            Some((_, Err(error))) => Err(Error::Template(error.to_json().to_string())),
            None => Err(Error::InvalidDescription("its delays add up to over 12 hours".to_owned())),
        }?;
        self.make_gaps();
        for vm in &self.description.foreign_vms {
            self.add_foreign_vm(vm).map_err(|error| Error::InvalidDescription(error.message))?;
        }
        self.cluster
            .settings
            .nodes
            .clone()
            .iter()
            .for_each(|settings| self.follow_settings(settings));
        Ok(())
    }

    /// Fixes the quotas that are described by what they have to spare at the start.
    pub fn finish_bootstrap(&mut self) {
        let families = self.cores_by_family().into_iter();
        self.cloud.first_family_cores =
            families.map(|(name, used)| (name.to_owned(), used)).collect();
        let cores = self.cloud.vms.values().map(|vm| vm.cores);
        let spare =
            self.description.spare_cores.map(|spare| cores.fold(spare, u32::saturating_add));
        self.cloud.core_quota = spare.unwrap_or(self.description.core_quota);
    }

    /// A template deploys a row of VMs, in which a pool that has been scaled and upgraded has gaps.
    fn make_gaps(&mut self) {
        for (pool, indices) in &self.description.indices {
            let is_member = |name: &str| {
                self.cluster.machines.get(name).is_some_and(|it| it.pool.as_ref() == Some(pool))
            };
            let row = Vec::from_iter(
                self.cloud.vms.iter().filter(|(name, vm)| vm.instance.is_none() && is_member(name)),
            );
            // On Windows nothing sets the index apart, but the row's first has one digit.
            let prefix =
                row.iter().map(|(name, _)| name.len().saturating_sub(1)).min().unwrap_or_default();
            let absent = row.into_iter().filter(|(name, vm)| {
                let digits = if vm.windows { name.get(prefix..) } else { name.rsplit('-').next() };
                digits.and_then(|it| it.parse().ok()).is_some_and(|own| !indices.contains(&own))
            });
            for name in Vec::from_iter(absent.map(|(name, _)| name.clone())) {
                self.cluster.remove(Kind::Node, &Key::global(&name));
                self.cluster.remove_machine(&name);
                let Cloud { vms, nics, disks, role_assignments, .. } = self.cloud;
                let principal = vms.remove(&name).and_then(|vm| vm.principal);
                nics.retain(|_, nic| nic.vm.as_ref() != Some(&name));
                disks.retain(|_, disk| disk.vm.as_ref() != Some(&name));
                role_assignments.retain(|_, role| Some(&role.principal) != principal.as_ref());
            }
        }
    }

    fn add_foreign_vm(&mut self, vm: &ForeignVm) -> Result<(), CloudError> {
        let nic_name = match vm.name.rsplit_once('-') {
            Some((prefix, index)) => format!("{prefix}-nic-{index}"),
            None => format!("{}-nic", vm.name),
        };
        let subnet = self.description.resource_id("Microsoft.Network/virtualNetworks", "other");
        let configuration = json!({
            "name": "ipconfig1",
            "properties": {
                "primary": true,
                "subnet": { "id": format!("{subnet}/subnets/default") },
            },
        });
        let nic_id = self.description.resource_id(NIC, &nic_name);
        let body = json!({
            "tags": vm.tags,
            "properties": {
                "hardwareProfile": { "vmSize": "Standard_D2_v2" },
                "networkProfile": { "networkInterfaces": [{ "id": nic_id }] },
                "osProfile": { "computerName": vm.name, "adminUsername": "azureuser" },
            },
        });
        self.put_nic(&nic_name, &json!({ "properties": { "ipConfigurations": [configuration] } }))?;
        self.put_vm(&vm.name, &body)?;

        let key = Some(cloud_key(&vm.name));
        let cloud = &mut *self.cloud;
        cloud.nics.values_mut().filter(|nic| nic.vm == key).for_each(|nic| nic.foreign = true);
        cloud.disks.values_mut().filter(|disk| disk.vm == key).for_each(|disk| disk.foreign = true);
        if let Some(vm) = cloud.vms.get_mut(&cloud_key(&vm.name)) {
            (vm.foreign, vm.provisioning) = (true, Provisioning::Succeeded);
        }
        if let Some(machine) = self.cluster.machines.get_mut(&cloud_key(&vm.name)) {
            (machine.pool, machine.role, machine.powered_on) = (None, Role::Worker, true);
        }
        Ok(())
    }

    /// A VM is tagged with its Node's version, and an instance is in its Node's zone, wherever its scale set first put it.
    fn follow_settings(&mut self, settings: &NodeSettings) {
        let Some(vm) = self.cloud.vms.get_mut(&settings.node) else { return };
        if let Some(version) = &settings.version {
            vm.tags.put(&["orchestrator"], json!(format!("Kubernetes:{version}")));
        }
        if let Some(number) =
            zone_number(settings).filter(|_| vm.instance.is_some() && vm.zone().is_some())
        {
            vm.spec.put(&["zones"], json!([number]));
            self.describe_node(&settings.node);
        }
    }
}

fn forget_etcd_disk_name(resource: &mut Resource) {
    if let Some(disk) = resource.body.pointer_mut("/properties/storageProfile/dataDisks/0")
        && disk.field("name").text().ends_with("-etcddisk")
    {
        match disk.field("vhd").field("uri").filled() {
            Some(url) => disk.put(&["vhd", "uri"], json!(url.replace("-etcddisk", "-moved"))),
            None => disk.put(&["name"], Value::Null),
        }
    }
}

//! Building the cluster, by really deploying its template the day before.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::clock::{Clock, PRELUDE};
use super::{CloudError, Ids, Key, Kind, NIC, Provisioning, World, cloud_key, manifests};
use crate::json::Lookup;
use crate::template::Resource;
use crate::{Description, Error, ForeignVm, NodeSettings};

const FIRST_DEPLOYMENT: &str = "azuredeploy";

impl World {
    pub fn found(description: Description) -> Result<World, Error> {
        let mut world = World {
            clock: Clock::new(description.start),
            ids: Ids::new(description.seed),
            description,
            cloud: Default::default(),
            store: Default::default(),
            faults: Default::default(),
            timers: Default::default(),
            origin: Default::default(),
            founding: true,
            had_quorum: false,
            etcd_cluster_version: (0, 0),
            harm: Vec::new(),
            oldest_release: (u32::MAX, u32::MAX),
            restless_nodes: Default::default(),
            serving: Default::default(),
            uncounted: Default::default(),
            fewest_ready: BTreeMap::new(),
        };
        // Held back until there are nodes, or the addon manager would start it on the first.
        let autoscaler = world.description.autoscaler.take();
        world.create_system_namespaces();
        world.deploy_cluster()?;
        for vm in world.description.foreign_vms.clone() {
            world.add_foreign_vm(&vm).map_err(|error| Error::InvalidDescription(error.message))?;
        }
        for settings in world.description.nodes.clone() {
            world.apply_settings(&settings)?;
        }
        world.description.autoscaler = autoscaler;
        world.add_workloads()?;
        let objects = world.description.objects.clone();
        crate::kube::load(&mut world, objects)?;
        world.advance(PRELUDE / 2);

        for pool in world.cloud.vms.values().filter_map(|vm| vm.pool.clone()) {
            *world.origin.pool_sizes.entry(pool).or_default() += 1;
        }
        world.founding = false;
        world.take_stock();
        Ok(world)
    }

    fn deploy_cluster(&mut self) -> Result<(), Error> {
        let generated = &self.description.generated;
        let planned = self.plan(&generated.template, generated.parameters.field("parameters"));
        let mut resources = planned.map_err(|error| match error.status {
            501 => Error::NotModelled(error.unmodelled_subject().to_owned()),
            _ => Error::Template(error.message),
        })?;
        if self.description.azure_named_etcd_disks {
            resources.iter_mut().for_each(forget_etcd_disk_name);
        }
        self.start_deployment(FIRST_DEPLOYMENT, resources);
        self.advance(PRELUDE / 2);
        match self.cloud.deployments.get(FIRST_DEPLOYMENT).and_then(|it| it.end.as_ref()) {
            Some((_, Ok(()))) if self.api_works() => Ok(()),
            Some((_, Ok(()))) => {
                Err(Error::Template("no master starts both etcd and an API server".to_owned()))
            }
            Some((_, Err(error))) => Err(Error::Template(error.to_json().to_string())),
            None => Err(Error::InvalidDescription("its delays add up to over 12 hours".to_owned())),
        }
    }

    pub(super) fn create_system_namespaces(&mut self) {
        for name in ["default", "kube-node-lease", "kube-public", "kube-system"] {
            self.create(Kind::Namespace, manifests::namespace(name));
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
        let cloud = &mut self.cloud;
        cloud.nics.values_mut().filter(|nic| nic.vm == key).for_each(|nic| nic.foreign = true);
        cloud.disks.values_mut().filter(|disk| disk.vm == key).for_each(|disk| disk.foreign = true);
        if let Some(vm) = cloud.vms.get_mut(&cloud_key(&vm.name)) {
            (vm.pool, vm.running, vm.provisioning) = (None, true, Provisioning::Succeeded);
        }
        Ok(())
    }

    fn apply_settings(&mut self, settings: &NodeSettings) -> Result<(), Error> {
        let key = Key::global(&settings.node);
        if self.store.get(Kind::Node, &key).is_none() {
            return Err(Error::InvalidDescription(format!("there is no node `{key}`")));
        }
        self.store.update(Kind::Node, &key, |node| {
            for (section, added) in
                [("labels", &settings.labels), ("annotations", &settings.annotations)]
            {
                added.iter().for_each(|(k, v)| node.put(&["metadata", section, k], json!(v)));
            }
            let mut taints = node["spec"]["taints"].items().to_vec();
            taints.extend(settings.taints.iter().map(|taint| json!(taint)));
            if !taints.is_empty() {
                node.put(&["spec", "taints"], json!(taints));
            }
            if settings.cordoned {
                node.put(&["spec", "unschedulable"], json!(true));
            }
        });
        Ok(())
    }

    fn add_workloads(&mut self) -> Result<(), Error> {
        for workload in self.description.workloads.clone() {
            if self.store.get(Kind::Namespace, &Key::global(&workload.namespace)).is_none() {
                self.create(Kind::Namespace, manifests::namespace(&workload.namespace));
            }
            let (kind, object) = manifests::workload(&workload);
            let key = Key::of(&object);
            if self.store.get(kind, &key).is_some() {
                return Err(Error::InvalidDescription(format!("two workloads are named `{key}`")));
            }
            self.create(kind, object);
            if let Some(budget) = workload.budget {
                self.create(Kind::Budget, manifests::budget(&workload, budget));
            }
        }
        Ok(())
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

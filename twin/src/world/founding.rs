//! Building the cluster, by really deploying its template the day before.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::claims::first_volume_name;
use super::clock::{Clock, PRELUDE};
use super::store::readiness;
use super::{
    Cloud, CloudError, Ids, Key, Kind, NIC, Provisioning, Vm, World, cloud_key, manifests,
};
use crate::json::Lookup;
use crate::template::Resource;
use crate::{Description, Error, ForeignVm, NodeSettings, NodeState};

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
            hosts: Default::default(),
            timers: Default::default(),
            losses: Default::default(),
            origin: Default::default(),
            founding: true,
            had_quorum: false,
            etcd_cluster_version: (0, 0),
            etcd_removals: Vec::new(),
            harm: Vec::new(),
            availability: Default::default(),
            oldest_release: (u32::MAX, u32::MAX),
            restless_nodes: Default::default(),
            deploying: Default::default(),
            removals: Default::default(),
            serving: Default::default(),
            uncounted: Default::default(),
            fewest_ready: BTreeMap::new(),
        };
        // Held back until there are nodes, or the addon manager would start it on the first.
        let autoscaler = world.description.autoscaler.take();
        world.create_system_namespaces();
        world.deploy_cluster()?;
        world.make_gaps();
        for vm in world.description.foreign_vms.clone() {
            world.add_foreign_vm(&vm).map_err(|error| Error::InvalidDescription(error.message))?;
        }
        for settings in world.description.nodes.clone() {
            world.apply_settings(&settings)?;
        }
        if let Some(manager) = world.description.kubeadm {
            world.adopt_for_kubeadm(manager);
        }
        world.description.autoscaler = autoscaler;
        world.add_workloads()?;
        let objects = world.description.objects.clone();
        world.faults.unready_pods = objects.iter().filter_map(unready_pod).collect();
        crate::kube::load(&mut world, objects)?;
        world.break_machines();
        world.advance(PRELUDE / 2);

        for pool in world.cloud.vms.values().filter_map(|vm| vm.pool.clone()) {
            *world.origin.pool_sizes.entry(pool).or_default() += 1;
        }
        world.origin.autoscalers = world.find_autoscalers();
        let families = world.cores_by_family().into_iter();
        world.origin.family_cores = families.map(|(name, used)| (name.to_owned(), used)).collect();
        if let Some(spare) = world.description.spare_cores {
            let cores = world.cloud.vms.values().map(|vm| vm.cores);
            world.description.core_quota = cores.fold(spare, u32::saturating_add);
        }
        world.founding = false;
        world.store.begin_history();
        world.take_stock();
        Ok(world)
    }

    fn deploy_cluster(&mut self) -> Result<(), Error> {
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

    /// A template deploys a row of VMs, in which a pool that has been scaled and upgraded has gaps.
    fn make_gaps(&mut self) {
        let is_absent = |(name, vm): &(&String, &Vm)| {
            // On Windows the index follows the pool's two digits, with nothing between.
            let digits = if vm.windows { name.get(9..) } else { name.rsplit('-').next() };
            let pool = vm.pool.as_ref().and_then(|pool| self.description.pools.get(pool));
            let indices =
                pool.and_then(|pool| pool.indices.as_ref()).filter(|_| vm.instance.is_none());
            indices
                .zip(digits.and_then(|it| it.parse().ok()))
                .is_some_and(|(all, own)| !all.contains(&own))
        };
        for name in Vec::from_iter(self.cloud.vms.iter().filter(is_absent).map(|it| it.0.clone())) {
            self.remove(Kind::Node, &Key::global(&name));
            let Cloud { vms, nics, disks, role_assignments, .. } = &mut self.cloud;
            let principal = vms.remove(&name).and_then(|vm| vm.principal);
            nics.retain(|_, nic| nic.vm.as_ref() != Some(&name));
            disks.retain(|_, disk| disk.vm.as_ref() != Some(&name));
            role_assignments.retain(|_, role| Some(&role.principal) != principal.as_ref());
        }
    }

    fn break_machines(&mut self) {
        for NodeSettings { node, state, .. } in self.description.nodes.clone() {
            if state != NodeState::Ready {
                self.power_off(&node);
            }
            if state == NodeState::Missing {
                self.remove(Kind::Node, &Key::global(&node));
            }
        }
        self.settle();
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
        if let Some((vm, version)) =
            self.cloud.vms.get_mut(&key.name).zip(settings.version.as_ref())
        {
            vm.tags.put(&["orchestrator"], json!(format!("Kubernetes:{version}")));
        }
        self.move_to_zone(settings);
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
            if workload.volume {
                let mut claim = manifests::claim(&workload);
                let name = first_volume_name(&key);
                let is_in_pool = |node: &&Value| {
                    let pool = node["metadata"]["labels"]["agentpool"].as_str();
                    pool.is_some_and(|pool| workload.pool.as_ref().is_none_or(|own| own == pool))
                };
                let node = self.store.all(Kind::Node).map(|(_, node)| node).find(is_in_pool);
                self.create(Kind::Volume, self.new_volume(&name, &claim, node));
                claim["spec"]["volumeName"] = json!(name);
                self.create(Kind::Claim, claim);
            }
            if let Some(budget) = workload.budget {
                self.create(Kind::Budget, manifests::budget(&workload, budget));
            }
        }
        Ok(())
    }
}

fn unready_pod(object: &Value) -> Option<Key> {
    let namespace = object["metadata"]["namespace"].filled().unwrap_or("default");
    let key = Key::new(namespace, object["metadata"]["name"].text());
    (object["kind"] == "Pod" && readiness(object) == "False").then_some(key)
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

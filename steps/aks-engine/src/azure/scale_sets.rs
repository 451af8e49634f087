//! Scale sets and their instances.

use std::time::Duration;

use azure_mgmt_compute::models::{Sku, VirtualMachineScaleSetUpdate};
use serde_json::Value;

use super::api_version::COMPUTE;
use super::id::{Group, escape};
use super::message::{number, text};
use super::operation::{Operation, PROVISIONING_STATE};
use super::{Arm, ArmError, Provisioning, Resource, Tags, Vm};

/// A scale set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ScaleSet {
    /// The name within the resource group.
    pub name: String,
    /// The tags.
    pub tags: Tags,
    /// How the last change to it went.
    pub provisioning: Provisioning,
    /// All that Azure shows of it, which leaves out the boot data and the secrets.
    pub document: Value,
}

/// A VM of a scale set. Its tags are the set's, whatever it runs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Instance {
    /// Its number in the set, which Azure may give out again.
    pub id: u32,
    /// Its host name, unless Azure has yet to say.
    pub computer_name: Option<String>,
    /// The rest.
    pub vm: Vm,
}

impl ScaleSet {
    fn read(document: &Value) -> Option<Self> {
        let Resource { name, tags, .. } = Resource::read(document)?;
        let provisioning =
            Provisioning::read(text(document, PROVISIONING_STATE).unwrap_or_default());
        Some(Self { name, tags, provisioning, document: document.clone() })
    }
}

impl Instance {
    fn read(document: &Value) -> Option<Self> {
        let mut vm = Vm::read(document)?;
        if vm.vm_id.is_empty() {
            vm.vm_id = vm.id.as_str().to_lowercase();
        }
        Some(Self {
            id: number(document, "/instanceId")?.try_into().ok()?,
            computer_name: text(document, "/properties/osProfile/computerName").map(str::to_owned),
            vm,
        })
    }
}

impl Arm {
    /// The group's scale sets.
    pub async fn list_scale_sets(&self) -> Result<Vec<ScaleSet>, ArmError> {
        let doing = format!("list the scale sets of resource group {}", self.resource_group());
        let sets = self.list_compute("virtualMachineScaleSets", COMPUTE, ScaleSet::read);
        self.doing(&doing, sets).await
    }

    /// A scale set's instances, without their power state.
    pub async fn list_instances(&self, set: &str) -> Result<Vec<Instance>, ArmError> {
        self.doing(&format!("list the instances of scale set {set}"), async {
            let path = format!("virtualMachineScaleSets/{}/virtualMachines", escape_set(set)?);
            self.list_compute(&path, COMPUTE, Instance::read).await
        })
        .await
    }

    /// An instance with its power state, or `None` if the set does not have it.
    pub async fn get_instance(&self, set: &str, id: u32) -> Result<Option<Instance>, ArmError> {
        let Group { subscription, name: group } = &self.shared.group;
        let doing = format!("read instance {id} of scale set {set}");
        let read = self.doing(&doing, async {
            let instances = self.compute(COMPUTE).virtual_machine_scale_set_v_ms_client();
            let call = instances.get(group, escape_set(set)?, id.to_string(), subscription);
            self.fetched(call.expand("instanceView").send().await, Instance::read).await
        });
        self.unless_instance_is_gone(set, id, read.await).await
    }

    /// Deletes an instance, if it exists, with its NIC and the disks of the set's model. That lowers the capacity by one.
    pub async fn delete_instance(
        &self,
        set: &str,
        id: u32,
        limit: Duration,
    ) -> Result<(), ArmError> {
        let Group { subscription, name: group } = &self.shared.group;
        let deleted = Operation::new(self, format!("delete instance {id} of scale set {set}"))
            .with_compute(COMPUTE, limit, |compute| async move {
                let instances = compute.virtual_machine_scale_set_v_ms_client();
                let call = instances.delete(group, escape_set(set)?, id.to_string(), subscription);
                Ok(call.send().await?)
            });
        self.unless_instance_is_gone(set, id, deleted.await).await
    }

    /// Sets the number of instances, to the end. Below today's number, Azure chooses which go.
    pub async fn set_capacity(
        &self,
        set: &ScaleSet,
        capacity: usize,
        limit: Duration,
    ) -> Result<(), ArmError> {
        let Group { subscription, name: group } = &self.shared.group;
        let [name, tier] =
            ["/sku/name", "/sku/tier"].map(|key| text(&set.document, key).map(str::to_owned));
        let sku = Some(Sku { name, tier, capacity: capacity.try_into().ok() });
        let update = VirtualMachineScaleSetUpdate { sku, ..Default::default() };
        Operation::new(self, format!("give scale set {} {capacity} instances", set.name))
            .with_compute(COMPUTE, limit, |compute| async move {
                let sets = compute.virtual_machine_scale_sets_client();
                Ok(sets.update(group, escape_set(&set.name)?, update, subscription).send().await?)
            })
            .await
    }

    /// Azure may refuse an id that is gone, in words and with no code of its own. So the list decides.
    async fn unless_instance_is_gone<T: Default>(
        &self,
        set: &str,
        id: u32,
        answer: Result<T, ArmError>,
    ) -> Result<T, ArmError> {
        match answer {
            Err(error)
                if !error.is_transient()
                    && self.list_instances(set).await?.iter().all(|it| it.id != id) =>
            {
                Ok(T::default())
            }
            answer => answer,
        }
    }
}

fn escape_set(name: &str) -> Result<String, ArmError> {
    escape("scale set name", name)
}

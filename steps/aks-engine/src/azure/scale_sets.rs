//! Scale sets and their instances.

use std::time::Duration;

use futures::TryStreamExt;
use http::Method;
use serde_json::{Value, json};

use super::api_version::COMPUTE;
use super::id::{Group, escape};
use super::message::{JSON, Request, number, text};
use super::operation::{Operation, PROVISIONING_STATE};
use super::sdk::drafted;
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
        self.doing(&doing, async {
            let Group { subscription, name: group } = &self.shared.group;
            let sets = self.shared.compute.virtual_machine_scale_sets_client();
            let mut pages = sets.list(group, subscription).into_stream();
            let request = drafted(pages.try_next().await, COMPUTE)?;
            self.list(request, ScaleSet::read).await
        })
        .await
    }

    /// A scale set's instances, without their power state.
    pub async fn list_instances(&self, set: &str) -> Result<Vec<Instance>, ArmError> {
        self.doing(&format!("list the instances of scale set {set}"), async {
            self.list(self.scale_set_request(Method::GET, set, "/virtualMachines")?, Instance::read)
                .await
        })
        .await
    }

    /// An instance with its power state, or `None` if the set does not have it.
    pub async fn get_instance(&self, set: &str, id: u32) -> Result<Option<Instance>, ArmError> {
        let doing = format!("read instance {id} of scale set {set}");
        let read = self.doing(&doing, async {
            let mut request =
                self.scale_set_request(Method::GET, set, &format!("/virtualMachines/{id}"))?;
            request.url.query_pairs_mut().append_pair("$expand", "instanceView");
            self.get(request, Instance::read).await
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
        let deleted = Operation::new(self, format!("delete instance {id} of scale set {set}"))
            .within(limit, async |operation| {
                let request =
                    self.scale_set_request(Method::DELETE, set, &format!("/virtualMachines/{id}"))?;
                operation.delete(&request, &[]).await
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
        Operation::new(self, format!("give scale set {} {capacity} instances", set.name))
            .within(limit, async |operation| {
                let sku = json!({"name": set.document["sku"]["name"], "tier": set.document["sku"]["tier"], "capacity": capacity});
                let request = self.scale_set_request(Method::PATCH, &set.name, "")?.body(JSON, json!({ "sku": sku }).to_string());
                let first = operation.start(&request).await?;
                operation.finish(&request, first).await.map(drop)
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

    fn scale_set_request(
        &self,
        method: Method,
        set: &str,
        rest: &str,
    ) -> Result<Request, ArmError> {
        let path = format!(
            "providers/Microsoft.Compute/virtualMachineScaleSets/{}{rest}",
            escape("scale set name", set)?
        );
        Ok(Request::new(method, self.url(&self.shared.group, &path)).version(COMPUTE))
    }
}

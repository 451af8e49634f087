//! Calls on scale sets and their instances.

use serde_json::{Value, json};

use super::operations::{Operation, Polling};
use super::{Answer, Request, views};
use crate::azure::Azure;
use crate::azure::error::CloudError;
use crate::azure::resources::scale_sets::{SCALE_SET, ScaleSet};
use crate::azure::resources::{Provisioning, Vm, cloud_key};
use crate::exchange::Reply;
use crate::json::Lookup;

impl Request<'_> {
    pub(super) fn scale_sets(&mut self, path: &[&str]) -> Answer {
        let azure = &self.azure;
        let [key, path @ ..] = path else {
            return match &*self.call.method {
                "GET" => Ok(self.page(&azure.cloud.scale_sets, |set| view(azure, set))),
                _ => Err(self.not_modelled()),
            };
        };
        let set = azure
            .cloud
            .scale_sets
            .get(*key)
            .ok_or_else(|| CloudError::not_found(SCALE_SET, key))?;
        let find = |id: &str| {
            let found = azure.instances_of(key).find(|(_, instance)| instance.id.to_string() == id);
            let message = format!(
                "The provided instanceId {id} is not an active Virtual Machine Scale Set VM instanceId."
            );
            found.map(|(vm, _)| vm).ok_or_else(|| CloudError::new(400, "InvalidParameter", message))
        };
        match (&*self.call.method, path) {
            ("GET", []) => Ok(Reply::json(200, &view(azure, set))),
            ("GET", ["virtualmachines"]) => {
                let is_its = |vm: &Vm| vm.instance.as_ref().is_some_and(|it| it.set == *key);
                Ok(self.page_of(&azure.cloud.vms, is_its, |vm| self.instance_view(set, vm)))
            }
            ("GET", ["virtualmachines", id]) => {
                Ok(Reply::json(200, &self.instance_view(set, find(id)?)))
            }
            ("DELETE", ["virtualmachines", id]) => {
                let gone_at = self.azure.delete_vm(&cloud_key(&find(id)?.name));
                Ok(self.deletion(gone_at, Polling::Both))
            }
            ("PATCH", []) => {
                let body = self.body()?;
                let capacity =
                    body["sku"]["capacity"].as_u64().filter(|_| body.members().count() == 1);
                let capacity = capacity.ok_or_else(|| {
                    CloudError::not_modelled("a PATCH of anything but a scale set's capacity")
                })?;
                let (until, result) = self.azure.scale(key, capacity)?;
                self.azure.settle();
                let reply =
                    Reply::json(200, &view(&self.azure, &self.azure.cloud.scale_sets[*key]));
                let operation = Operation::Timed { until, result: result.map(|()| Value::Null) };
                Ok(self.announce(reply, Polling::AsyncOperation, operation))
            }
            _ => Err(self.not_modelled()),
        }
    }

    /// An instance shows its set's tags, whatever it runs.
    fn instance_view(&self, set: &ScaleSet, vm: &Vm) -> Value {
        let mut view = self.vm_view(vm);
        let Some(instance) = &vm.instance else { return view };
        let parent = self.azure.description.resource_id(SCALE_SET, &set.name);
        view["id"] = json!(format!("{parent}/virtualMachines/{}", instance.id));
        view["name"] = json!(format!("{}_{}", set.name, instance.id));
        view["type"] = json!(format!("{SCALE_SET}/virtualMachines"));
        view["instanceId"] = json!(instance.id.to_string());
        view["tags"] = set.model.field("tags").clone();
        view["properties"]["latestModelApplied"] = json!(instance.generation == set.generation);
        view
    }
}

fn view(azure: &Azure, set: &ScaleSet) -> Value {
    let key = cloud_key(&set.name);
    let any = |test: fn(&Vm) -> bool| azure.instances_of(&key).any(|(vm, _)| test(vm));
    let state = if any(|vm| vm.gone_at.is_some() || vm.provisioning == Provisioning::Creating) {
        "Updating"
    } else if any(|vm| vm.provisioning == Provisioning::Failed) {
        "Failed"
    } else {
        "Succeeded"
    };
    let mut properties = set.model.field("properties").clone();
    properties.put(&["provisioningState"], json!(state));
    for secret in ["customData", "adminPassword"] {
        properties.put(&["virtualMachineProfile", "osProfile", secret], Value::Null);
    }
    if let Some(Value::Array(extensions)) =
        properties.pointer_mut("/virtualMachineProfile/extensionProfile/extensions")
    {
        extensions
            .iter_mut()
            .for_each(|it| it.put(&["properties", "protectedSettings"], Value::Null));
    }
    let mut view =
        views::envelope(azure, SCALE_SET, &set.name, set.model.field("tags"), properties);
    view.put(&["zones"], set.model.field("zones").clone());
    view.put(&["identity"], views::identity(&set.model, set.principal.as_deref()));
    view.put(&["sku"], set.model.field("sku").clone());
    view.put(&["sku", "capacity"], json!(azure.instances_of(&key).count()));
    view
}

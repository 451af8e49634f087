//! Calls on VMs, NICs, disks and snapshots. Names arrive in lower case.

use std::time::Duration;

use serde_json::{Value, json};

use super::operations::{Operation, Polling};
use super::{Answer, Request, views};
use crate::azure::error::CloudError;
use crate::azure::resources::tags::checked_tags;
use crate::azure::resources::{DISK, Disk, NIC, SNAPSHOT, VM, Vm};
use crate::exchange::Reply;
use crate::json::Lookup;

impl Request<'_> {
    pub(super) fn vms(&mut self, path: &[&str]) -> Answer {
        let azure = &self.azure;
        let find =
            |name: &str| azure.cloud.own_vm(name).ok_or_else(|| CloudError::not_found(VM, name));
        match (&*self.call.method, path) {
            ("GET", []) => Ok(self.page_of(
                &azure.cloud.vms,
                |vm| vm.instance.is_none(),
                |vm| views::vm(azure, vm),
            )),
            ("GET", [name]) => Ok(Reply::json(200, &self.vm_view(find(name)?))),
            ("GET", [name, "instanceview"]) => {
                Ok(Reply::json(200, &views::instance(azure, find(name)?)))
            }
            ("PATCH", [name]) => self.tag_vm(name),
            ("DELETE", [name]) => {
                let gone_at = find(name).is_ok().then(|| self.azure.delete_vm(name)).flatten();
                Ok(self.deletion(gone_at, Polling::Both))
            }
            _ => Err(self.not_modelled()),
        }
    }

    pub(super) fn vm_view(&self, vm: &Vm) -> Value {
        let mut view = views::vm(&self.azure, vm);
        if self.call.query("$expand").is_some_and(|it| it.eq_ignore_ascii_case("instanceView")) {
            view["properties"]["instanceView"] = views::instance(&self.azure, vm);
        }
        view
    }

    pub(super) fn nics(&mut self, path: &[&str]) -> Answer {
        let azure = &self.azure;
        match (&*self.call.method, path) {
            ("GET", []) => Ok(self.page_of(
                &azure.cloud.nics,
                |nic| !azure.cloud.is_instance(nic.vm.as_ref()),
                |nic| views::nic(azure, nic),
            )),
            ("GET", [name]) => {
                let nic =
                    azure.cloud.nics.get(*name).ok_or_else(|| CloudError::not_found(NIC, name))?;
                Ok(Reply::json(200, &views::nic(azure, nic)))
            }
            ("PATCH", [name]) => self.tag_nic(name),
            ("DELETE", [name]) => {
                let gone_at = self.azure.delete_nic(name)?;
                Ok(self.deletion(gone_at, Polling::Both))
            }
            _ => Err(self.not_modelled()),
        }
    }

    pub(super) fn disks(&mut self, path: &[&str]) -> Answer {
        let azure = &self.azure;
        match (&*self.call.method, path) {
            ("GET", []) => {
                let shown = |disk: &Disk| {
                    disk.blob.is_none()
                        && !(disk.is_os && azure.cloud.owns_its_os_disk(disk.vm.as_ref()))
                };
                Ok(self.page_of(&azure.cloud.disks, shown, |disk| views::disk(azure, disk)))
            }
            ("GET", [name]) => Ok(Reply::json(200, &self.disk_view(name)?)),
            ("PATCH", [name]) => self.tag_disk(name),
            ("DELETE", [name]) => {
                let gone_at = self.azure.delete_disk(name)?;
                Ok(self.deletion(gone_at, Polling::Location))
            }
            _ => Err(self.not_modelled()),
        }
    }

    pub(super) fn snapshots(&mut self, spelled: &str, path: &[&str]) -> Answer {
        let azure = &self.azure;
        match (&*self.call.method, path) {
            ("GET", []) => Ok(self.page(&azure.cloud.snapshots, |it| views::snapshot(azure, it))),
            ("GET", [name]) => Ok(Reply::json(200, &self.snapshot_view(name)?)),
            ("PUT", [name]) => {
                let body = self.body()?;
                let tags = match body.field("tags") {
                    Value::Null => Value::Null,
                    tags => checked_tags(tags)?,
                };
                let until = self.azure.put_snapshot(spelled, &body, tags)?;
                let mut view = self.snapshot_view(name)?;
                let reply = Reply::json(202, &view);
                view["properties"]["provisioningState"] = json!("Succeeded");
                Ok(self.announce(
                    reply,
                    Polling::Both,
                    Operation::Timed { until, result: Ok(view) },
                ))
            }
            ("DELETE", [name]) => {
                let gone_at = self.azure.delete_snapshot(name);
                Ok(self.deletion(gone_at, Polling::Location))
            }
            _ => Err(self.not_modelled()),
        }
    }

    fn snapshot_view(&self, name: &str) -> Result<Value, CloudError> {
        let snapshot = self.azure.cloud.snapshots.get(name);
        let snapshot = snapshot.ok_or_else(|| CloudError::not_found(SNAPSHOT, name))?;
        Ok(views::snapshot(&self.azure, snapshot))
    }

    fn disk_view(&self, name: &str) -> Result<Value, CloudError> {
        let disk =
            self.azure.cloud.disks.get(name).ok_or_else(|| CloudError::not_found(DISK, name))?;
        Ok(views::disk(&self.azure, disk))
    }

    pub(super) fn deletion(&mut self, gone_at: Option<Duration>, polling: Polling) -> Reply {
        let Some(until) = gone_at else { return Reply::empty(204) };
        self.azure.settle();
        self.announce(
            Reply::empty(202),
            polling,
            Operation::Timed { until, result: Ok(Value::Null) },
        )
    }

    fn tag_vm(&mut self, name: &str) -> Answer {
        let tags = self.new_tags()?;
        let vm =
            self.azure.cloud.vms.get_mut(name).ok_or_else(|| CloudError::not_found(VM, name))?;
        refuse_if_deleting(vm.gone_at, name)?;
        vm.tags = tags;
        let (foreign, spelled) = (vm.foreign, vm.name.clone());
        self.azure.note_change(foreign, &spelled);
        let reply = Reply::json(200, &views::vm(&self.azure, &self.azure.cloud.vms[name]));
        Ok(self.announce(reply, Polling::AsyncOperation, self.brief(Ok(Value::Null))))
    }

    fn tag_nic(&mut self, name: &str) -> Answer {
        let tags = self.new_tags()?;
        let nic =
            self.azure.cloud.nics.get_mut(name).ok_or_else(|| CloudError::not_found(NIC, name))?;
        refuse_if_deleting(nic.gone_at, name)?;
        nic.tags = tags;
        let (foreign, spelled) = (nic.foreign, nic.name.clone());
        self.azure.note_change(foreign, &spelled);
        Ok(Reply::json(200, &views::nic(&self.azure, &self.azure.cloud.nics[name])))
    }

    fn tag_disk(&mut self, name: &str) -> Answer {
        let tags = self.new_tags()?;
        let disk = self.azure.cloud.disks.get_mut(name);
        let disk = disk.ok_or_else(|| CloudError::not_found(DISK, name))?;
        refuse_if_deleting(disk.gone_at, name)?;
        disk.tags = tags;
        let (foreign, spelled) = (disk.foreign, disk.name.clone());
        self.azure.note_change(foreign, &spelled);
        let view = self.disk_view(name)?;
        Ok(self.announce(Reply::json(202, &view), Polling::Location, self.brief(Ok(view))))
    }

    /// The tags of a PATCH, which replace all that the resource had.
    fn new_tags(&self) -> Result<Value, CloudError> {
        let body = self.body()?;
        let says_something = |value: &Value| ![json!(null), json!({}), json!([])].contains(value);
        if body.members().any(|(key, value)| key != "tags" && says_something(value)) {
            return Err(CloudError::not_modelled("a PATCH of anything but tags"));
        }
        checked_tags(&body["tags"])
    }
}

fn refuse_if_deleting(gone_at: Option<Duration>, name: &str) -> Result<(), CloudError> {
    let message =
        || format!("The operation is not allowed, since '{name}' is marked for deletion.");
    gone_at.map_or(Ok(()), |_| Err(CloudError::new(409, "OperationNotAllowed", message())))
}

//! Making and attaching a new VM's disks, managed or not, with the checks that Azure makes.

use serde_json::{Value, json};

use super::blobs::blob_key;
use super::vms::{attaches_os_disk, invalid_parameter};
use super::{DISK, DataDisk, Disk, cloud_key};
use crate::azure::Azure;
use crate::azure::error::CloudError;
use crate::json::Lookup;

const OS_DISK_GB: u64 = 30;

fn blob_of(entry: &Value) -> Option<&str> {
    entry.field("vhd").field("uri").filled()
}

impl Azure<'_> {
    /// The key of the OS disk, and the data disks. On an error nothing has been made.
    pub(super) fn provide_disks(
        &mut self,
        vm: &str,
        body: &Value,
        windows: bool,
    ) -> Result<(String, Vec<DataDisk>), CloudError> {
        let (key, properties) = (cloud_key(vm), body.field("properties"));
        let storage = properties.field("storageProfile");
        let (os_entry, entries) = (storage.field("osDisk"), storage.field("dataDisks").items());
        let zone = body.field("zones")[0].filled().map(str::to_owned);
        if entries.iter().any(|entry| blob_of(entry).is_some() != blob_of(os_entry).is_some()) {
            let message = "Managed and unmanaged disks cannot be mixed in one VM.";
            return Err(CloudError::new(409, "OperationNotAllowed", message));
        }
        let kept = if attaches_os_disk(properties) {
            Some(self.kept_os_disk(&key, properties)?)
        } else {
            self.check_disk_is_new(os_entry)?;
            None
        };
        let existing = self.check_data_disks(entries)?;
        if kept.is_some() && existing.contains(&kept) {
            return Err(invalid_parameter("The same disk cannot be attached twice."));
        }
        if let Some(disk) =
            existing.iter().chain([&kept]).flatten().find(|it| self.cloud.disks[*it].zone != zone)
        {
            let message = format!(
                "Disk {disk} cannot be attached to the VM because it is not in the same zone."
            );
            return Err(CloudError::new(400, "BadRequest", message));
        }

        let mut provide = |entry: &Value,
                           existing: Option<String>,
                           usual_name: String,
                           is_os: bool| {
            let disk = existing.unwrap_or_else(|| {
                let name = entry.field("name").filled().map(str::to_owned);
                let name = name
                    .unwrap_or_else(|| format!("{vm}_{usual_name}_{}", self.cluster.ids.hex(32)));
                let size = entry.field("diskSizeGB").as_u64().unwrap_or(OS_DISK_GB);
                let (blob, zone) = (blob_of(entry).map(str::to_owned), zone.clone());
                let mut disk = Disk { is_os, windows, zone, blob, ..self.blank_disk(name, size) };
                // A managed disk that is made with its VM starts with a copy of the VM's tags.
                if disk.blob.is_none() && body.field("tags").is_object() {
                    disk.tags = body.field("tags").clone();
                }
                let key = disk.blob.as_deref().map_or_else(|| cloud_key(&disk.name), blob_key);
                self.cloud.disks.insert(key.clone(), disk);
                key
            });
            if let Some(disk) = self.cloud.disks.get_mut(&disk) {
                disk.vm = Some(key.clone());
            }
            disk
        };
        let os_disk = provide(os_entry, kept, "OsDisk_1".to_owned(), true);
        let data_disks = entries.iter().zip(existing).map(|(entry, existing)| {
            let lun = entry.field("lun").as_u64().unwrap_or_default();
            DataDisk {
                lun,
                attached: existing.is_some(),
                volume: false,
                caching: entry.field("caching").filled().unwrap_or("None").to_owned(),
                disk: provide(entry, existing, format!("disk{}", lun.saturating_add(2)), false),
            }
        });
        Ok((os_disk, data_disks.collect()))
    }

    pub(super) fn blank_disk(&mut self, name: String, size_gb: u64) -> Disk {
        Disk {
            name,
            unique_id: self.cluster.ids.uuid(),
            tags: json!({}),
            size_gb,
            is_os: false,
            windows: false,
            zone: None,
            blob: None,
            foreign: false,
            vm: None,
            created_at: self.cluster.clock.now,
            gone_at: None,
            etcd_member: None,
            installation: None,
        }
    }

    /// The disk that an id or a blob's URL names, unless it is being deleted.
    pub(super) fn live_disk(&self, id: &str) -> Option<&Disk> {
        self.cloud.disks.get(&self.disk_key(id)).filter(|disk| disk.gone_at.is_none())
    }

    fn disk_key(&self, id: &str) -> String {
        self.key_in(DISK, id)
            .unwrap_or_else(|| if id.contains("://") { blob_key(id) } else { String::new() })
    }

    /// The key of the existing OS disk that the VM `vm` is to boot from.
    fn kept_os_disk(&self, vm: &str, properties: &Value) -> Result<String, CloudError> {
        let storage = properties.field("storageProfile");
        for (section, field) in [(properties, "osProfile"), (storage, "imageReference")] {
            if !section.field(field).is_null() {
                return Err(invalid_parameter(&format!("Parameter '{field}' is not allowed.")));
            }
        }
        let entry = storage.field("osDisk");
        let key = self.free_disk(entry).map_err(|error| invalid_parameter(&error.message))?;
        let disk = &self.cloud.disks[&key];
        let os_type = if disk.windows { "Windows" } else { "Linux" };
        if !entry.field("osType").text().eq_ignore_ascii_case(os_type) {
            return Err(invalid_parameter(&format!(
                "Parameter 'osDisk.osType' must be the disk's, '{os_type}'."
            )));
        }
        if !disk.is_os {
            return Err(invalid_parameter(&format!("Disk {} is not an OS disk.", disk.name)));
        }
        if disk.foreign || disk.installation.as_ref().is_some_and(|it| it.node != vm) {
            return Err(CloudError::not_modelled("booting an OS disk under another VM's name"));
        }
        Ok(key)
    }

    fn check_disk_is_new(&self, entry: &Value) -> Result<(), CloudError> {
        let name = entry.field("name").text();
        match blob_of(entry) {
            Some(url) => self.check_blob_is_free(url),
            None if self.cloud.disks.contains_key(&cloud_key(name)) => {
                let message =
                    format!("Disk {name} already exists. Only CreateOption.Attach is supported.");
                Err(CloudError::new(409, "ConflictingUserInput", message))
            }
            None => Ok(()),
        }
    }

    /// For each entry, the key of the disk that it attaches, or none if it makes one.
    fn check_data_disks(&self, entries: &[Value]) -> Result<Vec<Option<String>>, CloudError> {
        let mut existing = Vec::new();
        for (position, entry) in entries.iter().enumerate() {
            let lun = entry.field("lun");
            if !lun.is_u64() || entries[..position].iter().any(|other| other.field("lun") == lun) {
                return Err(invalid_parameter("Each data disk needs a 'lun' of its own."));
            }
            let disk = match &*entry.field("createOption").text().to_lowercase() {
                "attach" => Some(self.free_disk(entry)?),
                "empty" if entry.field("managedDisk").field("id").is_string() => {
                    return Err(invalid_parameter("Parameter 'managedDisk.id' is not allowed."));
                }
                "empty" => {
                    self.check_disk_is_new(entry)?;
                    None
                }
                _ => return Err(invalid_parameter("The value of 'createOption' is invalid.")),
            };
            if disk.is_some() && existing.contains(&disk) {
                return Err(invalid_parameter("The same disk cannot be attached twice."));
            }
            existing.push(disk);
        }
        Ok(existing)
    }

    fn free_disk(&self, entry: &Value) -> Result<String, CloudError> {
        let managed = entry.field("managedDisk").field("id").filled();
        let id = match (managed, blob_of(entry)) {
            (Some(id), None) if !id.contains("://") => id,
            (None, Some(url)) => url,
            _ => {
                return Err(invalid_parameter(
                    "A disk to attach needs 'managedDisk.id' or 'vhd.uri'.",
                ));
            }
        };
        let disk = self
            .live_disk(id)
            .ok_or_else(|| CloudError::new(404, "NotFound", format!("Disk {id} is not found.")))?;
        if let Some(vm) = &disk.vm {
            let message = format!("Disk {} is already attached to VM {vm}.", disk.name);
            return Err(CloudError::new(409, "OperationNotAllowed", message));
        }
        let name = entry.field("name").filled();
        if managed.is_some() && name.is_some_and(|name| !name.eq_ignore_ascii_case(&disk.name)) {
            let message = format!("The disk's 'name' does not match the name in its id {id}.");
            return Err(invalid_parameter(&message));
        }
        if entry.field("diskSizeGB").as_u64().is_some_and(|size| size != disk.size_gb) {
            return Err(invalid_parameter("A disk cannot be resized while it is being attached."));
        }
        Ok(self.disk_key(id))
    }
}

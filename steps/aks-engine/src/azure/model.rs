//! The parts of resources that steps decide by.
//!
//! Only the id must be in a reply. Clouds differ in which fields they send, and in their case.

use std::collections::BTreeMap;

use serde_json::Value;

use super::ResourceId;
use super::message::{is_one_of, items, number, text};
use super::operation::PROVISIONING_STATE;

/// A resource's tags.
pub type Tags = BTreeMap<String, String>;

/// What all resources have.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resource {
    /// The full id.
    pub id: ResourceId,
    /// The name within the resource group.
    pub name: String,
    /// The tags.
    pub tags: Tags,
}

/// A virtual machine.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Vm {
    /// The full id.
    pub id: ResourceId,
    /// The name within the resource group.
    pub name: String,
    /// The tags.
    pub tags: Tags,
    /// Tells a VM from an earlier one of the same name. Empty if Azure gave none.
    pub vm_id: String,
    /// How the last change to it went.
    pub provisioning: Provisioning,
    /// `None` when unknown, as it is in a list.
    pub power: Option<Power>,
    /// Its size, such as `Standard_DS2_v2`. Empty if Azure gave none.
    pub size: String,
    /// Whether it runs Windows.
    pub windows: bool,
    /// Its network interfaces.
    pub nics: Vec<ResourceId>,
    /// The disk that it boots from.
    pub os_disk: AttachedDisk,
    /// Its other disks.
    pub data_disks: Vec<AttachedDisk>,
    /// Whether it has a system-assigned identity, which dies with it.
    pub system_identity: bool,
    /// That identity's principal.
    pub principal: Option<String>,
    /// Its availability zone.
    pub zone: Option<String>,
    /// The ids of its extensions.
    pub extensions: Vec<ResourceId>,
}

/// How the last change to a VM went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Provisioning {
    /// It worked.
    Succeeded,
    /// It failed or was cancelled.
    Failed,
    /// The VM is on its way out.
    Deleting,
    /// It has not ended, or Azure did not say.
    #[default]
    InProgress,
}

/// Whether a VM is on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Power {
    /// It is on.
    Running,
    /// It is stopped or deallocated.
    Off,
    /// It is starting, stopping or being deallocated.
    Changing,
}

/// A disk as its VM describes it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AttachedDisk {
    /// The disk's name.
    pub name: String,
    /// The slot of a data disk.
    pub lun: Option<u32>,
    /// The id of a managed disk, or the URL of an unmanaged one.
    pub id: Option<ResourceId>,
    /// Whether it was there before the VM had it, as a pod's volume is.
    pub attached: bool,
    /// Whether it lives on the VM's host, and dies with the VM.
    pub ephemeral: bool,
}

/// A managed disk.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Disk {
    /// The full id.
    pub id: ResourceId,
    /// The name within the resource group.
    pub name: String,
    /// The tags.
    pub tags: Tags,
    /// The VM that holds it. This can be `None` while it is being attached.
    pub managed_by: Option<ResourceId>,
    /// Its kind of storage, such as `Premium_LRS`. Empty if Azure gave none.
    pub sku: String,
    /// Its size, or 0 if Azure gave none.
    pub size_gb: u64,
    /// Its region.
    pub location: String,
}

/// A network interface.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Nic {
    /// The full id.
    pub id: ResourceId,
    /// The name within the resource group.
    pub name: String,
    /// The tags.
    pub tags: Tags,
    /// The VM that holds it.
    pub vm: Option<ResourceId>,
    /// The subnet that it is in.
    pub subnet: Option<ResourceId>,
    /// How many addresses it holds, which with Azure CNI is one for each pod too.
    pub addresses: u64,
    /// All that Azure shows under `properties`.
    pub properties: Value,
    /// Its region.
    pub location: String,
}

impl Resource {
    pub(super) fn read(document: &Value) -> Option<Self> {
        let id = id_at(document, "/id")?;
        let name = text(document, "/name").unwrap_or(id.name()).to_owned();
        let tags = document["tags"].as_object().into_iter().flatten().map(|(key, value)| {
            let value = match value {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                other => other.to_string(),
            };
            (key.clone(), value)
        });
        Some(Self { id, name, tags: tags.collect() })
    }
}

impl Vm {
    pub(crate) fn boots_from(&self, disk: &Disk) -> bool {
        self.os_disk.id.as_ref() == Some(&disk.id)
    }

    pub(super) fn read(document: &Value) -> Option<Self> {
        let Resource { id, name, tags } = Resource::read(document)?;
        let properties = &document["properties"];
        let storage = &properties["storageProfile"];
        let windows = match text(storage, "/osDisk/osType") {
            Some(system) => is_one_of(system, &["Windows"]),
            None => properties["osProfile"]["windowsConfiguration"].is_object(),
        };
        let nics = items(properties, "/networkProfile/networkInterfaces");
        let identities = text(document, "/identity/type").unwrap_or_default();
        Some(Self {
            id,
            name,
            tags,
            vm_id: text(properties, "/vmId").unwrap_or_default().to_owned(),
            provisioning: Provisioning::read(
                text(document, PROVISIONING_STATE).unwrap_or_default(),
            ),
            power: items(properties, "/instanceView/statuses").iter().find_map(Power::read),
            size: text(properties, "/hardwareProfile/vmSize").unwrap_or_default().to_owned(),
            windows,
            nics: nics.iter().filter_map(|nic| id_at(nic, "/id")).collect(),
            os_disk: AttachedDisk::read(&storage["osDisk"]),
            data_disks: items(storage, "/dataDisks").iter().map(AttachedDisk::read).collect(),
            system_identity: identities.to_ascii_lowercase().contains("systemassigned"),
            principal: text(document, "/identity/principalId").map(str::to_owned),
            zone: text(document, "/zones/0").map(str::to_owned),
            extensions: items(document, "/resources")
                .iter()
                .filter_map(|it| id_at(it, "/id"))
                .collect(),
        })
    }
}

impl Provisioning {
    pub(super) fn read(state: &str) -> Self {
        match state.to_ascii_lowercase().as_str() {
            "succeeded" | "completed" => Self::Succeeded,
            "failed" | "canceled" | "cancelled" => Self::Failed,
            "deleting" | "deleted" => Self::Deleting,
            _ => Self::InProgress,
        }
    }
}

impl Power {
    fn read(status: &Value) -> Option<Self> {
        match text(status, "/code")?.to_ascii_lowercase().strip_prefix("powerstate/")? {
            "running" => Some(Self::Running),
            "stopped" | "deallocated" => Some(Self::Off),
            "starting" | "stopping" | "deallocating" => Some(Self::Changing),
            _ => None,
        }
    }
}

impl AttachedDisk {
    /// Whether it is unmanaged.
    pub fn is_blob(&self) -> bool {
        self.id.as_ref().is_some_and(ResourceId::is_blob)
    }

    fn read(entry: &Value) -> Self {
        let id = id_at(entry, "/managedDisk/id").or_else(|| id_at(entry, "/vhd/uri"));
        let name = text(entry, "/name").or(id.as_ref().map(ResourceId::name));
        Self {
            name: name.unwrap_or_default().to_owned(),
            lun: number(entry, "/lun").and_then(|lun| lun.try_into().ok()),
            id,
            attached: text(entry, "/createOption").is_some_and(|it| is_one_of(it, &["Attach"])),
            ephemeral: entry["diffDiskSettings"].is_object(),
        }
    }
}

impl Disk {
    pub(super) fn read(document: &Value) -> Option<Self> {
        let Resource { id, name, tags } = Resource::read(document)?;
        let location = text(document, "/location").unwrap_or_default().to_owned();
        let sku = text(document, "/sku/name").unwrap_or_default().to_owned();
        let size_gb = number(document, "/properties/diskSizeGB").unwrap_or_default();
        Some(Self {
            id,
            name,
            tags,
            managed_by: id_at(document, "/managedBy"),
            sku,
            size_gb,
            location,
        })
    }
}

impl Nic {
    pub(super) fn read(document: &Value) -> Option<Self> {
        let Resource { id, name, tags } = Resource::read(document)?;
        let location = text(document, "/location").unwrap_or_default().to_owned();
        Some(Self {
            id,
            name,
            tags,
            vm: id_at(document, "/properties/virtualMachine/id"),
            subnet: id_at(document, "/properties/ipConfigurations/0/properties/subnet/id"),
            addresses: items(document, "/properties/ipConfigurations").len() as u64,
            properties: document["properties"].clone(),
            location,
        })
    }
}

fn id_at(document: &Value, pointer: &str) -> Option<ResourceId> {
    text(document, pointer).map(ResourceId::from)
}

//! Resources as ARM shows them.
//!
//! Like Azure, some ids come back in another case than they were written in.

use serde_json::{Value, json};

use crate::azure::resources::snapshots::Snapshot;
use crate::azure::resources::{DISK, Disk, EXTENSION, NIC, Nic, Provisioning, SNAPSHOT, VM, Vm};
use crate::azure::{Azure, AzureDescription};
use crate::json::{Lookup, without_nulls};

pub(super) fn subscription(description: &AzureDescription) -> Value {
    json!({
        "id": format!("/subscriptions/{}", description.subscription),
        "subscriptionId": description.subscription,
        "state": "Enabled",
    })
}

pub(super) fn group(description: &AzureDescription) -> Value {
    json!({
        "id": description.group_id(),
        "name": description.resource_group,
        "type": "Microsoft.Resources/resourceGroups",
        "location": description.location,
        "properties": { "provisioningState": "Succeeded" },
    })
}

pub(super) fn envelope(
    azure: &Azure,
    resource_type: &str,
    name: &str,
    tags: &Value,
    properties: Value,
) -> Value {
    let mut resource = json!({
        "id": azure.description.resource_id(resource_type, name),
        "name": name,
        "type": resource_type,
        "location": azure.description.location,
        "tags": tags,
    });
    resource["properties"] = properties;
    without_nulls(resource)
}

fn id_with_group_in_capitals(azure: &Azure, resource_type: &str, name: &str) -> String {
    let AzureDescription { subscription, resource_group, .. } = azure.description;
    let group = resource_group.to_uppercase();
    format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/{resource_type}/{name}")
}

fn word(state: Provisioning) -> &'static str {
    match state {
        Provisioning::Creating => "Creating",
        Provisioning::Updating => "Updating",
        Provisioning::Succeeded => "Succeeded",
        Provisioning::Failed => "Failed",
    }
}

fn state_of(vm: &Vm) -> &'static str {
    if vm.gone_at.is_some() { "Deleting" } else { word(vm.provisioning) }
}

pub(super) fn vm(azure: &Azure, vm: &Vm) -> Value {
    let spec = vm.spec.field("properties");
    let os = spec.field("osProfile");
    let set = spec.field("availabilitySet").field("id").text().rsplit_once('/');
    let set = set.map(|(path, name)| format!("{path}/{}", name.to_uppercase()));
    let properties = json!({
        "vmId": vm.vm_id,
        "provisioningState": state_of(vm),
        "availabilitySet": set.map(|id| json!({ "id": id })),
        "hardwareProfile": spec.field("hardwareProfile"),
        "networkProfile": spec.field("networkProfile"),
        "osProfile": os.is_object().then(|| json!({
            "computerName": os.field("computerName"),
            "adminUsername": os.field("adminUsername"),
            "linuxConfiguration": os.field("linuxConfiguration"),
            "windowsConfiguration": os.field("windowsConfiguration"),
        })),
        "storageProfile": storage(azure, vm),
    });
    let mut view = envelope(azure, VM, &vm.name, &vm.tags, properties);
    let extension = |(name, state): (&String, &Provisioning)| {
        json!({
            "id": format!("{}/extensions/{name}", view["id"].text()),
            "name": name,
            "type": EXTENSION,
            "location": azure.description.location,
            "properties": { "provisioningState": word(*state) },
        })
    };
    view["resources"] = vm.extensions.iter().map(extension).collect();
    for field in ["zones", "plan"] {
        view.put(&[field], vm.spec.field(field).clone());
    }
    view.put(&["identity"], identity(&vm.spec, vm.principal.as_deref()));
    view
}

pub(super) fn identity(spec: &Value, principal: Option<&str>) -> Value {
    let mut identity = spec.field("identity").clone();
    if let Some(principal) = principal {
        identity.put(&["principalId"], json!(principal));
    }
    identity
}

fn storage(azure: &Azure, vm: &Vm) -> Value {
    let entry = |key: &str, create_option: &str, caching: &str| {
        let disk = azure.cloud.disks.get(key)?;
        let id = id_with_group_in_capitals(azure, DISK, &disk.name);
        Some(json!({
            "name": disk.name,
            "createOption": create_option,
            "caching": caching,
            "diskSizeGB": disk.size_gb,
            "osType": disk.is_os.then_some(vm.os_type()),
            "managedDisk": disk.blob.is_none().then(|| json!({ "id": id, "storageAccountType": "Premium_LRS" })),
            "vhd": disk.blob.as_ref().map(|url| json!({ "uri": url })),
        }))
    };
    let data_disks = vm.data_disks.iter().filter_map(|disk| {
        let mut view =
            entry(&disk.disk, if disk.attached { "Attach" } else { "Empty" }, &disk.caching)?;
        view["lun"] = json!(disk.lun);
        Some(view)
    });
    let deployed = vm.spec.field("properties").field("storageProfile");
    let os_option = if vm.has_kept_os_disk() { "Attach" } else { "FromImage" };
    let mut os_disk = entry(&vm.os_disk, os_option, "ReadWrite");
    if let Some(disk) = &mut os_disk {
        disk.put(&["diffDiskSettings"], deployed.field("osDisk").field("diffDiskSettings").clone());
    }
    json!({
        "imageReference": deployed.field("imageReference"),
        "osDisk": os_disk,
        "dataDisks": Vec::from_iter(data_disks),
    })
}

pub(super) fn instance(azure: &Azure, vm: &Vm) -> Value {
    let provisioning = |state: &str| {
        let level = if state == "Failed" { "Error" } else { "Info" };
        json!({ "code": format!("ProvisioningState/{}", state.to_lowercase()), "level": level })
    };
    let power = match (azure.is_running(vm), state_of(vm)) {
        (true, _) => "running",
        (false, "Creating") => "starting",
        (false, _) => "stopped",
    };
    let extensions = (vm.extensions.iter())
        .map(|(name, state)| json!({ "name": name, "statuses": [provisioning(word(*state))] }));
    json!({
        "computerName": vm.name,
        "extensions": Vec::from_iter(extensions),
        "statuses": [
            provisioning(state_of(vm)),
            {
                "code": format!("PowerState/{power}"),
                "level": "Info",
                "displayStatus": format!("VM {power}"),
            },
        ],
    })
}

fn owner<'a>(azure: &'a Azure, vm: Option<&String>) -> Option<&'a Vm> {
    azure.cloud.vms.get(vm?)
}

pub(super) fn nic(azure: &Azure, nic: &Nic) -> Value {
    let mut properties = nic.properties.clone();
    if let Some(primary) = properties.pointer_mut("/ipConfigurations/0") {
        primary.put(&["properties", "privateIPAddress"], json!(nic.address));
    }
    let state = if nic.gone_at.is_some() { "Deleting" } else { "Succeeded" };
    properties.put(&["provisioningState"], json!(state));
    if let Some(vm) = owner(azure, nic.vm.as_ref()) {
        properties
            .put(&["virtualMachine", "id"], json!(azure.description.resource_id(VM, &vm.name)));
    }
    envelope(azure, NIC, &nic.name, &nic.tags, properties)
}

pub(super) fn disk(azure: &Azure, disk: &Disk) -> Value {
    let properties = json!({
        "provisioningState": if disk.gone_at.is_some() { "Deleting" } else { "Succeeded" },
        "diskState": if disk.vm.is_some() { "Attached" } else { "Unattached" },
        "diskSizeGB": disk.size_gb,
        "uniqueId": disk.unique_id,
        "timeCreated": azure.cluster.clock.stamp(disk.created_at),
        "osType": disk.is_os.then_some(if disk.windows { "Windows" } else { "Linux" }),
        "creationData": { "createOption": if disk.is_os { "FromImage" } else { "Empty" } },
    });
    let mut view = envelope(azure, DISK, &disk.name, &disk.tags, properties);
    view["sku"] = json!({ "name": "Premium_LRS", "tier": "Premium" });
    if let Some(vm) = owner(azure, disk.vm.as_ref()) {
        view["managedBy"] = json!(id_with_group_in_capitals(azure, VM, &vm.name));
    }
    view
}

pub(super) fn snapshot(azure: &Azure, snapshot: &Snapshot) -> Value {
    let state = match snapshot.gone_at {
        Some(_) => "Deleting",
        None if azure.cluster.clock.now < snapshot.ready_at => "Creating",
        None => "Succeeded",
    };
    let properties = json!({
        "provisioningState": state,
        "diskSizeGB": snapshot.size_gb,
        "timeCreated": azure.cluster.clock.stamp(snapshot.created_at),
        "creationData": {
            "createOption": "Copy",
            "sourceResourceId": snapshot.source,
            "sourceUniqueId": snapshot.source_unique_id,
        },
    });
    envelope(azure, SNAPSHOT, &snapshot.name, &snapshot.tags, properties)
}

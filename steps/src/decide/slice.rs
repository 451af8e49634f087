//! Cuts the generator's template down to one VM.
//!
//! Deploying a resource rewrites it whole, so a slice holds nothing that is shared: no network,
//! route table, security group, load balancer or availability set.

use serde_json::{Map, Value, json};

use super::json::{at, object_mut, remove, set, text};
use super::names::Slot;
use super::record::Record;
use crate::clients::arm::{ResourceId, Tags};

const NIC: &str = "microsoft.network/networkinterfaces";
const VM: &str = "microsoft.compute/virtualmachines";
const EXTENSION: &str = "microsoft.compute/virtualmachines/extensions";

/// How the VM differs from the one that the generator would make.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Build<'a> {
    /// Its NIC exists, and keeps what Kubernetes has added to it.
    pub keeps_nic: bool,
    /// A master's etcd disk.
    pub etcd_disk: Option<&'a ResourceId>,
    /// Added to the VM and the NIC.
    pub tags: &'a Tags,
    /// Boot from this old OS disk as it is, with no provisioning.
    pub restores: Option<(&'a ResourceId, &'a Record)>,
}

pub(crate) fn slice(template: &Value, slot: &Slot, build: Build<'_>) -> Result<Value, String> {
    let pool = &slot.pool;
    if slot.is_master() && build.etcd_disk.is_none() {
        return Err("a master needs its etcd disk: with an empty one it would not rejoin, or would start an empty cluster".into());
    }
    let offset = format!("{pool}Offset");
    if vm_resource(template, pool).is_none() || at(template, &["variables", &offset]).is_null() {
        return Err(format!("the template has no availability-set VMs for the pool `{pool}`"));
    }
    let is_kept = |kind: &str| {
        kind == VM
            || kind == NIC && !build.keeps_nic
            || kind == EXTENSION && build.restores.is_none()
    };
    let needed = |on: &str| on.contains(&token(pool)) && (!on.contains(NIC) || !build.keeps_nic);
    let resources =
        resources_of(template, pool).filter(|(kind, _)| is_kept(kind)).map(|(kind, resource)| {
            one_of(resource.clone(), &kind, needed, build).ok_or_else(|| {
                format!("the template's {kind} for the pool `{pool}` has an unknown shape")
            })
        });
    let resources = resources.collect::<Result<_, _>>()?;
    let kept = template
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["resources", "outputs"].contains(&key.as_str()));
    let mut slice = Value::Object(kept.map(|(key, value)| (key.clone(), value.clone())).collect());
    slice["resources"] = Value::Array(resources);
    // The count stays as it is: for masters it selects the list of etcd members.
    object_mut(&mut slice, &["variables"])
        .into_iter()
        .for_each(|variables| set(variables, &offset, json!(slot.index)));
    Ok(slice)
}

/// What marks a resource as a pool's. It is the whole call, since a bare prefix would take `web2` for `web`.
fn token(pool: &str) -> String {
    format!("variables('{pool}vmnameprefix')")
}

/// The resources that are made once for each of the pool's VMs, with their types in lower case.
fn resources_of<'a>(template: &'a Value, pool: &str) -> impl Iterator<Item = (String, &'a Value)> {
    let token = token(pool);
    at(template, &["resources"]).as_array().into_iter().flatten().filter_map(move |resource| {
        let lower = |key| text(resource, &[key]).unwrap_or_default().to_lowercase();
        (lower("name").contains(&token) && at(resource, &["copy"]).is_object())
            .then(|| (lower("type"), resource))
    })
}

pub(super) fn vm_resource<'a>(template: &'a Value, pool: &str) -> Option<&'a Value> {
    resources_of(template, pool).find(|(kind, _)| kind == VM).map(|(_, vm)| vm)
}

fn one_of(
    mut resource: Value,
    kind: &str,
    needed: impl Fn(&str) -> bool,
    build: Build<'_>,
) -> Option<Value> {
    set(object_mut(&mut resource, &["copy"])?, "count", json!(1));
    let dependencies = at(&resource, &["dependsOn"]).as_array().into_iter().flatten();
    let dependencies = dependencies
        .filter(|on| on.as_str().is_some_and(|on| needed(&on.to_lowercase())))
        .cloned()
        .collect();
    set(resource.as_object_mut()?, "dependsOn", dependencies);
    if kind != EXTENSION {
        let tags = object_mut(&mut resource, &["tags"])?;
        build.tags.iter().for_each(|(key, value)| set(tags, key, literal(value)));
    }
    if kind == VM {
        if let Some(disk) = build.etcd_disk {
            attach_etcd_disk(object_mut(&mut resource, &["properties", "storageProfile"])?, disk)?;
        }
        if let Some((disk, record)) = build.restores {
            boot_from(&mut resource, disk, record)?;
        }
    }
    Some(resource)
}

/// By its id and its real name, which on older clusters is not the one in the template.
fn attach_etcd_disk(storage: &mut Map<String, Value>, disk: &ResourceId) -> Option<()> {
    let disks = storage
        .iter_mut()
        .find(|(key, _)| key.eq_ignore_ascii_case("dataDisks"))?
        .1
        .as_array_mut()?;
    let entry = disks.iter_mut().find(|entry| at(entry, &["lun"]) == 0)?;
    *entry = attachment(disk, entry);
    entry["lun"] = json!(0);
    Some(())
}

fn boot_from(vm: &mut Value, disk: &ResourceId, record: &Record) -> Option<()> {
    let tags = object_mut(vm, &["tags"])?;
    remove(tags, "orchestrator");
    tags.extend(
        record
            .version
            .iter()
            .map(|version| ("orchestrator".to_owned(), json!(format!("Kubernetes:{version}")))),
    );
    if !record.size.is_empty() {
        set(object_mut(vm, &["properties", "hardwareProfile"])?, "vmSize", literal(&record.size));
    }
    let mut os_disk = attachment(disk, at(vm, &["properties", "storageProfile", "osDisk"]));
    os_disk["osType"] = json!("Linux");
    // Azure refuses an attached OS disk beside either of these.
    remove(object_mut(vm, &["properties"])?, "osProfile");
    let storage = object_mut(vm, &["properties", "storageProfile"])?;
    remove(storage, "imageReference");
    set(storage, "osDisk", os_disk);
    Some(())
}

fn attachment(disk: &ResourceId, generated: &Value) -> Value {
    let mut entry = json!({"createOption": "Attach", "name": literal(disk.name()), "managedDisk": {"id": literal(disk.as_str())}});
    if let Some(caching) = text(generated, &["caching"]) {
        entry["caching"] = json!(caching);
    }
    entry
}

/// Text that ARM will not take for an expression.
fn literal(text: &str) -> Value {
    json!(if text.starts_with('[') && text.ends_with(']') {
        format!("[{text}")
    } else {
        text.to_owned()
    })
}

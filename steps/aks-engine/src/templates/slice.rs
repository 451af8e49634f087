//! Cuts the generator's template down to one VM.
//!
//! Deploying a resource rewrites it whole, so a slice holds nothing that is shared: no network,
//! route table, security group, load balancer or availability set.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::azure::{ResourceId, Tags};
use crate::inventory::record::{REPLACES_ID, RESTORES_ID, tag};
use crate::json::{at, object_mut, set, text};
use crate::names::Slot;

pub(crate) const NIC: &str = "microsoft.network/networkinterfaces";
pub(crate) const ROLE_ASSIGNMENT: &str = "microsoft.authorization/roleassignments";
pub(crate) const VM: &str = "microsoft.compute/virtualmachines";
pub(crate) const EXTENSION: &str = "microsoft.compute/virtualmachines/extensions";
pub(crate) const DEPLOYMENT: &str = "microsoft.resources/deployments";

pub(crate) type DataDisks = std::collections::BTreeMap<u32, ResourceId>;

/// How the VM differs from the one that the generator would make.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Build<'a> {
    /// Its NIC exists, and keeps what Kubernetes has added to it.
    pub keeps_nic: bool,
    /// The disks that it gets back, by LUN: a master's etcd disk, or an agent's own.
    pub data_disks: &'a DataDisks,
    /// An unmanaged disk, in whose container its own goes. The template's account for its index may not exist.
    pub beside: Option<&'a ResourceId>,
    /// Added to the VM and the NIC.
    pub tags: &'a Tags,
}

pub(crate) fn slice(template: &Value, slot: &Slot, build: Build<'_>) -> Result<Value, String> {
    let pool = &slot.pool;
    if slot.is_master() && !build.data_disks.contains_key(&0) {
        return Err("a control-plane node needs its etcd disk: with an empty one it would not rejoin, or would start an empty cluster".into());
    }
    let offset = format!("{pool}Offset");
    if vm_resource(template, pool).is_none() || at(template, &["variables", &offset]).is_null() {
        return Err(format!("the template has no availability-set VMs for the pool `{pool}`"));
    }
    let is_kept = |kind: &str| {
        kind == VM
            || kind == ROLE_ASSIGNMENT
            || kind == NIC && !build.keeps_nic
            || kind == EXTENSION
            || kind == DEPLOYMENT
    };
    let needed = |on: &str| on.contains(&token(pool)) && (!on.contains(NIC) || !build.keeps_nic);
    let resources =
        resources_of(template, pool).filter(|(kind, _)| is_kept(kind)).map(|(kind, resource)| {
            one_of(resource.clone(), &kind, needed, (template, slot), build).ok_or_else(|| {
                format!("the template's {kind} for the pool `{pool}` has an unknown shape")
            })
        });
    // The count stays as it is: for masters it selects the list of etcd members.
    let index = [(offset, json!(slot.index))];
    // A VM that is rebuilt in place may be named under the earlier scheme.
    let prefix = slot.is_windows().then(|| (format!("{pool}VMNamePrefix"), json!(slot.prefix)));
    Ok(with_resources(
        template,
        resources.collect::<Result<_, _>>()?,
        index.into_iter().chain(prefix),
    ))
}

/// The template with only these resources, no outputs, and some variables changed.
pub(crate) fn with_resources(
    template: &Value,
    resources: Vec<Value>,
    variables: impl IntoIterator<Item = (String, Value)>,
) -> Value {
    let kept = template
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["resources", "outputs"].contains(&key.as_str()));
    let mut slice = Value::Object(kept.map(|(key, value)| (key.clone(), value.clone())).collect());
    slice["resources"] = Value::Array(resources);
    if let Some(all) = object_mut(&mut slice, &["variables"]) {
        variables.into_iter().for_each(|(name, value)| set(all, &name, value));
    }
    slice
}

/// What marks a resource as a pool's. It is the whole call, since a bare prefix would take `web2` for `web`.
fn token(pool: &str) -> String {
    format!("variables('{pool}vmnameprefix')")
}

/// The pool's resources, with their types in lower case.
pub(crate) fn resources_named_after<'a>(
    template: &'a Value,
    pool: &str,
) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
    let token = token(pool);
    at(template, &["resources"]).as_array().into_iter().flatten().filter_map(move |resource| {
        let lower = |key| text(resource, &[key]).unwrap_or_default().to_lowercase();
        lower("name").contains(&token).then(|| (lower("type"), resource))
    })
}

/// Those that are made once for each of its VMs.
pub(crate) fn resources_of<'a>(
    template: &'a Value,
    pool: &str,
) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
    resources_named_after(template, pool)
        .filter(|(_, resource)| at(resource, &["copy"]).is_object())
}

/// A slice's resource of this type.
pub(crate) fn resource_in<'a>(slice: &'a mut Value, kind: &str) -> Option<&'a mut Value> {
    let mut resources = slice.get_mut("resources")?.as_array_mut()?.iter_mut();
    resources.find(|it| text(it, &["type"]).is_some_and(|own| own.eq_ignore_ascii_case(kind)))
}

/// Whether each of the pool's VMs gets an identity of its own, with a role.
pub(crate) fn assigns_roles(template: &Value, pool: &str) -> bool {
    resources_of(template, pool).any(|(kind, _)| kind == ROLE_ASSIGNMENT)
}

pub(crate) fn vm_resource<'a>(template: &'a Value, pool: &str) -> Option<&'a Value> {
    resources_of(template, pool).find(|(kind, _)| kind == VM).map(|(_, vm)| vm)
}

fn one_of(
    mut resource: Value,
    kind: &str,
    needed: impl Fn(&str) -> bool,
    (template, slot): (&Value, &Slot),
    build: Build<'_>,
) -> Option<Value> {
    set(object_mut(&mut resource, &["copy"])?, "count", json!(1));
    let dependencies = at(&resource, &["dependsOn"]).as_array().into_iter().flatten();
    let dependencies = dependencies
        .filter(|on| on.as_str().is_some_and(|on| needed(&on.to_lowercase())))
        .cloned()
        .collect();
    set(resource.as_object_mut()?, "dependsOn", dependencies);
    if kind == VM || kind == NIC {
        let tags = object_mut(&mut resource, &["tags"])?;
        build.tags.iter().for_each(|(key, value)| set(tags, key, literal(value)));
    }
    if kind == VM {
        attach_data_disks(&mut resource, slot, build.data_disks)?;
        rename_os_blob(&mut resource, template, slot, build)?;
    }
    Some(resource)
}

/// By their ids and their real names, which on older clusters are not those in the template.
fn attach_data_disks(vm: &mut Value, slot: &Slot, disks: &DataDisks) -> Option<()> {
    let generated = at(vm, &["properties", "storageProfile", "dataDisks"])
        .as_array()
        .cloned()
        .unwrap_or_default();
    // The generator names unmanaged ones by their place in the loop, which is 0 in every slice.
    let own_index = format!("copyIndex(variables('{}Offset'))", slot.pool);
    let mut entries: Vec<Value> =
        serde_json::from_str(&json!(generated).to_string().replace("copyIndex()", &own_index))
            .ok()?;
    for (lun, disk) in disks {
        let position = entries.iter().position(|entry| at(entry, &["lun"]) == lun);
        let mut entry =
            attachment(disk, &position.map(|at| entries.remove(at)).unwrap_or_default());
        entry["lun"] = json!(lun);
        entries.push(entry);
    }
    if !entries.is_empty() {
        set(object_mut(vm, &["properties", "storageProfile"])?, "dataDisks", Value::Array(entries));
    }
    Some(())
}

/// The generator gives an unmanaged OS disk a fixed URL, where the old one is still kept.
fn rename_os_blob(vm: &mut Value, template: &Value, slot: &Slot, build: Build<'_>) -> Option<()> {
    let path = ["properties", "storageProfile", "osDisk", "vhd"];
    let Some((generated, replaces)) =
        text(at(vm, &path), &["uri"]).zip(tag(build.tags, REPLACES_ID))
    else {
        return Some(());
    };
    let version = text(template, &["variables", "orchestratorNameVersionTag"]).unwrap_or_default();
    // A machine that is brought back at the same version must not get the blob of the attempt that failed.
    let back = if tag(build.tags, RESTORES_ID).is_some() { " back" } else { "" };
    let hash = format!("{:x}", Sha256::digest(format!("{replaces} {version}{back}")));
    let ending = format!("-osdisk-{}.vhd", &hash[..8]);
    let url = match build.beside.and_then(|blob| blob.as_str().rsplit_once('/')) {
        Some((container, _)) => format!("{container}/{}{ending}", slot.name()),
        None => generated.replace("-osdisk.vhd", &ending),
    };
    set(object_mut(vm, &path)?, "uri", json!(url));
    Some(())
}

fn attachment(disk: &ResourceId, generated: &Value) -> Value {
    let (name, id) = (disk.name(), literal(disk.as_str()));
    let mut entry = match disk.is_blob() {
        true => {
            json!({"createOption": "Attach", "name": literal(name.trim_end_matches(".vhd")), "vhd": {"uri": id}})
        }
        false => {
            json!({"createOption": "Attach", "name": literal(name), "managedDisk": {"id": id}})
        }
    };
    if let Some(caching) = text(generated, &["caching"]) {
        entry["caching"] = json!(caching);
    }
    entry
}

/// Gives a resource those of `tags` that its template does not name.
pub(crate) fn add_missing_tags(resource: &mut Value, tags: &Tags) -> Option<()> {
    for (name, value) in tags {
        // ARM reads an expression in a key too.
        let name = literal(name).as_str()?.to_owned();
        if at(resource, &["tags", &name]).is_null() {
            set(object_mut(resource, &["tags"])?, &name, literal(value));
        }
    }
    Some(())
}

/// Text that ARM will not take for an expression.
pub(crate) fn literal(text: &str) -> Value {
    json!(if text.starts_with('[') && text.ends_with(']') {
        format!("[{text}")
    } else {
        text.to_owned()
    })
}

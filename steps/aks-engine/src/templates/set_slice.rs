//! Cuts the generator's template down to the model of one scale set.
//!
//! Deploying it rewrites the set whole. So what Azure fixes for good, and what Kubernetes or an operator
//! has added, is written in from the set as it is.

use serde_json::{Value, json};

use super::addresses::add_addresses;
use super::slice::{
    ROLE_ASSIGNMENT, add_missing_tags, literal, resources_named_after, with_resources,
};
use crate::azure::{ScaleSet, Tags};
use crate::json::{at, object_mut, remove, set, text};
use crate::scale_set::state::ScaleSetPool;

pub(crate) const NIC_PROPERTIES: &str =
    "/properties/virtualMachineProfile/networkProfile/networkInterfaceConfigurations/0/properties";
const SCALE_SET: &str = "microsoft.compute/virtualmachinescalesets";

/// The network profile holds the set's place in Kubernetes' load balancers.
const KEPT: [(&[&str], &str); 8] = [
    (&[], "zones"),
    (&["properties"], "platformFaultDomainCount"),
    (&["properties"], "proximityPlacementGroup"),
    (&["properties"], "singlePlacementGroup"),
    (&["properties"], "upgradePolicy"),
    (&["properties"], "zoneBalance"),
    (&["properties", "virtualMachineProfile"], "networkProfile"),
    (&["properties", "virtualMachineProfile", "osProfile"], "computerNamePrefix"),
];

pub(crate) fn set_resource<'a>(template: &'a Value, pool: &str) -> Option<&'a Value> {
    resources_named_after(template, pool).find(|(kind, _)| kind == SCALE_SET).map(|(_, set)| set)
}

/// The new model, with `tags` added, at the set's size.
pub(crate) fn set_slice(
    template: &Value,
    pool: &str,
    fleet: &ScaleSetPool,
    tags: &Tags,
) -> Result<Value, String> {
    let generated = set_resource(template, pool)
        .ok_or_else(|| format!("the template has no scale set for the pool `{pool}`"))?;
    let data_disks =
        at(generated, &["properties", "virtualMachineProfile", "storageProfile", "dataDisks"]);
    if data_disks.as_array().is_some_and(|disks| !disks.is_empty()) {
        return Err(
            "the template gives its instances data disks, which Azure would delete with them"
                .to_owned(),
        );
    }
    let model = new_model(generated.clone(), fleet, tags).ok_or_else(|| {
        format!("the template's scale set for the pool `{pool}` has an unknown shape")
    })?;
    // An identity that the set has keeps its roles, and the caller may have no right to assign any.
    let is_new_identity = text(&fleet.set.document, &["identity", "principalId"]).is_none();
    let roles = resources_named_after(template, pool)
        .filter(|(kind, _)| kind == ROLE_ASSIGNMENT && is_new_identity);
    let resources = [model].into_iter().chain(roles.map(|(_, role)| role.clone())).collect();
    Ok(with_resources(
        template,
        resources,
        [(format!("{pool}VMNamePrefix"), literal(&fleet.set.name))],
    ))
}

fn new_model(mut model: Value, fleet: &ScaleSetPool, tags: &Tags) -> Option<Value> {
    let live = &fleet.set.document;
    remove(model.as_object_mut()?, "dependsOn");
    // The template's is the apimodel's count, and Azure would meet it by deleting instances undrained.
    set(object_mut(&mut model, &["sku"])?, "capacity", json!(fleet.instances.len()));
    let generated_nic = model.pointer(NIC_PROPERTIES).cloned().unwrap_or_default();
    for (path, key) in KEPT {
        match at(at(live, path), &[key]) {
            Value::Null => remove(object_mut(&mut model, path)?, key),
            value => set(object_mut(&mut model, path)?, key, value.clone()),
        }
    }
    if let Some(nic) = model.pointer_mut(NIC_PROPERTIES) {
        add_addresses(nic, &generated_nic)?;
    }
    add_missing_tags(&mut model, tags)?;
    add_missing_tags(&mut model, &fleet.set.tags)?;
    keep_identities(&mut model, live)?;
    Some(model)
}

/// Such as those that pods have been given. They include the template's own, which is an expression there.
fn keep_identities(model: &mut Value, live: &Value) -> Option<()> {
    let Some(assigned) = at(live, &["identity", "userAssignedIdentities"]).as_object() else {
        return Some(());
    };
    let has_system = |resource: &Value| {
        text(resource, &["identity", "type"]).is_some_and(|it| it.to_lowercase().contains("system"))
    };
    let kind = if has_system(model) || has_system(live) {
        "SystemAssigned, UserAssigned"
    } else {
        "UserAssigned"
    };
    let assigned: Value = assigned.keys().map(|id| (id.clone(), json!({}))).collect();
    set(
        model.as_object_mut()?,
        "identity",
        json!({"type": kind, "userAssignedIdentities": assigned}),
    );
    Some(())
}

/// The kinds of extension that the set has and the template lacks, as `publisher/type`, apart from the generator's own.
pub(crate) fn lost_extensions(template: &Value, pool: &str, live: &ScaleSet) -> Vec<String> {
    let kinds = |set: &Value| -> Vec<String> {
        let kind = |it: &Value| {
            ["publisher", "type"]
                .map(|key| text(it, &["properties", key]).unwrap_or_default().to_lowercase())
                .join("/")
        };
        extensions(set).map(kind).collect()
    };
    let generated = set_resource(template, pool).map(kinds).unwrap_or_default();
    let is_the_generators = |kind: &str| {
        ["microsoft.aks/", "microsoft.managedidentity/"].iter().any(|it| kind.starts_with(it))
    };
    let is_lost = |kind: &String| !generated.contains(kind) && !is_the_generators(kind);
    kinds(&live.document).into_iter().filter(is_lost).collect()
}

/// The names of the set's script extensions that the template lacks. A set runs only one, so it has displaced the generator's.
pub(crate) fn lost_scripts<'a>(template: &Value, pool: &str, live: &'a ScaleSet) -> Vec<&'a str> {
    let is_generated = |name: &str| {
        let mut generated = set_resource(template, pool).into_iter().flat_map(extensions);
        generated.any(|it| text(it, &["name"]).is_some_and(|own| own.eq_ignore_ascii_case(name)))
    };
    let is_script = |it: &&Value| {
        text(it, &["properties", "type"])
            .is_some_and(|kind| kind.to_lowercase().contains("customscript"))
    };
    let names = extensions(&live.document).filter(is_script).filter_map(|it| text(it, &["name"]));
    names.filter(|name| !is_generated(name)).collect()
}

fn extensions(set: &Value) -> impl Iterator<Item = &Value> {
    let all = at(set, &["properties", "virtualMachineProfile", "extensionProfile", "extensions"]);
    all.as_array().into_iter().flatten()
}

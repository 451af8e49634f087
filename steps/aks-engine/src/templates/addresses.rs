//! Gives a NIC that is kept, or a scale set's, the addresses of a raised `ipAddressCount`.
//!
//! With Azure CNI each pod takes one, so a node whose `--max-pods` rose without them would run out.

use serde_json::{Value, json};

use super::set_slice::{NIC_PROPERTIES, set_resource};
use super::slice::{NIC, literal, resource_in, resources_of};
use crate::azure::Nic;
use crate::json::{at, object_mut, remove, set, text};

const ADDRESSES: &str = "ipConfigurations";

fn addresses_of(nic_properties: &Value) -> &[Value] {
    at(nic_properties, &[ADDRESSES]).as_array().map_or(&[], Vec::as_slice)
}

/// How many addresses the template gives each of the pool's machines.
pub(crate) fn address_count(template: &Value, pool: &str) -> u64 {
    let nic = resources_of(template, pool).find(|(kind, _)| kind == NIC);
    let of_set = || set_resource(template, pool)?.pointer(NIC_PROPERTIES);
    let properties = nic.map(|(_, nic)| at(nic, &["properties"])).or_else(of_set);
    properties.map_or(0, |it| addresses_of(it).len() as u64)
}

/// Adds generated addresses to a live NIC's properties until it has as many. It takes none away.
pub(crate) fn add_addresses(live: &mut Value, generated: &Value) -> Option<()> {
    let (mut all, wanted) = (addresses_of(live).to_vec(), addresses_of(generated));
    let name = |address: &Value| text(address, &["name"]).map(str::to_lowercase);
    for address in wanted.iter().filter(|it| at(it, &["properties", "primary"]) != true) {
        if all.len() < wanted.len() && all.iter().all(|it| name(it) != name(address)) {
            all.push(address.clone());
        }
    }
    set(live.as_object_mut()?, ADDRESSES, Value::Array(all));
    Some(())
}

/// Makes the slice's NIC the live one with more addresses. As generated, it would leave Kubernetes' load balancers.
pub(crate) fn extend_nic(slice: &mut Value, nic: &Nic) -> Option<()> {
    let resource = resource_in(slice, NIC)?;
    let mut properties = as_literals(&nic.properties);
    for read_only in
        ["hostedWorkloads", "macAddress", "provisioningState", "resourceGuid", "virtualMachine"]
    {
        remove(properties.as_object_mut()?, read_only);
    }
    add_addresses(&mut properties, at(resource, &["properties"]))?;
    let resource = object_mut(resource, &[])?;
    set(resource, "properties", properties);
    set(resource, "tags", as_literals(&json!(nic.tags)));
    Some(())
}

fn as_literals(value: &Value) -> Value {
    match value {
        Value::String(text) => literal(text),
        Value::Array(items) => items.iter().map(as_literals).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, it)| (literal(key).as_str().unwrap_or(key).to_owned(), as_literals(it)))
            .collect(),
        other => other.clone(),
    }
}

//! Calls on subnets.

use serde_json::json;

use super::{Answer, Request};
use crate::azure::error::CloudError;
use crate::azure::resources::NIC;
use crate::exchange::Reply;
use crate::json::Lookup;

impl Request<'_> {
    /// The twin knows of a subnet only through the NICs in it.
    pub(super) fn subnet(&self) -> Answer {
        let (azure, id) = (&self.azure, &self.call.path);
        let taken = Vec::from_iter(azure.addresses(id).into_iter().map(|(nic, position)| {
            let address = &nic.properties.field("ipConfigurations")[position];
            let nic = azure.description.resource_id(NIC, &nic.name);
            json!({ "id": format!("{nic}/ipConfigurations/{}", address.field("name").text()) })
        }));
        if taken.is_empty() {
            return Err(CloudError::not_modelled("a subnet that no NIC is in"));
        }
        let range = format!("10.240.0.0/{}", azure.description.limits.subnet_prefix);
        Ok(Reply::json(
            200,
            &json!({ "id": id, "properties": { "addressPrefix": range, "ipConfigurations": taken } }),
        ))
    }
}

//! Calls on locks and subnets, and the check of every change against locks and permissions.

use serde_json::{Value, json};

use super::{Answer, Request};
use crate::exchange::Reply;
use crate::json::Lookup;
use crate::world::{CloudError, NIC, cloud_key};

impl Request<'_> {
    /// `path` follows the group's `providers`.
    pub(super) fn check_allowed(&self, namespace: &str, path: &[&str]) -> Result<(), CloudError> {
        let verb = match &*self.call.method {
            "DELETE" => "delete",
            "PUT" | "PATCH" => "write",
            _ => return Ok(()),
        };
        let types = Vec::from_iter(path.iter().step_by(2).copied());
        self.world.check_action(&format!("{namespace}/{}/{verb}", types.join("/")))?;
        if verb == "delete" { self.world.check_unlocked(&self.call.path) } else { Ok(()) }
    }

    pub(super) fn locks(&self, scope: &str) -> Reply {
        let below = self
            .world
            .locked_scopes()
            .filter(|id| format!("{}/", cloud_key(id)).starts_with(&format!("{scope}/")));
        let lock = |id: String| {
            let id = format!("{id}/providers/Microsoft.Authorization/locks/keep");
            json!({ "id": id, "name": "keep", "properties": { "level": "CanNotDelete" } })
        };
        Reply::json(200, &json!({ "value": below.map(lock).collect::<Value>() }))
    }

    /// The twin knows of a subnet only through the NICs in it.
    pub(super) fn subnet(&self) -> Answer {
        let (world, id) = (&*self.world, &self.call.path);
        let taken = Vec::from_iter(world.addresses(id).into_iter().map(|(nic, position)| {
            let address = &nic.properties.field("ipConfigurations")[position];
            let nic = world.description.resource_id(NIC, &nic.name);
            json!({ "id": format!("{nic}/ipConfigurations/{}", address.field("name").text()) })
        }));
        if taken.is_empty() {
            return Err(CloudError::not_modelled("a subnet that no NIC is in"));
        }
        let range = format!("10.240.0.0/{}", world.description.limits.subnet_prefix);
        Ok(Reply::json(
            200,
            &json!({ "id": id, "properties": { "addressPrefix": range, "ipConfigurations": taken } }),
        ))
    }
}

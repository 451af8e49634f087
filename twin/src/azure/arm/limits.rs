//! What forbids a change: locks, and permissions that the caller lacks.

use serde_json::{Value, json};

use super::Request;
use crate::azure::error::CloudError;
use crate::azure::resources::cloud_key;
use crate::exchange::Reply;

impl Request<'_> {
    /// `path` follows the group's `providers`.
    pub(super) fn check_allowed(&self, namespace: &str, path: &[&str]) -> Result<(), CloudError> {
        let verb = match &*self.call.method {
            "DELETE" => "delete",
            "PUT" | "PATCH" => "write",
            _ => return Ok(()),
        };
        let types = Vec::from_iter(path.iter().step_by(2).copied());
        self.azure.check_action(&format!("{namespace}/{}/{verb}", types.join("/")))?;
        if verb == "delete" { self.azure.check_unlocked(&self.call.path) } else { Ok(()) }
    }

    pub(super) fn locks(&self, scope: &str) -> Reply {
        let below = self
            .azure
            .locked_scopes()
            .filter(|id| format!("{}/", cloud_key(id)).starts_with(&format!("{scope}/")));
        let lock = |id: String| {
            let id = format!("{id}/providers/Microsoft.Authorization/locks/keep");
            json!({ "id": id, "name": "keep", "properties": { "level": "CanNotDelete" } })
        };
        Reply::json(200, &json!({ "value": below.map(lock).collect::<Value>() }))
    }
}

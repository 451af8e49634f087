//! Merge patches, plain and strategic.

use serde_json::Value;

use super::{Request, Status, unsupported_media_type};
use crate::json::Lookup;

/// The lists that a strategic patch replaces whole, as a plain one does every list.
const ATOMIC_LISTS: [&str; 4] = ["taints", "tolerations", "matchExpressions", "values"];

impl Request<'_> {
    pub(super) fn patched(&self, mut object: Value) -> Result<Value, Status> {
        let strategic = match self.call.media_type() {
            "application/merge-patch+json" => false,
            "application/strategic-merge-patch+json" => true,
            "application/json-patch+json" => return Err(Status::not_modelled("JSON patches")),
            "application/apply-patch+yaml" => {
                return Err(Status::not_modelled("server-side apply"));
            }
            other => return Err(unsupported_media_type(other)),
        };
        let patch = self.parsed_body()?;
        if !patch.is_object() {
            return Err(Status::bad_request("a merge patch must be a JSON object"));
        }
        merge(&mut object, &patch, strategic)?;
        Ok(object)
    }
}

fn merge(target: &mut Value, patch: &Value, strategic: bool) -> Result<(), Status> {
    for (key, value) in patch.members() {
        let merges_items = value.is_array() && !ATOMIC_LISTS.contains(&key.as_str());
        if strategic && (merges_items || key.starts_with('$')) {
            return Err(Status::not_modelled(format!("strategic merging of `{key}`")));
        }
        let mut merged = value.clone();
        if value.is_object() {
            merged = Value::Object(target[key].as_object().cloned().unwrap_or_default());
            merge(&mut merged, value, strategic)?;
        }
        target.put(&[key], merged);
    }
    Ok(())
}

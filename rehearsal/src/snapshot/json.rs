//! Reading Kubernetes objects as JSON.

use serde_json::Value;

/// Unless it is empty.
pub(crate) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn has_condition(object: &Value, name: &str) -> bool {
    items(&object["status"]["conditions"])
        .iter()
        .any(|it| it["type"] == name && it["status"] == "True")
}

pub(super) fn is_ready(object: &Value) -> bool {
    has_condition(object, "Ready")
}

/// The reference to its controller, or else to its first owner.
pub(super) fn owner(object: &Value) -> &Value {
    let owners = &object["metadata"]["ownerReferences"];
    items(owners).iter().find(|owner| owner["controller"] == true).unwrap_or(&owners[0])
}

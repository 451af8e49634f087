//! JSON patches, by RFC 6902.

use serde_json::Value;

use super::Status;

pub(super) fn run(mut object: Value, patch: &Value) -> Result<Value, Status> {
    let operations =
        patch.as_array().ok_or_else(|| Status::bad_request("a JSON patch must be a list"))?;
    match operations.iter().try_for_each(|operation| perform(&mut object, operation)) {
        Some(()) => Ok(object),
        None => Err(Status::new(
            422,
            "Invalid",
            "the server rejected our request due to an error in our request",
        )),
    }
}

fn perform(object: &mut Value, operation: &Value) -> Option<()> {
    let path = operation["path"].as_str()?;
    let value = match operation["op"].as_str()? {
        "test" => {
            return (*object.pointer(path).unwrap_or(&Value::Null) == operation["value"])
                .then_some(());
        }
        "remove" => return take(object, path).map(drop),
        "add" => operation.get("value")?.clone(),
        "replace" => take(object, path).and(operation.get("value"))?.clone(),
        "copy" => object.pointer(operation["from"].as_str()?)?.clone(),
        "move" => take(object, operation["from"].as_str()?)?,
        _ => return None,
    };
    match parent(object, path)? {
        (Value::Object(members), name) => drop(members.insert(name, value)),
        (Value::Array(items), place) if place == "-" => items.push(value),
        (Value::Array(items), place) => {
            let at = place.parse().ok().filter(|at| *at <= items.len())?;
            items.insert(at, value);
        }
        _ => return None,
    }
    Some(())
}

fn take(object: &mut Value, path: &str) -> Option<Value> {
    match parent(object, path)? {
        (Value::Object(members), name) => members.shift_remove(&name),
        (Value::Array(items), place) => {
            let at = place.parse().ok().filter(|at| *at < items.len())?;
            Some(items.remove(at))
        }
        _ => None,
    }
}

fn parent<'a>(object: &'a mut Value, path: &str) -> Option<(&'a mut Value, String)> {
    let (parent, last) = path.rsplit_once('/')?;
    Some((object.pointer_mut(parent)?, last.replace("~1", "/").replace("~0", "~")))
}

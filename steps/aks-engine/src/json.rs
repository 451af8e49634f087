//! JSON whose keys match in any letter case, as aks-engine and ARM read them.

use serde_json::{Map, Value};

/// The value at the end of `path`, or null.
pub(crate) fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    let step = |value: &'a Value, key: &&str| {
        value.as_object().and_then(|map| map.get(spelling(map, key)))
    };
    path.iter().try_fold(value, step).unwrap_or(&Value::Null)
}

/// The text at the end of `path`, unless it is empty.
pub(crate) fn text<'a>(value: &'a Value, path: &[&str]) -> Option<&'a str> {
    at(value, path).as_str().filter(|text| !text.is_empty())
}

/// `key` as this map spells it.
pub(crate) fn spelling<'a>(map: &'a Map<String, Value>, key: &'a str) -> &'a str {
    map.keys().find(|known| known.eq_ignore_ascii_case(key)).map_or(key, String::as_str)
}

/// The object at the end of `path`, made where it is missing. `None` if something else is in the way.
pub(crate) fn object_mut<'a>(
    value: &'a mut Value,
    path: &[&str],
) -> Option<&'a mut Map<String, Value>> {
    path.iter().try_fold(value.as_object_mut()?, |map, key| {
        let child = map.entry(spelling(map, key).to_owned()).or_insert(Value::Null);
        if child.is_null() {
            *child = Value::Object(Map::new());
        }
        child.as_object_mut()
    })
}

pub(crate) fn set(map: &mut Map<String, Value>, key: &str, value: Value) {
    map.insert(spelling(map, key).to_owned(), value);
}

pub(crate) fn remove(map: &mut Map<String, Value>, key: &str) {
    map.retain(|known, _| !known.eq_ignore_ascii_case(key));
}

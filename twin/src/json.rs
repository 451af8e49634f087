//! Reading and writing JSON of unknown shape without panicking.

use serde_json::{Map, Value};

pub(crate) trait Lookup {
    /// A member matched without case, as ARM and aks-engine match; null if absent.
    fn field(&self, name: &str) -> &Value;
    /// The string, or an empty one.
    fn text(&self) -> &str;
    /// The string, unless it is empty.
    fn filled(&self) -> Option<&str>;
    /// The array's items, or none.
    fn items(&self) -> &[Value];
    /// The object's members, or none.
    fn members(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Sets the value at `path`, making objects on the way. Null removes it.
    fn put(&mut self, path: &[&str], value: Value);
}

impl Lookup for Value {
    fn field(&self, name: &str) -> &Value {
        let found = self.members().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or(&Value::Null, |(_, value)| value)
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn filled(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn members(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn put(&mut self, path: &[&str], value: Value) {
        let Some((first, rest)) = path.split_first() else {
            *self = value;
            return;
        };
        if !self.is_object() {
            *self = Value::Object(Map::new());
        }
        let Value::Object(members) = self else { return };
        if rest.is_empty() && value.is_null() {
            members.shift_remove(*first);
        } else {
            members.entry(*first).or_insert(Value::Null).put(rest, value);
        }
    }
}

/// Drops null members at every depth; neither API ever sends one back.
pub(crate) fn without_nulls(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|_, member| !member.is_null());
                members.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}

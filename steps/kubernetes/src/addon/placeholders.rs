//! Fills values into a manifest that has been parsed already, so that no value can become YAML.

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) type Values = BTreeMap<String, Value>;

/// `${{ name }}` must have a value. `<name>`, as boot data has it, must only where it stands alone, since
/// other text may look so. The error is the name that has none.
pub(crate) fn fill(manifest: &mut Value, values: &Values) -> Result<(), String> {
    match manifest {
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, values)),
        Value::Object(fields) => fields.values_mut().try_for_each(|item| fill(item, values)),
        Value::String(text) => filled(text, values).map(|value| *manifest = value),
        _ => Ok(()),
    }
}

/// The name in the placeholder that `text` starts with, and what follows it.
fn placeholder(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = match text.strip_prefix("${{") {
        Some(inside) => inside.split_once("}}").map(|(name, rest)| (name.trim(), rest))?,
        None => text.strip_prefix('<')?.split_once('>')?,
    };
    (!name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))
        .then_some((name, rest))
}

fn filled(text: &str, values: &Values) -> Result<Value, String> {
    let value_of =
        |name: &str| values.get(name).filter(|it| !it.is_null()).ok_or_else(|| name.to_owned());
    if let Some((name, "")) = placeholder(text) {
        return value_of(name).cloned();
    }
    let (mut result, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['$', '<']) {
        result.push_str(&rest[..at]);
        rest = &rest[at..];
        match placeholder(rest)
            .filter(|(name, _)| rest.starts_with('$') || values.contains_key(*name))
        {
            Some((name, after)) => {
                let value = value_of(name)?;
                result.push_str(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
                rest = after;
            }
            None => {
                result.push_str(&rest[..1]);
                rest = &rest[1..];
            }
        }
    }
    Ok(Value::String(result + rest))
}

//! Checking given parameters against their declarations. Messages never quote a value.

use serde_json::Value;

use super::TemplateError;
use crate::json::Lookup;

pub(super) fn check_given(declared: &Value, given: &Value) -> Result<(), TemplateError> {
    for (name, entry) in given.members() {
        if declared.field(name).is_null() {
            return Err(format!(
                "The template parameters '{name}' in the parameters file are not valid; they are \
                 not present in the original template."
            )
            .into());
        }
        if !entry.is_object() {
            return Err(format!("The parameter '{name}' must be an object with a 'value'.").into());
        }
    }
    Ok(())
}

/// What stands for the secret, if the parameter refers to one in a key vault.
pub(super) fn from_key_vault(entry: &Value) -> Option<Value> {
    let secret = entry.field("reference").field("secretName").filled()?;
    Some(Value::String(format!("the secret {secret}")))
}

pub(super) fn check_value(name: &str, declaration: &Value, value: &Value) -> Result<(), String> {
    let declared_type = declaration.field("type").text();
    let fits = match &*declared_type.to_lowercase() {
        "string" | "securestring" => value.is_string(),
        "int" => value.is_i64(),
        "bool" => value.is_boolean(),
        "object" | "secureobject" => value.is_object(),
        "array" => value.is_array(),
        _ => false,
    };
    if !fits {
        return Err(format!("The template parameter '{name}' must be of type '{declared_type}'."));
    }
    let same = |allowed: &Value| match (allowed, value) {
        (Value::String(allowed), Value::String(value)) => allowed.eq_ignore_ascii_case(value),
        _ => allowed == value,
    };
    let allowed = declaration.field("allowedValues").items();
    let bound = |field| declaration.field(field).as_i64().zip(value.as_i64());
    if (!allowed.is_empty() && !allowed.iter().any(same))
        || bound("minValue").is_some_and(|(least, value)| value < least)
        || bound("maxValue").is_some_and(|(most, value)| value > most)
    {
        return Err(format!(
            "The provided value for the template parameter '{name}' is not valid. The value is \
             not part of the allowed value(s)."
        ));
    }
    Ok(())
}

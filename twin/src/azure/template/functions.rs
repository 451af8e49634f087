//! The template functions that depend only on their arguments.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value::{self, Array, Bool, Null, Number, Object, String as Text};
use serde_json::json;

use super::TemplateError;
use crate::cluster::Ids;
use crate::json::Lookup;

/// Functions that ARM has and the twin lacks. Any other unknown name is the template's mistake.
const NOT_MODELLED: &str = "array base64tojson base64tostring coalesce createarray createobject \
    datauri deployment environment first format greater greaterorequals indexof intersection json \
    last lastindexof less lessorequals listkeys max min newguid padleft range skip trim union uri \
    uricomponent utcnow";

const MODELLED: &str = "add and base64 concat contains div empty endswith equals false guid int \
    length mod mul not or replace split startswith string sub substring take tolower toupper true \
    uniquestring";

/// Calls the function `name`, given in lower case.
pub(super) fn call(name: &str, arguments: &[Value]) -> Result<Value, TemplateError> {
    let listed = |list: &str| list.split(' ').any(|known| known == name);
    apply(name, arguments).ok_or_else(|| {
        if listed(MODELLED) {
            format!("The template function '{name}' was given arguments that are not valid.").into()
        } else if listed(NOT_MODELLED) {
            TemplateError::NotModelled(format!("the template function '{name}'"))
        } else {
            format!("The template function '{name}' is not valid.").into()
        }
    })
}

fn apply(name: &str, arguments: &[Value]) -> Option<Value> {
    let count = |number: &serde_json::Number| usize::try_from(number.as_i64()?.max(0)).ok();
    let booleans = || arguments.iter().map(Value::as_bool).collect::<Option<Vec<_>>>();
    Some(match (name, arguments) {
        ("add" | "sub" | "mul" | "div" | "mod", [left, right]) => {
            json!(arithmetic(name, left.as_i64()?, right.as_i64()?)?)
        }
        ("true", []) => Bool(true),
        ("false", []) => Bool(false),
        ("and", [_, _, ..]) => Bool(!booleans()?.contains(&false)),
        ("or", [_, _, ..]) => Bool(booleans()?.contains(&true)),
        ("not", [Bool(value)]) => Bool(!value),
        ("equals", [left, right]) => Bool(left == right),
        ("base64", [Text(text)]) => Text(BASE64_STANDARD.encode(text)),
        ("concat", [Array(_), ..]) => {
            let arrays = arguments.iter().map(Value::as_array).collect::<Option<Vec<_>>>()?;
            arrays.into_iter().flatten().cloned().collect()
        }
        ("concat", [_, ..]) if !arguments.iter().any(|it| it.is_array() || it.is_object()) => {
            Text(arguments.iter().map(to_text).collect())
        }
        ("contains", [Text(text), part]) => Bool(text.contains(&to_text(part))),
        ("contains", [Array(items), item]) => Bool(items.contains(item)),
        ("contains", [object @ Object(_), Text(key)]) => Bool(!object.field(key).is_null()),
        ("startswith", [Text(text), Text(part)]) => {
            Bool(text.to_lowercase().starts_with(&part.to_lowercase()))
        }
        ("endswith", [Text(text), Text(part)]) => {
            Bool(text.to_lowercase().ends_with(&part.to_lowercase()))
        }
        ("empty", [value]) => Bool(length(value)? == 0),
        ("length", [value]) => json!(length(value)?),
        ("int", [Text(text)]) => json!(text.trim().parse::<i64>().ok()?),
        ("int", [Number(number)]) => json!(number.as_i64()?),
        ("string", [value]) => Text(to_text(value)),
        ("tolower", [Text(text)]) => Text(text.to_lowercase()),
        ("toupper", [Text(text)]) => Text(text.to_uppercase()),
        ("replace", [Text(text), Text(old), Text(new)]) => Text(text.replace(old, new)),
        ("split", [Text(text), Text(separator)]) => text.split(separator.as_str()).collect(),
        ("take", [Text(text), Number(n)]) => Text(text.chars().take(count(n)?).collect()),
        ("take", [Array(items), Number(n)]) => items.iter().take(count(n)?).cloned().collect(),
        ("substring", [Text(text), Number(start), Number(length)]) => {
            let (start, length) = (count(start)?, count(length)?);
            let part: String = text.chars().skip(start).take(length).collect();
            (part.chars().count() == length).then_some(Text(part))?
        }
        // Stable for the same arguments, like ARM's, though not the same digits.
        ("uniquestring", [_, ..]) => Text(format!("{:013x}", digest(arguments) >> 12)),
        ("guid", [_, ..]) => Text(Ids::new(digest(arguments)).uuid()),
        _ => return None,
    })
}

fn arithmetic(name: &str, left: i64, right: i64) -> Option<i64> {
    match name {
        "add" => left.checked_add(right),
        "sub" => left.checked_sub(right),
        "mul" => left.checked_mul(right),
        "div" => left.checked_div(right),
        _ => left.checked_rem(right),
    }
}

fn length(value: &Value) -> Option<usize> {
    match value {
        Null => Some(0),
        Text(text) => Some(text.chars().count()),
        Array(items) => Some(items.len()),
        Object(members) => Some(members.len()),
        Bool(_) | Number(_) => None,
    }
}

fn to_text(value: &Value) -> String {
    match value {
        Null => String::new(),
        Text(text) => text.clone(),
        Bool(true) => "True".to_owned(),
        Bool(false) => "False".to_owned(),
        other => other.to_string(),
    }
}

/// FNV-1a.
fn digest(arguments: &[Value]) -> u64 {
    let bytes = arguments.iter().flat_map(|argument| argument.to_string().into_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

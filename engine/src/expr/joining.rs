//! `join`, which rhai's lists lack.

use rhai::{Array, Dynamic, Engine, EvalAltResult};

use super::convert::{from_dynamic, to_dynamic};
use crate::limits::TEXT_BYTES;
use crate::value::{Secret, Value};

pub(super) fn register(engine: &mut Engine) {
    engine
        .register_fn("join", join)
        .register_fn("join", |items: Array, between: char| join(items, &between.to_string()));
}

/// The items read as they do inside `${{ }}` in a text, so one secret makes the whole a secret.
fn join(items: Array, between: &str) -> Result<Dynamic, Box<EvalAltResult>> {
    let (mut parts, mut bytes) = (Vec::new(), 0);
    for (position, item) in items.into_iter().enumerate() {
        let part = match from_dynamic(item)? {
            item @ (Value::Null | Value::List(_) | Value::Map(_)) => {
                let (kind, advice) = (item.kind(), "use `map` or `filter` first");
                return Err(
                    format!("cannot join item {position}, which is {kind}; {advice}").into()
                );
            }
            Value::Secret(secret) => Value::Secret(secret),
            other => Value::String(other.to_string()),
        };
        bytes += between.len() + if let Value::String(text) = &part { text.len() } else { 0 };
        if bytes > TEXT_BYTES {
            return Err("the joined text would be too large".into());
        }
        parts.extend((position > 0).then(|| between.into()));
        parts.push(part);
    }
    Ok(match parts.iter().any(|part| matches!(part, Value::Secret(_))) {
        true => to_dynamic(&Value::Secret(Secret::join(parts))),
        false => String::from_iter(parts.iter().map(Value::to_string)).into(),
    })
}

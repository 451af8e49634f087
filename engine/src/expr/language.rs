//! The rhai that workflows and scripts get: bounded, cut off from the machine, and strict on types.

use std::cmp::Ordering;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString};

use super::Time;
use super::convert::{SPOILT_SECRET, from_dynamic, to_dynamic};
use crate::limits::{TEXT_BYTES, VALUE_ITEMS};
use crate::redactor::MASK;
use crate::value::{Amount, Secret, Secrets, TimeSpan, Type, Value, Version, parse_json};

type Fallible<T> = Result<T, Box<EvalAltResult>>;

pub(crate) fn sandboxed_engine(max_operations: u64) -> Engine {
    let mut engine = Engine::new();
    engine
        .set_max_operations(max_operations)
        .set_max_string_size(TEXT_BYTES)
        .set_max_array_size(VALUE_ITEMS)
        .set_max_map_size(VALUE_ITEMS)
        .set_max_call_levels(32)
        .set_max_variables(10_000)
        .set_module_resolver(rhai::module_resolvers::DummyModuleResolver)
        .set_fail_on_invalid_map_property(true)
        // Fast operators would bypass the strict comparisons.
        .set_fast_operators(false)
        .on_print(|_| {})
        .on_debug(|_, _, _| {});
    restrict_syntax(&mut engine);
    // The built-in one would block the whole run, in real time.
    let no_sleep =
        || -> Fallible<()> { Err("an expression cannot sleep; use `core/sleep`".into()) };
    engine
        .register_fn("sleep", move |_: i64| no_sleep())
        .register_fn("sleep", move |_: f64| no_sleep());
    register_comparisons(&mut engine);
    register_types(&mut engine);
    register_results(&mut engine);
    super::joining::register(&mut engine);
    super::oversize::register(&mut engine);
    super::sorting::register(&mut engine);
    super::time::register(&mut engine);
    engine
}

/// Parses one text, for [`sandboxed_engine`] to run. It is much quicker to make.
pub(crate) fn parser() -> Engine {
    let mut engine = Engine::new_raw();
    restrict_syntax(&mut engine);
    super::keys::allow_reserved_words(&mut engine);
    engine
}

fn restrict_syntax(engine: &mut Engine) {
    engine
        .set_max_expr_depths(128, 64)
        // It would apply rhai's own comparisons, under which `"3" > 2` is quietly false.
        .set_optimization_level(rhai::OptimizationLevel::None)
        .disable_symbol("eval")
        .disable_symbol("import");
}

fn register_comparisons(engine: &mut Engine) {
    engine.register_fn("==", equal).register_fn("!=", |a, b| equal(a, b).map(|same| !same));
    for (operator, holds) in [
        ("<", Ordering::is_lt as fn(_) -> _),
        ("<=", Ordering::is_le),
        (">", Ordering::is_gt),
        (">=", Ordering::is_ge),
    ] {
        engine.register_fn(operator, move |a: Dynamic, b: Dynamic| -> Fallible<bool> {
            if let Some(order) = order_of_times(&a, &b) {
                return order.map(holds);
            }
            let (a, b) = (from_dynamic(a)?, from_dynamic(b)?);
            order(&a, &b).map(holds).ok_or_else(|| incomparable(&a, &b))
        });
    }
}

/// `None` unless one is a time, which elsewhere passes for its text.
fn order_of_times(a: &Dynamic, b: &Dynamic) -> Option<Fallible<Ordering>> {
    match (a.read_lock::<Time>(), b.read_lock::<Time>()) {
        (Some(a), Some(b)) => Some(Ok(a.order(&b))),
        (None, None) => None,
        _ => Some(Err("a time compares only with a time; make one with time(\"2027-01-09T05:30:00Z\"), or use `is_between`".into())),
    }
}

fn equal(a: Dynamic, b: Dynamic) -> Fallible<bool> {
    if let Some(order) = order_of_times(&a, &b).filter(|_| !a.is_unit() && !b.is_unit()) {
        return order.map(Ordering::is_eq);
    }
    match (from_dynamic(a)?, from_dynamic(b)?) {
        // Kubernetes leaves out a count that is zero, so `missing != 0` would be true just when it is wrong.
        (a @ Value::Null, b @ (Value::Int(_) | Value::Float(_))) => Err(incomparable(&a, &b)),
        // `x == ()` is how one asks whether there is a value.
        (Value::Null, other) | (other, Value::Null) => Ok(other == Value::Null),
        (a @ Value::Secret(_), b) | (a, b @ Value::Secret(_)) => Err(incomparable(&a, &b)),
        (a, b) if a.kind() == b.kind() => Ok(a == b),
        (a, b) => order(&a, &b).map(Ordering::is_eq).ok_or_else(|| incomparable(&a, &b)),
    }
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.partial_cmp(b),
        (Value::Int(a), Value::Float(b)) => (*a as f64).partial_cmp(b),
        (Value::Float(a), Value::Int(b)) => a.partial_cmp(&(*b as f64)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::String(a), Value::String(b)) if is_numeric(a) && is_numeric(b) => None,
        (Value::String(a), Value::String(b)) => a.partial_cmp(b),
        (Value::Duration(a), Value::Duration(b)) => a.partial_cmp(b),
        (Value::Version(a), Value::Version(b)) => a.partial_cmp(b),
        _ => None,
    }
}

/// As text, "10.50" comes before "2.50", and "1.30" before "1.9".
fn is_numeric(text: &str) -> bool {
    text.parse::<Version>().is_ok() || text.parse::<f64>().is_ok_and(f64::is_finite)
}

fn incomparable(a: &Value, b: &Value) -> Box<EvalAltResult> {
    let advice = match (a, b) {
        (Value::String(a), Value::String(b)) => {
            return format!("\"{a}\" and \"{b}\" are text, which has another order than numbers; use `parse_float` or `version`").into();
        }
        (Value::Null, _) | (_, Value::Null) => "; give it a fallback with `??`",
        (Value::Version(_), _) | (_, Value::Version(_)) => {
            "; make a version with version(\"1.30\")"
        }
        (Value::Duration(_), _) | (_, Value::Duration(_)) => {
            "; make a duration with duration(\"5m\")"
        }
        _ => "",
    };
    format!("cannot compare {} with {}{advice}", a.kind(), b.kind()).into()
}

fn register_types(engine: &mut Engine) {
    let int = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
    register_text_type::<Version>(engine, "version");
    register_text_type::<TimeSpan>(engine, "duration");
    register_text_type::<Amount>(engine, "amount");
    engine
        .register_get("major", move |version: &mut Version| int(version.major()))
        .register_get("minor", move |version: &mut Version| int(version.minor()))
        .register_get("patch", move |version: &mut Version| int(version.patch().unwrap_or(0)))
        .register_get("seconds", move |duration: &mut TimeSpan| int(duration.0.as_secs()))
        .register_fn("+", |a: TimeSpan, b: TimeSpan| TimeSpan(a.0.saturating_add(b.0)))
        .register_fn("*", |duration: TimeSpan, times: i64| {
            count(times).map(|n| TimeSpan(duration.0.saturating_mul(n)))
        })
        .register_fn("of", |amount: Amount, total: i64| {
            count(total).map(|total| i64::from(amount.of(total)))
        });

    engine
        .register_type_with_name::<Secret>("secret")
        .register_fn("to_string", |_: &mut Secret| SPOILT_SECRET)
        .register_fn("to_debug", |_: &mut Secret| MASK)
        .register_fn("+", |a: ImmutableString, b: Secret| {
            Secret::join([a.as_str().into(), Value::Secret(b)])
        })
        .register_fn("+", |a: Secret, b: ImmutableString| {
            Secret::join([Value::Secret(a), b.as_str().into()])
        })
        .register_fn("+", |a: Secret, b: Secret| {
            Secret::join([Value::Secret(a), Value::Secret(b)])
        });
}

/// rhai's own change their value in place and give `()`, so `stdout.trim() == "x"` would be quietly
/// false. Its `to_json` knows none of our types, and its `parse_json` reads only maps.
fn register_results(engine: &mut Engine) {
    fn to_json(value: Dynamic) -> Fallible<String> {
        let json = from_dynamic(value)?.to_step_json(&Type::Json, &Secrets::default());
        Ok(json.map_err(|_| "a secret cannot become plain text")?.to_string())
    }
    fn keep(text: &mut ImmutableString, changed: String) -> ImmutableString {
        *text = changed.into();
        text.clone()
    }
    engine
        .register_fn("trim", |text: &mut ImmutableString| keep(text, text.trim().to_owned()))
        .register_fn("replace", |text: &mut ImmutableString, from: &str, to: &str| -> Fallible<_> {
            if text.len() + text.matches(from).count().saturating_mul(to.len()) > TEXT_BYTES {
                return Err("the replaced text would be too large".into());
            }
            Ok(keep(text, text.as_str().replace(from, to)))
        })
        .register_fn("to_json", |map: rhai::Map| to_json(map.into()))
        .register_fn("to_json", to_json)
        .register_fn("parse_json", |text: &str| -> Fallible<Dynamic> {
            let json = parse_json(text)?.map_err(|error| format!("the text is not JSON: {error}"))?;
            Ok(to_dynamic(&Value::from_json(json, &Type::Json)))
        })
        .register_fn("version", |number: f64| -> Fallible<Version> {
            Err(format!("{number} is a number, in which 1.30 and 1.3 are the same; put the version in quotes").into())
        });
}

fn count(number: i64) -> Fallible<u32> {
    u32::try_from(number).map_err(|_| format!("{number} is not a count").into())
}

/// Registers the type, a function of its name that parses one, and its printing.
fn register_text_type<T>(engine: &mut Engine, name: &str)
where
    T: std::str::FromStr<Err = String> + std::fmt::Display + Clone + Send + Sync + 'static,
{
    engine
        .register_type_with_name::<T>(name)
        .register_fn(name, |text: &str| -> Fallible<T> { Ok(text.parse()?) })
        .register_fn(name, |already: T| already)
        .register_fn("to_string", |value: &mut T| value.to_string())
        .register_fn("to_debug", |value: &mut T| value.to_string());
}

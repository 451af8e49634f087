//! What scripts can call, beyond what expressions can.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use rhai::{Dynamic, Engine, FnPtr, Module, NativeCallContext};

use super::thread::{Fallible, Fault, Line, Request};
use super::{Ending, Pace};
use crate::expr::{Arities, Time, arities_of, from_dynamic, memory, sandboxed_engine, to_dynamic};
use crate::value::{Field, Map, TimeSpan, Type, Value};
use crate::{ErrorKind, Registry, StepError};

const MAX_OPERATIONS: u64 = 20_000_000;
const LONGEST_LINE: usize = 16 << 10;
const WAIT_EVERY: Duration = Duration::from_secs(5);
const WAIT_LIMIT: Duration = Duration::from_secs(600);

/// Every function that a script can call, apart from those of modules.
pub(crate) static FUNCTIONS: LazyLock<Arities> = LazyLock::new(|| {
    let nowhere = Line::new(tokio::sync::mpsc::unbounded_channel().0, std::sync::mpsc::channel().0);
    arities_of(&engine(&nowhere, &Registry::core()))
});

/// Lets scripts call a step as a function: `kube::get("Node", name)`. One more argument, a map, gives its other inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScriptFunction {
    /// The inputs that are given by position. There can be up to three.
    pub parameters: &'static [&'static str],
    /// The output that it returns. Without one, it returns them all.
    pub result: Option<&'static str>,
}

impl ScriptFunction {
    /// For [`Step::FUNCTION`](crate::Step::FUNCTION).
    pub const fn new(parameters: &'static [&'static str], result: Option<&'static str>) -> Self {
        assert!(parameters.len() <= 3, "pass further inputs in the map");
        Self { parameters, result }
    }

    /// The step `kube/get` is `kube::get`, and a hyphen becomes `_`.
    pub fn name_of(step: &str) -> String {
        step.replace('/', "::").replace('-', "_")
    }

    fn call(self, step: &str, arguments: Vec<Dynamic>, line: &Line) -> Fallible<Dynamic> {
        let mut arguments = arguments.into_iter().map(from_dynamic);
        let given = self.parameters.iter().zip(&mut arguments);
        let given: Map =
            given.map(|(name, value)| Ok(((*name).to_owned(), value?))).collect::<Fallible<_>>()?;
        let mut inputs = match arguments.next().transpose()? {
            None => Map::new(),
            Some(Value::Map(options)) => options,
            Some(other) => {
                let name = Self::name_of(step);
                return Err(format!(
                    "the last argument of `{name}` must be a map, but is {}",
                    other.kind()
                )
                .into());
            }
        };
        inputs.extend(given);
        let outputs = line.ask(Request::Step(step.to_owned(), Value::Map(inputs)))?;
        Ok(to_dynamic(self.result.and_then(|name| outputs.get(name)).unwrap_or(&outputs)))
    }
}

pub(super) fn engine(line: &Line, registry: &Registry) -> Engine {
    let mut engine = sandboxed_engine(MAX_OPERATIONS);
    let watched = line.clone();
    engine.on_progress(move |count| {
        watched.is_over().then_some(Dynamic::UNIT).or_else(|| memory::excess(count))
    });
    register_logging(&mut engine, line);
    register_notify(&mut engine, line);
    register_time(&mut engine, line);
    register_waits(&mut engine, line);
    register_steps(&mut engine, line, registry);
    engine
}

/// A closure that has a clone of the line.
macro_rules! with {
    ($line:ident, $closure:expr) => {{
        let $line = $line.clone();
        $closure
    }};
}

fn register_logging(engine: &mut Engine, line: &Line) {
    fn log(line: &Line, text: &str) -> Fallible<()> {
        match text.len() > LONGEST_LINE {
            true => Err(format!("cannot log more than {} KiB at once", LONGEST_LINE >> 10).into()),
            false => line.ask(Request::Log(text.to_owned())).map(drop),
        }
    }
    engine
        .on_print(with!(line, move |text| drop(log(&line, text))))
        .register_fn("log", with!(line, move |fault: Fault| log(&line, &fault.0.message)))
        .on_debug(with!(line, move |text, _, _| drop(log(&line, text))))
        .register_fn(
            "log",
            with!(line, move |value: Dynamic| log(&line, &from_dynamic(value)?.to_string())),
        );
}

fn register_notify(engine: &mut Engine, line: &Line) {
    fn notify(line: &Line, text: &str, options: rhai::Map) -> Fallible<()> {
        let known =
            Type::Record(vec![Field { required: false, ..Field::new("key", Type::String) }]);
        let options = known.coerce(from_dynamic(options.into())?)?;
        let key = options.get("key").filter(|it| **it != Value::Null).map(Value::to_string);
        line.ask(Request::Notify(text.to_owned(), key.unwrap_or_else(|| text.to_owned()))).map(drop)
    }
    engine
        .register_fn("notify", with!(line, move |text: &str| notify(&line, text, rhai::Map::new())))
        .register_fn(
            "notify",
            with!(line, move |text: &str, options| notify(&line, text, options)),
        );
}

fn now(line: &Line) -> Fallible<Timestamp> {
    Ok(line
        .ask(Request::Now)?
        .to_string()
        .parse()
        .map_err(|error: jiff::Error| error.to_string())?)
}

fn register_time(engine: &mut Engine, line: &Line) {
    fn sleep(line: &Line, TimeSpan(duration): TimeSpan) -> Fallible<()> {
        line.ask(Request::Sleep(duration, None)).map(drop)
    }
    fn seconds(count: f64) -> Fallible<TimeSpan> {
        Ok(TimeSpan(
            Duration::try_from_secs_f64(count)
                .map_err(|_| format!("cannot sleep for {count} s"))?,
        ))
    }
    engine
        .register_fn("now", with!(line, move || now(&line).map(Time::from)))
        .register_fn("now", with!(line, move |zone: &str| Time::from(now(&line)?).in_zone(zone)))
        .register_fn("sleep", with!(line, move |span: TimeSpan| sleep(&line, span)))
        .register_fn("sleep", with!(line, move |text: &str| sleep(&line, text.parse()?)))
        .register_fn("sleep", with!(line, move |count: f64| sleep(&line, seconds(count)?)))
        .register_fn("sleep", with!(line, move |count: i64| sleep(&line, seconds(count as f64)?)));
}

fn register_waits(engine: &mut Engine, line: &Line) {
    const UNNAMED: &str = "the script's condition";
    fn wait(line: &Line, reason: &str, options: rhai::Map) -> Fallible<()> {
        line.finish(Ok(Ending::Wait { reason: reason.to_owned(), pace: pace(options)? }))
    }
    let none = rhai::Map::new;
    engine
        .register_fn("wait", with!(line, move |reason: &str| wait(&line, reason, none())))
        .register_fn("wait", with!(line, move |reason: &str, options| wait(&line, reason, options)))
        .register_fn(
            "suspend",
            with!(line, move |reason: &str| {
                line.finish::<()>(Err(StepError::new(ErrorKind::Suspended, reason)))
            }),
        )
        .register_fn(
            "wait_until",
            with!(line, move |call: NativeCallContext, condition: FnPtr| {
                wait_until(&line, &call, UNNAMED, &condition, none())
            }),
        )
        .register_fn(
            "wait_until",
            with!(line, move |call: NativeCallContext, condition: FnPtr, options: rhai::Map| {
                wait_until(&line, &call, UNNAMED, &condition, options)
            }),
        )
        .register_fn(
            "wait_until",
            with!(line, move |call: NativeCallContext, what: &str, condition: FnPtr| {
                wait_until(&line, &call, what, &condition, none())
            }),
        )
        .register_fn(
            "wait_until",
            with!(line, move |call: NativeCallContext,
                              what: &str,
                              condition: FnPtr,
                              options: rhai::Map| {
                wait_until(&line, &call, what, &condition, options)
            }),
        );
}

fn pace(options: rhai::Map) -> Fallible<Pace> {
    let options = Pace::options().coerce(from_dynamic(options.into())?)?;
    let duration = |key| match options.get(key) {
        Some(Value::Duration(TimeSpan(duration))) => Some(*duration),
        _ => None,
    };
    Ok(Pace { every: duration("every"), hold: duration("hold"), timeout: duration("timeout") })
}

fn wait_until(
    line: &Line,
    call: &NativeCallContext,
    what: &str,
    condition: &FnPtr,
    options: rhai::Map,
) -> Fallible<()> {
    let pace = pace(options)?;
    let (every, limit) = (pace.pause(WAIT_EVERY), pace.timeout.unwrap_or(WAIT_LIMIT));
    let (started, mut holds_since) = (now(line)?, None);
    let since = |then: Timestamp| {
        Fallible::Ok(now(line)?.duration_since(then).try_into().unwrap_or_default())
    };
    loop {
        let (holds, what) = match condition.call_within_context::<Dynamic>(call, ()) {
            Ok(value) => {
                let not_bool = |kind| {
                    format!("the condition of `wait_until` must give a bool, but gave {kind}")
                };
                (value.as_bool().map_err(not_bool)?, what.to_owned())
            }
            Err(error) => {
                match Fault::within(&error).filter(|it| it.kind == ErrorKind::Transient) {
                    Some(fault) => (false, format!("{what} ({fault})")),
                    None => return Err(error),
                }
            }
        };
        holds_since = if holds { Some(holds_since.map_or_else(|| now(line), Ok)?) } else { None };
        if holds_since
            .map(since)
            .transpose()?
            .is_some_and(|held: Duration| held >= pace.hold.unwrap_or_default())
        {
            return Ok(());
        }
        let remaining = limit.saturating_sub(since(started)?);
        if remaining.is_zero() {
            // Final, or a gate around it would take it for a passing fault and wait on.
            let message = format!("gave up after {} of waiting for {what}", TimeSpan(limit));
            return Err(Fault::throw(StepError::failed(message)));
        }
        line.ask(Request::Sleep(every.min(remaining), Some(what)))?;
    }
}

fn register_steps(engine: &mut Engine, line: &Line, registry: &Registry) {
    fn step(line: &Line, name: &str, inputs: rhai::Map) -> Fallible<Dynamic> {
        Ok(to_dynamic(&line.ask(Request::Step(name.to_owned(), from_dynamic(inputs.into())?))?))
    }
    engine
        .register_fn("step", with!(line, move |name: &str| step(&line, name, rhai::Map::new())))
        .register_fn("step", with!(line, move |name: &str, inputs| step(&line, name, inputs)))
        .register_type_with_name::<Fault>("error")
        .register_fn("to_string", |fault: &mut Fault| fault.0.message.clone())
        .register_get("message", |fault: &mut Fault| fault.0.message.clone())
        .register_get("kind", |fault: &mut Fault| format!("{:?}", fault.0.kind).to_lowercase());

    let mut modules = BTreeMap::<String, Module>::new();
    for (step, function) in registry.functions() {
        let name = ScriptFunction::name_of(step);
        let Some((module, name)) = name.rsplit_once("::") else { continue };
        let module = modules.entry(module.to_owned()).or_default();
        for arity in [function.parameters.len(), function.parameters.len() + 1] {
            // rhai gives no position to an error from a module's function.
            let call = with!(line, move |at: NativeCallContext, arguments: Vec<Dynamic>| {
                function.call(step, arguments, &line).map_err(|mut error| {
                    error.set_position(at.call_position());
                    error
                })
            });
            match arity {
                0 => module.set_native_fn(name, move |at: NativeCallContext| call(at, vec![])),
                1 => module.set_native_fn(name, move |at: NativeCallContext, a| call(at, vec![a])),
                2 => module
                    .set_native_fn(name, move |at: NativeCallContext, a, b| call(at, vec![a, b])),
                3 => module.set_native_fn(name, move |at: NativeCallContext, a, b, c| {
                    call(at, vec![a, b, c])
                }),
                _ => module.set_native_fn(name, move |at: NativeCallContext, a, b, c, d| {
                    call(at, vec![a, b, c, d])
                }),
            };
        }
    }
    for (name, module) in modules {
        engine.register_static_module(name, module.into());
    }
}

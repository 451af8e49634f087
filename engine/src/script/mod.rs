//! Whole rhai scripts. Each runs on a thread of its own, since a script cannot await.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rhai::{Dynamic, EvalAltResult};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::expr::{describe_error, from_dynamic, sandboxed_engine, to_dynamic};
use crate::value::{TimeSpan, Value};
use crate::{Context, StepError};

const MAX_OPERATIONS: u64 = 20_000_000;
const STACK_BYTES: usize = 64 << 20;

/// What a script's thread asks of its step.
enum Request {
    Log(String),
    Sleep(Duration, mpsc::Sender<()>),
    Finish(Result<Value, String>),
}

/// The script's syntax error, with its line.
pub(crate) fn check(source: &str) -> Result<(), String> {
    let mut engine = rhai::Engine::new_raw();
    engine.set_strict_variables(true).set_max_expr_depths(64, 32).disable_symbol("eval");
    let mut scope = rhai::Scope::new();
    scope.push("args", ());
    engine.compile_with_scope(&scope, source).map(drop).map_err(|error| error.to_string())
}

/// Runs `source` with `args` in scope. Dropping the future stops the script.
pub(crate) async fn run(
    context: &Context,
    source: String,
    args: Value,
) -> Result<Value, StepError> {
    let (sender, mut requests) = unbounded_channel();
    let stop = StopOnDrop::default();
    let stopped = stop.0.clone();
    let mut computing = hold_the_clock();
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let result = evaluate(&source, &args, &sender, stopped);
            // Nobody listens if the step was cancelled.
            sender.send(Request::Finish(result)).ok();
        })
        .map_err(|error| StepError::failed(format!("could not start the script: {error}")))?;
    loop {
        match requests.recv().await {
            Some(Request::Log(message)) => context.log(message),
            Some(Request::Sleep(duration, wake)) => {
                drop(computing);
                context.waiting(format!("the script's sleep of {}", TimeSpan(duration)));
                context.clock().sleep(duration).await;
                computing = hold_the_clock();
                wake.send(()).ok();
            }
            Some(Request::Finish(result)) => return result.map_err(StepError::failed),
            None => return Err(StepError::failed("the script ended without a result")),
        }
    }
}

fn evaluate(
    source: &str,
    args: &Value,
    requests: &UnboundedSender<Request>,
    stopped: Arc<AtomicBool>,
) -> Result<Value, String> {
    let log = {
        let requests = requests.clone();
        move |message: &str| drop(requests.send(Request::Log(message.to_owned())))
    };
    let sleep = {
        let requests = requests.clone();
        move |seconds: f64| -> Result<(), Box<EvalAltResult>> {
            let duration = Duration::try_from_secs_f64(seconds)
                .map_err(|_| format!("cannot sleep for {seconds} s"))?;
            let (wake, woken) = mpsc::channel();
            requests.send(Request::Sleep(duration, wake)).ok();
            woken.recv().map_err(|_| {
                EvalAltResult::ErrorTerminated(Dynamic::UNIT, rhai::Position::NONE).into()
            })
        }
    };
    let (print, debug, sleep_whole, sleep_span) =
        (log.clone(), log.clone(), sleep.clone(), sleep.clone());
    let mut engine = sandboxed_engine(MAX_OPERATIONS);
    engine
        .on_progress(move |_| stopped.load(Ordering::Relaxed).then_some(Dynamic::UNIT))
        .on_print(print)
        .on_debug(move |message, _, _| debug(message))
        .register_fn("log", move |message: Dynamic| -> Result<(), Box<EvalAltResult>> {
            log(&from_dynamic(message)?.to_string());
            Ok(())
        })
        .register_fn("sleep", sleep)
        .register_fn("sleep", move |seconds: i64| sleep_whole(seconds as f64))
        .register_fn("sleep", move |duration: TimeSpan| sleep_span(duration.0.as_secs_f64()));
    let mut scope = rhai::Scope::new();
    scope.push("args", to_dynamic(args));
    engine
        .eval_with_scope(&mut scope, source)
        .map_err(|error| describe_error(&error))
        .and_then(from_dynamic)
}

/// A paused runtime leaps to its next timer whenever it is idle, unless a blocking task is alive.
/// This keeps one alive until the result is dropped, so no simulated time passes while a script computes.
fn hold_the_clock() -> mpsc::Sender<()> {
    let (hold, released) = mpsc::channel();
    tokio::task::spawn_blocking(move || released.recv());
    hold
}

#[derive(Default)]
struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

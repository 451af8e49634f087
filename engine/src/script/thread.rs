//! The script's side: it computes, and asks its step for everything else.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rhai::{Dynamic, EvalAltResult, Position, Scope};
use tokio::sync::mpsc::UnboundedSender;

use super::{Ending, Entry, functions};
use crate::expr::{describe_error, from_dynamic, memory, parser, to_dynamic};
use crate::value::Value;
use crate::{ErrorKind, Registry, StepError};

/// Each request may be journaled, or take no simulated time at all, so there has to be an end to them.
const MOST_REQUESTS: u32 = 200_000;

pub(super) type Fallible<T> = Result<T, Box<EvalAltResult>>;
type Reply = mpsc::Sender<Result<Value, StepError>>;

pub(super) enum Request {
    Log(String),
    /// A message, and what makes it the same one.
    Notify(String, String),
    Now,
    /// With what it waits for, if it is more than a pause.
    Sleep(Duration, Option<String>),
    Step(String, Value),
    Finish(Result<Ending, StepError>),
}

/// A step's error inside a script, where `catch` can read its `message` and `kind`.
#[derive(Clone)]
pub(super) struct Fault(pub StepError);

impl Fault {
    pub fn within(error: &EvalAltResult) -> Option<StepError> {
        let EvalAltResult::ErrorRuntime(thrown, _) = error.unwrap_inner() else { return None };
        thrown.read_lock::<Self>().map(|fault| fault.0.clone())
    }

    pub fn throw(error: StepError) -> Box<EvalAltResult> {
        EvalAltResult::ErrorRuntime(Dynamic::from(Self(error)), Position::NONE).into()
    }
}

/// The way from a script to its step.
#[derive(Clone)]
pub(super) struct Line {
    requests: UnboundedSender<(Request, Reply)>,
    /// Rung after each request, for a step that has to block until there is one.
    bell: mpsc::Sender<()>,
    made: Arc<AtomicU32>,
    finished: Arc<AtomicBool>,
}

impl Line {
    pub fn new(requests: UnboundedSender<(Request, Reply)>, bell: mpsc::Sender<()>) -> Self {
        Self { requests, bell, made: Arc::default(), finished: Arc::default() }
    }

    fn send(&self, request: Request, reply: Reply) {
        self.requests.send((request, reply)).ok();
        self.bell.send(()).ok();
    }

    pub fn ask(&self, request: Request) -> Fallible<Value> {
        if self.made.fetch_add(1, Ordering::Relaxed) >= MOST_REQUESTS {
            let message = format!(
                "the script has logged, slept or called a step more than {MOST_REQUESTS} times"
            );
            return self.finish(Err(StepError::failed(message)));
        }
        let (reply, answer) = mpsc::channel();
        let sleeps = matches!(request, Request::Sleep(..));
        if !self.is_over() {
            self.send(request, reply);
        } else {
            drop(reply);
        }
        match if sleeps { memory::uncounted(|| answer.recv()) } else { answer.recv() } {
            Ok(Ok(value)) => Ok(value),
            // These end the run, which no `catch` may prevent.
            Ok(Err(error)) if matches!(error.kind, ErrorKind::Locked | ErrorKind::Suspended) => {
                self.finish(Err(error))
            }
            Ok(Err(error)) => Err(Fault::throw(error)),
            Err(_) => Err(terminated()),
        }
    }

    /// Ends the script there and then. Only the first ending counts.
    pub fn finish<T>(&self, ending: Result<Ending, StepError>) -> Fallible<T> {
        if !self.finished.swap(true, Ordering::Relaxed) {
            self.send(Request::Finish(ending), mpsc::channel().0);
        }
        Err(terminated())
    }

    /// It has ended, or its step has been cancelled.
    pub fn is_over(&self) -> bool {
        self.finished.load(Ordering::Relaxed) || self.requests.is_closed()
    }
}

fn terminated() -> Box<EvalAltResult> {
    EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into()
}

pub(super) fn evaluate(source: &str, entry: Entry, registry: &Registry, line: &Line) {
    let engine = functions::engine(line, registry);
    let mut scope = Scope::new();
    memory::start();
    let result = parser().compile(source).map_err(Into::into).and_then(|ast| match entry {
        Entry::Top { args } => {
            engine.eval_ast_with_scope(scope.push("args", to_dynamic(&args)), &ast)
        }
        Entry::Function { name, arguments } => {
            engine.call_fn(&mut scope, &ast, name, Vec::from_iter(arguments.iter().map(to_dynamic)))
        }
    });
    let value = result.map_err(|error| failure(&error));
    let value = value.and_then(|value| from_dynamic(value).map_err(StepError::failed));
    line.finish::<()>(value.map(Ending::Value)).ok();
}

/// A step's error keeps its kind, so that a passing fault is still one.
fn failure(error: &EvalAltResult) -> StepError {
    let inner = error.unwrap_inner();
    match (Fault::within(error), inner) {
        (Some(mut fault), _) => {
            fault.message.extend(inner.position().line().map(|line| format!(" (line {line})")));
            fault
        }
        (_, EvalAltResult::ErrorPropertyNotFound(name, _)) => StepError::failed(describe_error(error))
            .help(format!("Kubernetes leaves out what is empty or zero; if it may be missing, write `.get(\"{name}\") ?? 0`")),
        (_, EvalAltResult::ErrorDataRace(..)) => StepError::failed(describe_error(error))
            .help("a closure cannot use the variable that its own chain starts from; put what comes before it, such as `map.keys()`, into a variable"),
        _ => StepError::failed(describe_error(error)),
    }
}

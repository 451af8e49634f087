//! One reading step, run for a command's own needs and kept in no journal.

use std::pin::Pin;
use std::sync::{Mutex, PoisonError, mpsc};

use replank_engine::host::Host;
use replank_engine::{
    Context, Effect, Event, EventKind, Given, Journal, Level, Pipeline, Registry, Run, SourceSet,
    Step, StepError, Value,
};
use serde_json::json;

use crate::exit::{Exit, Fatal};
use crate::machine::Signals;
use crate::progress::{describe, eprint, printable};

/// Gives the step's outputs. Texts are passed as inputs, so that none is taken for an expression.
pub(super) fn run_step(
    uses: &str,
    with: &[(&str, String)],
    host: Host,
    registry: &Registry,
) -> Result<Value, Fatal> {
    run_until(uses, with, host, registry, None, tell_of_waits)
}

/// Asks the cluster something, with the context that a step would have. The inner error is the question's own.
pub(super) fn ask<T, F>(
    host: Host,
    signals: Option<&mut Signals>,
    question: impl FnOnce(Context) -> F + Send + 'static,
) -> Result<Result<T, StepError>, Fatal>
where
    T: Send + 'static,
    F: Future<Output = Result<T, StepError>> + Send + 'static,
{
    ask_with(host, signals, question, tell_of_waits)
}

/// [`ask`], for one of many clusters, whose waits are not worth a line.
pub(super) fn ask_quietly<T, F>(
    host: Host,
    question: impl FnOnce(Context) -> F + Send + 'static,
) -> Result<Result<T, StepError>, Fatal>
where
    T: Send + 'static,
    F: Future<Output = Result<T, StepError>> + Send + 'static,
{
    ask_with(host, None, question, |_| {})
}

fn tell_of_waits(event: &Event) {
    if let EventKind::Waiting { .. } | EventKind::Log { level: Level::Warning, .. } = event.kind {
        describe(event).into_iter().for_each(|line| eprint(printable(&line)));
    }
}

fn ask_with<T, F>(
    host: Host,
    signals: Option<&mut Signals>,
    question: impl FnOnce(Context) -> F + Send + 'static,
    listener: fn(&Event),
) -> Result<Result<T, StepError>, Fatal>
where
    T: Send + 'static,
    F: Future<Output = Result<T, StepError>> + Send + 'static,
{
    let ((tell, answer), redactor) = (mpsc::channel(), host.redactor.clone());
    let work: Work =
        Box::new(move |context| Box::pin(async move { drop(tell.send(question(context).await)) }));
    let registry = Registry::core().with(Ask(Mutex::new(Some(work))));
    run_until(Ask::NAME, &[], host, &registry, signals, listener)?;
    let answer = answer.try_recv().unwrap_or_else(|_| Err(StepError::failed("no answer came")));
    Ok(answer.map_err(|mut error| {
        error.message = redactor.redact(&error.message);
        error
    }))
}

type Work = Box<dyn FnOnce(Context) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

struct Ask(Mutex<Option<Work>>);

impl Step for Ask {
    const NAME: &'static str = "replank/ask";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = ();
    type Outputs = ();

    async fn run(&self, context: &Context, (): ()) -> Result<(), StepError> {
        let work = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(work) = work {
            work(context.clone()).await;
        }
        Ok(())
    }
}

fn run_until(
    uses: &str,
    with: &[(&str, String)],
    host: Host,
    registry: &Registry,
    signals: Option<&mut Signals>,
    listener: fn(&Event),
) -> Result<Value, Fatal> {
    let each = |value: fn(&str) -> serde_json::Value| {
        serde_json::Value::from_iter(with.iter().map(|(name, _)| (*name, value(name))))
    };
    let workflow = json!({
        "inputs": each(|name| json!({ "type": if name == "version" { "version" } else { "string" } })),
        "steps": { "step": { "uses": uses, "with": each(|name| json!(format!("${{{{ inputs.{name} }}}}"))) } },
        "outputs": { "step": "${{ steps.step.outputs }}" },
    });
    let file = "step.yaml";
    let sources = SourceSet {
        files: [(file.to_owned(), workflow.to_string())].into(),
        ..SourceSet::default()
    };
    let mut given = Given::default();
    with.iter().for_each(|(name, text)| given.set(name, text));
    let pipeline = Pipeline::load(file, &given, &sources, registry)?;
    let run = Run::new(pipeline.clone(), pipeline.bind(given)?, host, Journal::in_memory()?)
        .on_event(listener);
    let runtime = super::runtime()?;
    let result = runtime.block_on(async {
        let Some(signals) = signals else { return Ok(run.execute().await?) };
        tokio::select! {
            outcome = run.execute() => Ok(outcome?),
            () = signals.next() => Err(Fatal::new(Exit::Interrupted, "stopped before any change", "run the same command again")),
        }
    });
    runtime.shutdown_background();
    let outcome = result?;
    match outcome.failures.into_iter().next() {
        Some(failure) => Err(Fatal::Plain {
            exit: Exit::from(outcome.status),
            message: failure.error.message,
            help: failure.error.help,
        }),
        None => Ok(outcome.outputs.get("step").cloned().unwrap_or_default()),
    }
}

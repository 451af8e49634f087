//! One reading step, run for a command's own needs and kept in no journal.

use replank_engine::host::Host;
use replank_engine::{EventKind, Given, Journal, Level, Pipeline, Registry, Run, SourceSet, Value};
use serde_json::json;

use crate::exit::{Exit, Fatal};
use crate::progress::{describe, eprint, printable};

/// Gives the step's outputs. Texts are passed as inputs, so that none is taken for an expression.
pub(super) fn run_step(
    uses: &str,
    with: &[(&str, String)],
    host: Host,
    registry: &Registry,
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
        .on_event(|event| {
            if let EventKind::Waiting { .. } | EventKind::Log { level: Level::Warning, .. } =
                event.kind
            {
                describe(event).into_iter().for_each(|line| eprint(printable(&line)));
            }
        });
    let runtime = super::runtime()?;
    let result = runtime.block_on(run.execute());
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

//! `replank plan`, and `upgrade --dry-run`.

use std::sync::{Arc, Mutex, PoisonError};

use replank_engine::{
    Effect, Event, EventKind, Foreseen, Journal, Level, Prospect, Run, Status, Stopper, Value,
};
use serde_json::json;

use super::arguments::Arguments;
use super::run::attend;
use crate::App;
use crate::cli::{Global, Output};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::UnwrittenFiles;
use crate::progress::{Screen, eprint, print, printable, verdict_text};

/// A longer value would hide the steps around it. `--output json` has it whole.
const LONGEST_VALUE: usize = 60;

pub(super) fn plan(
    name: &str,
    arguments: Arguments,
    mut connection: Connection,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let (pipeline, inputs) = arguments.prepare(name, &mut connection, global, app)?;
    let mut host = connection.host();
    host.files = Arc::new(UnwrittenFiles::default());

    let (screen, stopper, output) = (Screen::new(global, &[]), Stopper::default(), global.output);
    let said = Arc::new(Mutex::new(Vec::new()));
    let (mut show, heard) = (screen.listener(), said.clone());
    // What the reading steps say is the result here, and no progress.
    let listener = move |event: &Event| match &event.kind {
        EventKind::Log { level, message } if output == Output::Human => {
            let prefix = if *level == Level::Warning { "warning: " } else { "" };
            heard.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{prefix}{message}"));
        }
        _ => show(event),
    };
    let run = Run::new(pipeline.clone(), inputs, host, Journal::in_memory()?)
        .cluster(connection.cluster)
        .stopper(stopper.clone())
        .on_event(listener);
    let result = attend(run.preview(), None, &stopper, &screen);
    let verdict = screen.finish();
    let (outcome, steps) = result?;

    if output == Output::Json {
        let mut event = verdict.map_or_else(|| json!({}), |event| event.to_plain_json());
        event["plan"] = json!(steps);
        print(event);
    } else {
        let mut lines = std::mem::take(&mut *said.lock().unwrap_or_else(PoisonError::into_inner));
        if outcome.status == Status::Succeeded {
            lines.extend((!lines.is_empty()).then(String::new));
            lines.extend(outlook(pipeline.name(), &steps));
        }
        lines.iter().for_each(|line| print(printable(line)));
    }
    verdict_text(&outcome).into_iter().for_each(eprint);
    Ok(outcome.status.into())
}

fn outlook(pipeline: &str, steps: &[Foreseen]) -> Vec<String> {
    let mut lines = vec![format!("Nothing was changed. A run of {pipeline} would go on with:")];
    describe(steps, 1, &mut lines);
    if lines.len() == 1 {
        lines = vec![format!("Nothing was changed, and a run of {pipeline} would only read.")];
    }
    lines
}

fn describe(steps: &[Foreseen], depth: usize, lines: &mut Vec<String>) {
    for step in
        steps.iter().filter(|step| matches!(step.prospect, Prospect::Pending | Prospect::Unknown))
    {
        let id = step.path.as_str().rsplit('/').next().unwrap_or_default();
        let effect = match step.effect {
            Effect::Reads => "reads",
            Effect::Waits => "waits",
            Effect::Changes => "changes",
        };
        let mut parts = Vec::new();
        // A step that has a description speaks for itself.
        if step.description.is_empty() {
            parts.extend(step.uses.clone());
            parts.extend(
                step.with
                    .iter()
                    .filter_map(|(name, value)| Some(format!("{name}={}", brief(value)?))),
            );
        } else {
            parts.push(step.description.trim_end_matches('.').to_owned());
        }
        parts
            .extend(step.items.as_ref().map(|items| format!("for each of [{}]", items.join(", "))));
        let condition = (step.prospect == Prospect::Unknown).then_some("if");
        let unknown =
            Vec::from_iter(condition.into_iter().chain(step.unknown.iter().map(String::as_str)));
        parts.extend(
            (!unknown.is_empty()).then(|| format!("unknown until run: {}", unknown.join(", "))),
        );
        let colon = if parts.is_empty() { "" } else { ": " };
        lines.push(format!("{}{id} ({effect}){colon}{}", "  ".repeat(depth), parts.join("; ")));
        describe(&step.steps, depth + 1, lines);
    }
}

fn brief(value: &Value) -> Option<String> {
    let text = (!matches!(value, Value::Null)).then(|| value.to_string())?;
    Some(if text.len() > LONGEST_VALUE || text.contains('\n') { "…".to_owned() } else { text })
}

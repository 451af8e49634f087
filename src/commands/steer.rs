//! `replank pause` and `replank skip`, and the way through the cluster that `status` and `approve` share.

use replank_engine::{ErrorKind, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::steering::{self, RunRecord, SkipAnswer};
use serde_json::json;

use super::recognise::no_cluster;
use super::single_step::ask;
use crate::App;
use crate::cli::{Global, Output};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::progress::{print, printable, run_title};

pub(super) fn pause(global: &Global, app: &App) -> Result<Exit, Fatal> {
    let run = through(&named("pause", global, app)?, async |kube| steering::pause(&kube).await)?;
    let text = match run.ending {
        None => "finishes the nodes under way, and is then suspended",
        Some(_) => "waits for its window, and will stay suspended when that opens",
    };
    let text = format!("The {} {text}. Its own command resumes it.", run_title(&run));
    Ok(say(&run, json!({"paused": true}), &text, global))
}

pub(super) fn skip(node: &str, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let (connection, name) = (named("skip", global, app)?, node.to_owned());
    let (run, answer) = through(&connection, async move |kube| steering::skip(&kube, &name).await)?;
    let title = run_title(&run);
    let text = match answer {
        SkipAnswer::Accepted => format!("The {title} leaves {node} as it was, and carries on."),
        SkipAnswer::Recorded => {
            format!("When the {title} goes on, it will leave {node} as it was.")
        }
    };
    let json = json!({"skipped": node, "is_accepted": answer == SkipAnswer::Accepted});
    Ok(say(&run, json, &text, global))
}

pub(super) fn say(
    run: &RunRecord,
    mut json: serde_json::Value,
    text: &str,
    global: &Global,
) -> Exit {
    json["run"] = json!({"id": run.id, "pipeline": run.pipeline, "operator": run.operator});
    match global.output {
        Output::Json => print(json),
        Output::Human => print(printable(text)),
    }
    Exit::Done
}

fn named(command: &str, global: &Global, app: &App) -> Result<Connection, Fatal> {
    Some(Connection::open(global, app)?)
        .filter(Connection::has_cluster)
        .ok_or_else(|| no_cluster(command, app))
}

/// What is refused there was a mistake in the command.
pub(super) fn through<T, F>(
    connection: &Connection,
    work: impl FnOnce(Kube) -> F + Send + 'static,
) -> Result<T, Fatal>
where
    T: Send + 'static,
    F: Future<Output = Result<T, StepError>> + Send + 'static,
{
    let answer =
        ask(
            connection.host(),
            None,
            |context| async move { work(Kube::of(&context).await?).await },
        )?;
    answer.map_err(|StepError { kind, message, help, .. }| Fatal::Plain {
        exit: if kind == ErrorKind::Refused { Exit::Invalid } else { Exit::Failed },
        message,
        help,
    })
}

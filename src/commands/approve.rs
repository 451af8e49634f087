//! `replank approve`.

use replank_engine::host::Clock;
use replank_engine::{Approval, Journal, StepError};
use replank_kubernetes::steering::{self, Question, RunRecord};
use serde_json::json;

use super::steer::{say, through};
use crate::App;
use crate::cli::{Global, Output};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::operator;
use crate::progress::{print, printable, run_title};
use crate::state::StateDir;

const SEVERAL: &str = "several approvals are open";

/// In the journal, unless a cluster is named whose run is not resting there.
pub(super) fn approve(
    run: Option<i64>,
    step: Option<&str>,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let (state, connection) =
        (StateDir::locate(global.state_dir.as_deref())?, Connection::open(global, app)?);
    let (journal, mut open) = (state.existing_journal()?, Vec::new());
    for it in journal.as_ref().map(Journal::approvals).transpose()?.unwrap_or_default() {
        let asker = journal.as_ref().map(|journal| journal.state(it.run)).transpose()?;
        let is_here = asker.is_some_and(|asker| {
            !connection.has_cluster()
                || asker.cluster_id() == connection.cluster && !state.is_running(&asker)
        });
        let is_meant =
            run.is_none_or(|run| run == it.run) && step.is_none_or(|step| step == it.path.as_str());
        open.extend((is_here && is_meant).then_some(it));
    }
    match journal.filter(|_| !open.is_empty()) {
        Some(journal) => in_journal(&open, &journal, &state, global),
        None if connection.has_cluster() => {
            in_cluster(run, step.map(str::to_owned), &connection, global)
        }
        None => Err(Fatal::invalid(
            format!("nothing in {} waits for that approval", state.path().display()),
            "`replank status` lists the runs; give the run's own --state-dir, or name its cluster",
        )),
    }
}

fn in_cluster(
    number: Option<i64>,
    step: Option<String>,
    connection: &Connection,
    global: &Global,
) -> Result<Exit, Fatal> {
    let choose = move |run: &RunRecord| {
        let is_meant = |it: &&Question| {
            number.is_none_or(|it| it == run.id)
                && step.as_ref().is_none_or(|step| step == it.path.as_str())
        };
        match &Vec::from_iter(run.questions.iter().filter(is_meant))[..] {
            [only] => Ok((*only).clone()),
            [] => Err(StepError::refused(format!(
                "the {} waits for no such approval",
                run_title(run)
            ))
            .help("`replank status` with the same flags shows what it waits for")),
            several => {
                let choices =
                    several.iter().map(|it| (run.id, it.path.as_str(), it.message.as_str()));
                Err(StepError::refused(SEVERAL).help(one_at_a_time(choices)))
            }
        }
    };
    let (run, question) =
        through(connection, async move |kube| steering::approve(&kube, choose).await)?;
    let next = if run.ending.is_some() { "takes that up when it is resumed" } else { "goes on" };
    let text = format!("Approved: {}\nThe {} {next}.", question.message, run_title(&run));
    Ok(say(&run, json!({"approved": question}), &text, global))
}

fn in_journal(
    open: &[Approval],
    journal: &Journal,
    state: &StateDir,
    global: &Global,
) -> Result<Exit, Fatal> {
    let [approval] = open else {
        let choices = open.iter().map(|it| (it.run, it.path.as_str(), it.message.as_str()));
        return Err(Fatal::invalid(SEVERAL, one_at_a_time(choices)));
    };
    let run = journal.state(approval.run)?;
    let command = &run.command;
    // A live run would not see it.
    let _lock = state.lock(&run.pipeline, &run.cluster_id())?;
    journal.approve(approval, &operator(), Clock::system().now())?;
    match global.output {
        Output::Json => print(json!({"approved": approval, "next_command": command})),
        Output::Human => {
            print(printable(&format!("Approved: {}\nto resume: {command}", approval.message)))
        }
    }
    Ok(Exit::Done)
}

/// Each choice is a run, a step and its question.
fn one_at_a_time<'a>(choices: impl Iterator<Item = (i64, &'a str, &'a str)>) -> String {
    let line = |(run, step, message)| {
        format!(
            "\n  replank approve {run} {}  # {message}",
            shlex::try_quote(step).unwrap_or_default()
        )
    };
    format!("give one at a time:{}", String::from_iter(choices.map(line)))
}

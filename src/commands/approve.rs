//! `replank approve`.

use replank_engine::Approval;
use replank_engine::host::Clock;
use serde_json::json;

use crate::cli::{Global, Output};
use crate::exit::{Exit, Fatal};
use crate::machine::operator;
use crate::progress::{print, printable};
use crate::state::StateDir;

pub(super) fn approve(
    run: Option<i64>,
    step: Option<&str>,
    global: &Global,
) -> Result<Exit, Fatal> {
    let state = StateDir::locate(global.state_dir.as_deref())?;
    let nothing = || {
        let message = format!("nothing in {} waits for that approval", state.path().display());
        Fatal::invalid(message, "`replank status` lists the runs; give the run's own --state-dir")
    };
    let journal = state.existing_journal()?.ok_or_else(nothing)?;
    let is_meant = |it: &Approval| {
        run.is_none_or(|run| run == it.run) && step.is_none_or(|step| step == it.path.as_str())
    };
    let approval = match &Vec::from_iter(journal.approvals()?.into_iter().filter(is_meant))[..] {
        [] => return Err(nothing()),
        [only] => only.clone(),
        several => {
            let line = |it: &Approval| {
                format!("\n  replank approve {} {}  # {}", it.run, quoted(it), it.message)
            };
            let choices: String = several.iter().map(line).collect();
            return Err(Fatal::invalid(
                "several approvals are open",
                format!("give one at a time:{choices}"),
            ));
        }
    };
    let run = journal.state(approval.run)?;
    let command = &run.command;
    // A live run would not see it.
    let _lock = state.lock(&run.pipeline, &run.cluster_id())?;
    journal.approve(&approval, &operator(), Clock::system().now())?;
    match global.output {
        Output::Json => print(json!({"approved": approval, "next_command": command})),
        Output::Human => {
            print(printable(&format!("Approved: {}\nto resume: {command}", approval.message)))
        }
    }
    Ok(Exit::Done)
}

fn quoted(approval: &Approval) -> String {
    shlex::try_quote(approval.path.as_str()).unwrap_or_default().into_owned()
}

//! `replank report`.

use std::path::Path;

use replank_engine::{Registry, RunState};

use super::document::write_document;
use crate::cli::Global;
use crate::exit::{Exit, Fatal};
use crate::report::{Format, Report, Subject};
use crate::state::StateDir;

pub(super) fn report(
    wanted: Option<i64>,
    format: Option<Format>,
    to: Option<&Path>,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let state = StateDir::locate(global.state_dir.as_deref())?;
    let no_run = || match wanted {
        Some(run) => {
            Fatal::invalid(format!("there is no run {run}"), "`replank status` lists the runs")
        }
        None => Fatal::invalid(
            format!("there are no runs in {}", state.path().display()),
            "check --state-dir; a rehearsal keeps no journal, and takes --report FILE",
        ),
    };
    let journal = state.existing_journal()?.ok_or_else(no_run)?;
    let run = journal.runs()?.into_iter().rfind(|run| wanted.is_none_or(|wanted| wanted == *run));
    let run = run.ok_or_else(no_run)?;
    let events = journal.events(run)?;
    let report = Report {
        events: &events,
        outline: journal.pipeline(run, registry)?.map(|pipeline| pipeline.outline()),
        subject: Subject::Run { is_running: state.is_running(&RunState::of(&events)) },
    };
    write_document(&report.render(format.or(to.map(Format::of_file)).unwrap_or_default()), to)?;
    Ok(Exit::Done)
}

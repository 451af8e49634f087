//! `replank report`.

use std::collections::BTreeMap;
use std::path::Path;

use replank_engine::{Journal, Registry, RunState};
use replank_fleet::Standing;

use super::document::write_document;
use crate::cli::Global;
use crate::exit::{Exit, Fatal};
use crate::report::{FleetReport, Format, Report, Subject};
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
    let run = if wanted.is_none() { fleet_of(run, &journal)?.unwrap_or(run) } else { run };
    let format = format.or(to.map(Format::of_file)).unwrap_or_default();
    write_document(&render(run, format, &journal, &state, registry)?, to)?;
    Ok(Exit::Done)
}

/// That of a fleet holds those of its clusters.
pub(super) fn render(
    number: i64,
    format: Format,
    journal: &Journal,
    state: &StateDir,
    registry: &Registry,
) -> Result<String, Fatal> {
    let events = &journal.events(number)?;
    let run = RunState::of(events);
    let subject = Subject::Run { is_running: state.is_running(&run) };
    let Some(fleet) = Standing::of(&run) else {
        let outline = journal.pipeline(number, registry)?.map(|pipeline| pipeline.outline());
        return Ok(Report { events, outline, subject }.render(format));
    };
    let mut pages = BTreeMap::new();
    for cluster in fleet.clusters.into_iter().filter(|_| format == Format::Html) {
        let page =
            cluster.run.map(|run| render(run, format, journal, state, registry)).transpose()?;
        pages.extend(page.map(|page| (cluster.name, page)));
    }
    Ok(FleetReport { events, subject, pages: &pages }.render(format))
}

/// The last run may be only the last cluster of a fleet, whose own began before it.
fn fleet_of(member: i64, journal: &Journal) -> Result<Option<i64>, Fatal> {
    for number in journal.runs_of("fleet")?.into_iter().rev() {
        let fleet = Standing::of(&journal.state(number)?).unwrap_or_default();
        if fleet.clusters.iter().any(|it| it.run == Some(member)) {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

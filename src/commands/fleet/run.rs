//! `replank fleet run`.

use std::sync::Arc;

use replank_engine::host::{Clock, Host};
use replank_engine::{ClusterId, Run, RunState, Stopper};
use replank_fleet::{Fleet, Runner, Standing, WORKFLOW};
use serde_json::json;

use crate::App;
use crate::cli::{FleetRunArgs, Global, Output};
use crate::commands::document::write_document;
use crate::commands::report::render;
use crate::commands::resume_command::resume_command;
use crate::commands::run::{approver, attend, number_of, say_how_it_ended};
use crate::exit::{Exit, Fatal};
use crate::fleet::{FleetFile, Jobs, Local, RunSettings};
use crate::machine::{RealHttp, operator};
use crate::profile::{stem, webhook};
use crate::progress::{Screen, cluster_errors, eprint, print, standing_table};
use crate::report::Format;
use crate::state::StateDir;

pub(super) fn run(args: &FleetRunArgs, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let (fleet, answers) = (FleetFile::read(&args.fleet)?, &args.answers);
    let (pipeline, inputs) = fleet.workflow(WORKFLOW, app)?;
    let (screen, stopper) = (Screen::of_fleet(global), Stopper::default());
    let approver = approver(answers, &screen);
    let settings = RunSettings {
        window: args.window.clone(),
        approver: approver.clone(),
        screen: screen.clone(),
    };
    let local = Arc::new(Local::new(&fleet, settings, global, app)?);
    let runner: Arc<dyn Runner> = match &fleet.jobs {
        Some(jobs) => Arc::new(Jobs::new(jobs, &fleet, (&args.window, answers), global, app)?),
        None => local.clone(),
    };

    let client = Fleet::new(local.clone(), runner, stopper.clone(), answers.wait);
    let mut host = Host::isolated(Clock::system()).with_client(client);
    (host.web, host.approver, host.operator) =
        (Arc::new(RealHttp::new(None)?), approver, operator());
    host.webhook = fleet.webhook.as_ref().map(|it| webhook(it, &stem(&fleet.file))).transpose()?;
    let path = std::fs::canonicalize(&fleet.file).unwrap_or_else(|_| fleet.file.clone().into());
    let (id, state) =
        (ClusterId::from(path.to_string_lossy()), StateDir::locate(global.state_dir.as_deref())?);
    let (_lock, journal) = (state.lock(pipeline.name(), &id)?, state.journal()?);
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let command = resume_command(words, &pipeline, &[], &Default::default());
    let run = Run::new(pipeline, inputs, host, journal.clone())
        .cluster(id)
        .command(command)
        .fresh(answers.fresh)
        .stopper(stopper.clone())
        .on_event(screen.listener());
    let (run, number) = number_of(run);
    let result = attend(run.execute(), answers.stop_after, &stopper, &screen);
    local.end_runs();
    let verdict = screen.finish();
    let outcome = result?;

    let number = number.try_iter().last().unwrap_or_default();
    let standing = Standing::of(&RunState::of(&journal.events(number)?)).unwrap_or_default();
    cluster_errors(&standing).into_iter().for_each(eprint);
    say_how_it_ended(&outcome, answers);
    match global.output {
        Output::Human => standing_table(&standing).into_iter().for_each(print),
        Output::Json => verdict.iter().for_each(|event| {
            let mut event = event.to_plain_json();
            event["clusters"] = json!(standing.clusters);
            print(event);
        }),
    }
    for file in &args.reports {
        write_document(
            &render(number, Format::of_file(file), &journal, &state, app.registry())?,
            Some(file),
        )?;
    }
    Ok(outcome.status.into())
}

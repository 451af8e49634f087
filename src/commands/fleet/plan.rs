//! `replank fleet plan`.

use std::sync::Arc;

use replank_engine::host::{Clock, Decision, Host};
use replank_engine::{Journal, Run, Stopper};
use replank_fleet::{CHECK_WORKFLOW, Fleet, Members, Runner, Stage, Standing, State};
use serde_json::json;

use crate::App;
use crate::cli::{FleetArgs, Global, Output};
use crate::commands::run::attend;
use crate::exit::{Exit, Fatal};
use crate::fleet::{FleetFile, Jobs, Local, RunSettings};
use crate::progress::{Screen, cluster_errors, eprint, print, printable, verdict_text};

pub(super) fn plan(args: &FleetArgs, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let fleet = FleetFile::read(args)?;
    let (pipeline, inputs) = fleet.workflow(CHECK_WORKFLOW, app)?;
    let (screen, stopper) = (Screen::of_fleet(global), Stopper::default());
    let approver = Arc::new(Decision::NotNow);
    let settings = RunSettings { window: Default::default(), approver, screen: screen.clone() };
    let local = Arc::new(Local::new(&fleet, settings, global, app)?);
    let runner: Arc<dyn Runner> = match &fleet.jobs {
        Some(jobs) => Arc::new(Jobs::new(
            jobs,
            &fleet,
            (&Default::default(), &Default::default()),
            global,
            app,
        )?),
        None => local.clone(),
    };
    let client = Fleet::new(local.clone(), runner, stopper.clone(), false);
    let (host, journal) =
        (Host::isolated(Clock::system()).with_client(client), Journal::in_memory()?);
    let run = Run::new(pipeline, inputs, host, journal.clone()).stopper(stopper.clone());
    let result = attend(run.on_event(screen.listener()).execute(), None, &stopper, &screen);
    let verdict = screen.finish();
    let outcome = result?;

    let run = journal.runs()?.pop().map(|run| journal.state(run)).transpose()?;
    let standing = run.as_ref().and_then(Standing::of).unwrap_or_default();
    if global.output == Output::Json {
        let clusters = standing.clusters.iter().map(|it| {
            let blocker = it.message.as_ref().filter(|_| it.state == State::Blocked);
            json!({"name": it.name, "stage": it.stage, "blocker": blocker, "plan": it.plan})
        });
        let mut event = verdict.map_or_else(|| json!({}), |event| event.to_plain_json());
        (event["stages"], event["clusters"]) = (json!(standing.stages), clusters.collect());
        print(event);
    } else {
        lines(&standing, &*local).iter().for_each(|line| print(printable(line)));
    }
    cluster_errors(&standing).into_iter().chain(verdict_text(&outcome)).for_each(eprint);
    Ok(outcome.status.into())
}

fn lines(standing: &Standing, members: &dyn Members) -> Vec<String> {
    let mut lines = Vec::new();
    for stage in &standing.stages {
        lines.push(heading(stage));
        for cluster in standing.clusters.iter().filter(|it| it.stage == stage.name) {
            let window = members.window(&cluster.name).map(|it| format!(", in the window {it}"));
            let verdict = if cluster.state == State::Blocked { "blocked" } else { "ready" };
            lines.push(format!("  {}: {verdict}{}", cluster.name, window.unwrap_or_default()));
            lines.extend(
                cluster.plan.iter().flat_map(|it| it.lines()).map(|it| format!("    {it}")),
            );
        }
    }
    lines.push("Nothing was changed.".to_owned());
    lines
}

fn heading(Stage { name, at_once, tolerate, approve, soak, gate, .. }: &Stage) -> String {
    let parts = [
        approve.then(|| "after an approval".to_owned()),
        Some(format!("{at_once} at a time")),
        (*tolerate > 0).then(|| format!("of which {tolerate} may fail")),
        (!soak.0.is_zero()).then(|| format!("then a soak of {soak}")),
        gate.as_ref().map(|gate| format!("gated by {gate}")),
    ];
    format!("Stage {name}: {}", Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

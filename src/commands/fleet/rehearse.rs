//! `replank fleet rehearse`.

mod hearing;

use std::collections::BTreeMap;
use std::sync::Arc;

use hearing::{ClusterResult, Hearing};
use replank_engine::{RunState, Status, TimeSpan, on_every_core};
use replank_fleet::{Gate, Standing, WORKFLOW};
use serde_json::json;

use crate::App;
use crate::cli::{Command, FleetRehearseArgs, Global, Output};
use crate::commands::document::write_document;
use crate::commands::rehearse::setup::Setup;
use crate::commands::rehearse::{report_sweep, summary};
use crate::commands::snapshot;
use crate::exit::{Exit, Fatal};
use crate::fleet::{FleetFile, Member};
use crate::progress::{
    Screen, between, cluster_errors, detail, eprint, error_text, print, printable, table,
    verdict_text,
};
use crate::rehearsal::{FleetMember, FleetOutcome, FleetScenario, Sweep, rehearse_fleet};
use crate::report::{FleetReport, Format, Rehearsed, Subject};

pub(super) fn rehearse(
    args: &FleetRehearseArgs,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let scenario = scenario(args, global, &app.sharing_pipelines())?;
    if let Some(depth) = args.sweep {
        return Ok(report_sweep(&Sweep::of_fleet(&scenario, depth)?, global.output));
    }
    let screen = Screen::of_fleet(global);
    let hearing = Arc::new(Hearing::new(&scenario, &screen, global, &args.reports));
    let result = rehearse_fleet(&scenario, &args.faults, hearing.clone());
    let verdict = screen.finish();
    let (result, (events, results, pages)) = (result?, hearing.finish());

    let standing = Standing::of(&RunState::of(&events)).unwrap_or_default();
    let problems = result.problems.iter().map(|it| error_text(it, None));
    cluster_errors(&standing)
        .into_iter()
        .chain(problems)
        .chain(verdict_text(&result.outcome))
        .for_each(eprint);
    let idle =
        result.faults.iter().find(|it| it.time.is_none() && result.status() == Status::Succeeded);
    if let Some(idle) = idle {
        let help = "check its names and its time against a rehearsal without it";
        return Err(Fatal::invalid(format!("--fault {} never struck", idle.fault), help));
    }
    for file in &args.reports {
        let subject = Subject::Rehearsal(Rehearsed {
            status: result.status(),
            problems: result.problems.clone(),
            not_judged: result.not_judged.clone(),
            outages: Vec::new(),
            notes: Vec::new(),
        });
        let report = FleetReport { events: &events, subject, pages: &pages };
        write_document(&report.render(Format::of_file(file)), Some(file))?;
    }
    let simulated = TimeSpan::seconds(between(scenario.start, result.ended).0.as_secs());
    if global.output == Output::Json {
        let clusters = standing.clusters.iter().map(|it| {
            let mut cluster = json!(it);
            cluster["rehearsal"] = json!(results.get(&it.name).map(|it| &it.json));
            cluster
        });
        let mut event = verdict.map_or_else(|| json!({}), |event| event.to_plain_json());
        (event["status"], event["clusters"]) = (json!(result.status()), clusters.collect());
        event["rehearsal"] = json!({"simulated_seconds": simulated.0.as_secs(), "problems": result.problems, "not_judged": result.not_judged, "faults": result.faults});
        print(event);
    } else {
        lines(&standing, &results, &result, simulated).iter().for_each(|it| print(printable(it)));
    }
    Ok(result.status().into())
}

fn scenario(args: &FleetRehearseArgs, global: &Global, app: &App) -> Result<FleetScenario, Fatal> {
    let fleet = FleetFile::read(&args.fleet)?;
    let ((pipeline, inputs), gates) = (fleet.workflow(WORKFLOW, app)?, fleet.gates(app)?);
    let members = on_every_core(&fleet.clusters, |it| {
        let member =
            member(it, (&fleet, &gates), args, global, app).map_err(|fatal| it.blame(fatal))?;
        Ok((it.name.clone(), Arc::new(member)))
    });
    let members: BTreeMap<_, _> = members.into_iter().collect::<Result<_, Fatal>>()?;
    let starts = members.values().map(|it| it.cluster.sample.description.start);
    let start = args.at.as_ref().map(|it| it.timestamp()).or(starts.max()).unwrap_or_default();
    Ok(FleetScenario { pipeline, inputs, start, members })
}

fn member(
    member: &Member,
    (fleet, gates): (&FleetFile, &BTreeMap<String, Gate>),
    args: &FleetRehearseArgs,
    global: &Global,
    app: &App,
) -> Result<FleetMember, Fatal> {
    let mut cli = member.command(&["rehearse", "--", &fleet.pipeline], app)?;
    let Command::Rehearse(own) = &mut cli.command else { unreachable!("that is the command") };
    (own.at, own.seed, own.stubs) = (args.at.clone(), args.seed, args.stubs.clone());
    (own.window, own.stand_in_secrets) = (args.window.clone(), args.stand_in_secrets);
    cli.global.profile.has_stand_ins = args.stand_in_secrets;
    own.cluster = member.snapshot.clone().or(Some("its snapshot".to_owned()));
    if member.snapshot.is_none() {
        let taken = snapshot::take(&member.global(global, app)?, app)?;
        eprint(printable(&format!("{}: its snapshot holds {}.", member.name, taken.contents())));
        own.snapshot = Some(taken.to_text());
    }
    let Setup { cluster, scenario, .. } = Setup::new(own, &cli.global, app)?;
    Ok(FleetMember { cluster, scenario, gate: fleet.gate_of(member, gates, &cli.global)? })
}

fn lines(
    standing: &Standing,
    results: &BTreeMap<String, ClusterResult>,
    result: &FleetOutcome,
    simulated: TimeSpan,
) -> Vec<String> {
    let head = ["CLUSTER", "STAGE", "STATE", "ENDED", "NIGHTS", "OUTAGES", "HARM", ""];
    let rows = standing.clusters.iter().map(|it| {
        let known =
            results.get(&it.name).map_or_else(|| vec![String::new(); 4], |it| it.cells.clone());
        [vec![it.name.clone(), it.stage.clone(), it.state.to_string()], known, vec![detail(it)]]
            .concat()
    });
    let mut lines = vec![format!("Rehearsal of {} on a fleet: {}", standing.work, result.status())];
    lines.extend(table([head.map(str::to_owned).to_vec()].into_iter().chain(rows)));
    let gates = standing.stages.iter().filter(|it| it.approve).map(|it| it.name.as_str());
    let approved = Some(Vec::from_iter(gates).join(", ")).filter(|it| !it.is_empty());
    lines.extend(approved.map(|it| format!("A real run would wait for an approval before: {it}")));
    lines.extend(summary::not_judged(&result.not_judged));
    lines.push(format!("Simulated duration: {}", simulated.rounded()));
    lines
}

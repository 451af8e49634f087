//! `replank rehearse`.

mod cluster;
mod summary;

use std::sync::Arc;

use cluster::find_cluster;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use replank_engine::{Sources, Status};
use serde_json::json;

use super::arguments::{Arguments, refuse_pipeline_of_other_kind};
use super::document::write_document;
use crate::App;
use crate::cli::{Global, Output, RehearseArgs};
use crate::exit::{Exit, Fatal};
use crate::machine::StopAfter;
use crate::progress::{Screen, eprint, error_text, print, printable, verdict_text};
use crate::rehearsal::{
    Depth, RehearsalOutcome, Scenario, SimulatedCluster, Stubs, SweepFailure, sweep,
};
use crate::report::{Format, Report, Subject};
use crate::workflows::UserFiles;

pub(super) fn rehearse(args: &RehearseArgs, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let mut arguments = Arguments::of(&args.inputs, global)?;
    let (name, mut cluster) = find_cluster(args, &mut arguments.given, global, app)?;
    cluster.sample.description.seed = args.seed;
    for file in &args.load {
        cluster.sample.description.objects.extend(read_objects(file)?);
    }
    let kind = Some(cluster.kind.name());
    let pipeline = arguments.load(&args.pipeline, kind, global, app)?;
    refuse_pipeline_of_other_kind(&args.pipeline, &pipeline, kind)?;
    // What the kind gives an input outranks the profile, whose value is for the real cluster.
    for input in global.profile.inputs.iter().flat_map(|it| it.entries().unwrap_or_default()) {
        let mut without = arguments.given.clone();
        without.unset(input.name());
        cluster.kind.give_inputs(&cluster.sample, &pipeline, &mut without);
        if arguments.given.is_from(&input) && without.has(input.name()) {
            arguments.given.unset(input.name());
        }
    }
    cluster.give_inputs(&pipeline, &mut arguments.given);
    let (pipeline, inputs) = arguments.bind(pipeline, app)?;
    cluster.assume_files(&inputs);
    let stubs = args.stubs.as_deref().map(read_stubs).transpose()?;
    let outline = pipeline.outline();
    let scenario = Scenario::new(pipeline, inputs, Arc::new(app.workflows(kind)))
        .with_stubs(stubs.unwrap_or_default());
    let scenario = with_time_limits(scenario, args, cluster.sample.description.start);
    if let Some(depth) = args.sweep {
        return sweep_and_report(&cluster, &scenario, depth, global.output);
    }

    let screen = Screen::new(global, &outline);
    let (mut show, keeps_events) = (screen.listener(), !args.reports.is_empty());
    let (keep, kept) = std::sync::mpsc::channel();
    let result = crate::rehearsal::rehearse(&cluster, &scenario, &args.faults, move |event| {
        show(event);
        if keeps_events {
            keep.send(event.clone()).ok();
        }
    });
    let verdict = screen.finish();
    let result = result?;
    let exit = conclude(&result);
    let report = Report {
        events: &Vec::from_iter(kept.try_iter()),
        outline: Some(outline),
        subject: Subject::Rehearsal(summary::for_report(&result, cluster.sample.description.start)),
    };
    for file in &args.reports {
        write_document(&report.render(Format::of_file(file)), Some(file))?;
    }
    if global.output == Output::Json {
        let mut event = verdict.map_or_else(|| json!({}), |event| event.to_plain_json());
        event["status"] =
            if exit == Exit::Invalid { json!("invalid") } else { json!(result.status()) };
        event["rehearsal"] = summary::to_json(&result);
        print(event);
    } else {
        let status = result.status();
        print(printable(&format!("Rehearsal of {} on {}: {status}", scenario.name(), name)));
        summary::lines(&result, cluster.sample.description.start)
            .iter()
            .for_each(|line| print(printable(line)));
    }
    Ok(exit)
}

fn with_time_limits(mut scenario: Scenario, args: &RehearseArgs, start: Timestamp) -> Scenario {
    if let Some(limit) = args.resume_within {
        scenario = scenario.resuming_within(limit.0);
    }
    let Some(stop_after) = args.stop_after else { return scenario };
    let zone = args.at.as_ref().map_or(TimeZone::UTC, |it| it.time_zone().clone());
    scenario.stopping_after(move |now| match stop_after {
        // An operator would drop a timestamp that has passed.
        StopAfter::Instant(end) if now > start && now >= end => None,
        _ => Some(stop_after.remaining_at(&now.to_zoned(zone.clone()))),
    })
}

fn read_objects(file: &str) -> Result<Vec<serde_json::Value>, Fatal> {
    let objects = UserFiles
        .read(file)
        .and_then(|text| replank_kubernetes::objects::manifest::objects_of(text.into()));
    objects.map_err(|why| {
        let help = "--load takes Kubernetes objects, as `kubectl apply` does";
        Fatal::invalid(format!("cannot load `{file}`: {why}"), help)
    })
}

fn read_stubs(file: &str) -> Result<Stubs, Fatal> {
    let text = UserFiles.read(file);
    let text = text
        .map_err(|why| Fatal::invalid(format!("cannot read `{file}`: {why}"), "check --stubs"))?;
    Stubs::parse(&text).map_err(|mistake| {
        let help = "a stubs file has the lists `exec` and `http`; see docs/rehearsing.md";
        Fatal::invalid(format!("{file}: {mistake}"), help)
    })
}

/// Says what went wrong.
fn conclude(result: &RehearsalOutcome) -> Exit {
    let mut outcome = result.outcome.clone();
    if result.missing_stubs.is_some() {
        outcome.status = Status::Failed;
    }
    verdict_text(&outcome).into_iter().for_each(eprint);
    if let Some(entries) = &result.missing_stubs {
        let help =
            format!("add this, with the answer to rehearse, to a file for --stubs:\n\n{entries}");
        eprint(error_text("the rehearsal stopped at a call that has no stub", Some(&help)));
    }
    match result.idle_fault() {
        Some(idle) => {
            let help = "check its names and its time against a rehearsal without it";
            eprint(error_text(&format!("--fault {} never struck", idle.fault), Some(help)));
            Exit::Invalid
        }
        None => result.status().into(),
    }
}

fn sweep_and_report(
    cluster: &SimulatedCluster,
    scenario: &Scenario,
    depth: Depth,
    output: Output,
) -> Result<Exit, Fatal> {
    let report = sweep(cluster, scenario, depth, &|done, all| {
        if done % 250 == 0 {
            eprint(format!("{done} of {all} cases"));
        }
    })?;
    let status = if report.failures.is_empty() { Status::Succeeded } else { Status::Failed };
    if output == Output::Json {
        print(json!({"event": "run_finished", "status": status, "outputs": {}, "sweep": report}));
    } else {
        for SweepFailure { case, problem, fault, .. } in &report.failures {
            print(printable(&format!("{case}: {problem}\n  in place of --sweep: --fault {fault}")));
        }
        print(format!(
            "{} crashes and {} failed requests; {} did not end well",
            report.crashes,
            report.faults,
            report.failures.len()
        ));
    }
    Ok(status.into())
}

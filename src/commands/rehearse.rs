//! `replank rehearse`.

mod cluster;
pub(super) mod first;
pub(super) mod setup;
pub(super) mod summary;

use replank_engine::Status;
use serde_json::json;
use setup::Setup;

use crate::App;
use crate::cli::{Global, Output, RehearseArgs};
use crate::exit::{Exit, Fatal};
use crate::progress::{Screen, eprint, error_text, print, printable, verdict_text};
use crate::rehearsal::{Depth, PlannedFault, RehearsalOutcome, Sweep, SweepFailure};

pub(super) fn rehearse(args: &RehearseArgs, global: &Global, app: &App) -> Result<Exit, Fatal> {
    let setup = Setup::new(args, global, app)?;
    if let Some(depth) = args.sweep {
        return sweep_and_report(&setup, depth, &args.faults, global.output);
    }
    let screen = Screen::new(global, &setup.scenario.pipeline().outline());
    let ran = setup.run(args, screen.listener());
    let verdict = screen.finish();
    let (result, events) = ran?;
    let (exit, complaints) = conclude(&result);
    complaints.into_iter().for_each(eprint);
    setup.write_reports(args, &result, &events)?;
    if global.output == Output::Json {
        let mut event = verdict.map_or_else(|| json!({}), |event| event.to_plain_json());
        event["status"] =
            if exit == Exit::Invalid { json!("invalid") } else { json!(result.status()) };
        event["rehearsal"] = summary::to_json(&result);
        event["rehearsal"]["after"] = json!(setup.after);
        print(event);
    } else {
        setup.summary(&result).iter().for_each(|line| print(printable(line)));
    }
    Ok(exit)
}

/// The exit code, and what went wrong.
pub(super) fn conclude(result: &RehearsalOutcome) -> (Exit, Vec<String>) {
    let mut outcome = result.outcome.clone();
    if result.stopped_at_a_stub() {
        outcome.status = Status::Failed;
    }
    let mut said = verdict_text(&outcome);
    if let Some(entries) = &result.missing_stubs {
        let help =
            format!("add this, with the answer to rehearse, to a file for --stubs:\n\n{entries}");
        said.push(error_text("the rehearsal stopped at a call that has no stub", Some(&help)));
    }
    said.extend(result.broken_stub.iter().map(|why| error_text(why, None)));
    let Some(idle) = result.idle_fault() else { return (result.status().into(), said) };
    let help = "check its names and its time against a rehearsal without it";
    said.push(error_text(&format!("--fault {} never struck", idle.fault), Some(help)));
    (Exit::Invalid, said)
}

fn sweep_and_report(
    setup: &Setup,
    depth: Depth,
    faults: &[PlannedFault],
    output: Output,
) -> Result<Exit, Fatal> {
    if let Some(fault) = faults.iter().find(|it| !it.suits_a_sweep()) {
        return Err(Fatal::invalid(
            format!("--fault {fault} cannot be used with --sweep"),
            "give a fault of the cluster itself, and leave neither its time nor its `vm` to the seed",
        ));
    }
    Ok(report_sweep(&Sweep::with_faults(&setup.cluster, &setup.scenario, depth, faults)?, output))
}

pub(super) fn report_sweep(sweep: &Sweep<'_>, output: Output) -> Exit {
    let report = sweep.run(&|done, all| {
        if done % 250 == 0 {
            eprint(format!("{done} of {all} cases"));
        }
    });
    let status = if report.failures.is_empty() { Status::Succeeded } else { Status::Failed };
    if output == Output::Json {
        print(json!({"event": "run_finished", "status": status, "outputs": {}, "sweep": report}));
    } else {
        for SweepFailure { case, problem, fault, .. } in &report.failures {
            print(printable(&format!("{case}: {problem}\n  in place of --sweep: --fault {fault}")));
        }
        summary::not_judged(&report.not_judged).for_each(|line| print(printable(&line)));
        let but =
            if report.not_judged.is_empty() { "" } else { ", but those effects were not judged" };
        print(format!(
            "{} crashes and {} failed requests; {} did not end well{but}",
            report.crashes,
            report.faults,
            report.failures.len()
        ));
    }
    status.into()
}

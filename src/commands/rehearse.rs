//! `replank rehearse`.

use std::time::Duration;

use replank_engine::{Registry, Status, TimeSpan};
use replank_twin::Api;
use serde_json::json;

use super::choice::Choice;
use crate::cli::{Global, Output, RehearseArgs};
use crate::exit::{Exit, Fatal};
use crate::progress::{Screen, eprint, outputs_text, print, verdict_text};
use crate::rehearsal::{Depth, Play, Rehearsal, Replaced, fill_in, find_cluster, sweep};

pub(super) fn rehearse(
    args: &RehearseArgs,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    if global.connection.api_model.is_some() || global.connection.kubeconfig.is_some() {
        eprint(format!(
            "warning: the connection flags are not used; this rehearses on `{}`",
            args.cluster
        ));
    }
    let mut sample = find_cluster(&args.cluster)?;
    sample.description.seed = args.seed;
    let mut choice = Choice::of(&global.profile, args.tuning.inputs(), &args.inputs)?;
    let pipeline = choice.load(&args.pipeline, &global.profile, registry)?;
    // The real cluster's folder is not among a rehearsal's files.
    let in_profile =
        global.profile.inputs.iter().flat_map(|inputs| inputs.entries().unwrap_or_default());
    if in_profile
        .filter(|input| input.name() == "template_dir")
        .any(|input| choice.given.is_from(&input))
    {
        choice.given.unset("template_dir");
    }
    fill_in(&mut choice.given, &pipeline, &sample);
    let (pipeline, inputs) = choice.bind(pipeline)?;
    let play = Play::new(pipeline, inputs);
    if let Some(depth) = args.sweep {
        return sweep_and_report(&sample, &play, depth, global.output);
    }

    let screen = Screen::new(global.output);
    let result = super::runtime(true)?.block_on(async {
        let rehearsal = Rehearsal::new(sample)?;
        let outcome = rehearsal.prepare(&play).on_event(screen.listener()).execute().await?;
        Ok::<_, Fatal>((
            outcome,
            rehearsal.replaced(),
            rehearsal.twin().elapsed(),
            rehearsal.twin().harm(),
            rehearsal.twin().requests(),
        ))
    });
    let verdict = screen.finish();
    let (outcome, replaced, elapsed, harm, requests) = result?;
    let duration = TimeSpan(Duration::from_secs(elapsed.as_secs()));
    verdict_text(&outcome).into_iter().for_each(eprint);
    if global.output == Output::Json {
        let mut event = verdict.map_or_else(|| json!({}), |event| event.to_plain_json());
        let to_azure = || requests.iter().filter(|request| request.api == Api::Arm);
        event["rehearsal"] = json!({
            "replaced": replaced, "simulated_seconds": elapsed.as_secs(), "harm": harm,
            "azure_requests": to_azure().count(),
            "throttled_requests": to_azure().filter(|request| request.status == Some(429)).count(),
        });
        print(event);
    } else {
        print(format!("Rehearsal of {} on {}: {}", play.name(), args.cluster, outcome.status));
        print(format!("Replaced: {} VMs", replaced.len()));
        replaced.iter().map(describe).for_each(print);
        outputs_text(&outcome.outputs).iter().enumerate().for_each(|(index, line)| {
            print(format!("{}  {line}", if index == 0 { "Outputs:\n" } else { "" }))
        });
        print(format!("Simulated duration: {duration}"));
        print(if harm.is_empty() { "Harm: none" } else { "Harm:" });
        harm.iter().for_each(|harm| print(format!("  {harm}")));
    }
    Ok(if outcome.status == Status::Succeeded && !harm.is_empty() {
        Exit::Failed
    } else {
        outcome.status.into()
    })
}

fn describe(Replaced { name, from, by, to }: &Replaced) -> String {
    let version =
        |version: &Option<String>| version.clone().unwrap_or_else(|| "no kubelet".to_owned());
    match by {
        Some(by) if by == name => {
            format!("  {name} ({}) rebuilt in place ({})", version(from), version(to))
        }
        Some(by) => format!("  {name} ({}) by {by} ({})", version(from), version(to)),
        None => format!("  {name} ({}) by nothing", version(from)),
    }
}

fn sweep_and_report(
    sample: &replank_twin::Sample,
    play: &Play,
    depth: Depth,
    output: Output,
) -> Result<Exit, Fatal> {
    let report = sweep(sample, play, depth, &|done, all| {
        if done % 250 == 0 {
            eprint(format!("{done} of {all} cases"));
        }
    })?;
    let status = if report.failures.is_empty() { Status::Succeeded } else { Status::Failed };
    if output == Output::Json {
        print(json!({"event": "run_finished", "status": status, "outputs": {}, "sweep": report}));
    } else {
        report
            .failures
            .iter()
            .for_each(|failure| print(format!("{}: {}", failure.case, failure.problem)));
        print(format!(
            "{} crashes and {} failed requests; {} did not end well",
            report.crashes,
            report.faults,
            report.failures.len()
        ));
    }
    Ok(status.into())
}

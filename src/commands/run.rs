//! `replank run`.

use std::sync::Arc;

use replank_engine::host::{Decision, Processes};
use replank_engine::{EventKind, Run, RunError, Status, Stopper};

use super::arguments::Arguments;
use super::resume_command::resume_command;
use crate::App;
use crate::cli::{Global, Output, RunOptions};
use crate::connect::{Connection, may_belong_to};
use crate::exit::{Exit, Fatal};
use crate::machine::{RealProcesses, Signals, StopAfter};
use crate::progress::{Prompt, Screen, eprint, outputs_text, print, printable, verdict_text};
use crate::report::Availability;
use crate::state::StateDir;

const RESUME: &str = "run the same command again to resume";

pub(super) fn run(
    name: &str,
    arguments: Arguments,
    mut connection: Connection,
    options: &RunOptions,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let (pipeline, inputs) = arguments.prepare(name, &mut connection, global, app)?;
    let (mut host, cluster, app) = (connection.host(), connection.cluster.clone(), app.clone());
    let state = StateDir::locate(global.state_dir.as_deref())?;
    let _lock = state.lock(pipeline.name(), &cluster)?;

    let (screen, stopper) = (Screen::new(global, &pipeline.outline()), Stopper::default());
    host.approver = match options.yes {
        true => Arc::new(Decision::Approved { by: format!("{}, with --yes", host.operator) }),
        false => Arc::new(Prompt::on(&screen)),
    };
    let (journal, (tell, numbers)) = (state.journal()?, std::sync::mpsc::channel());
    let run = Run::new(pipeline.clone(), inputs, host, journal.clone())
        .cluster(cluster.clone())
        .claiming(move |run| may_belong_to(&cluster, run, &app))
        .command(resume_command(
            std::env::args_os().map(|word| word.to_string_lossy().into_owned()),
            &pipeline,
            &global.secret_flags,
            &connection.implicit,
        ))
        .fresh(options.fresh)
        .stopper(stopper.clone())
        .on_event(screen.listener())
        .on_event(move |event| {
            if let EventKind::RunStarted { run, .. } = event.kind {
                tell.send(run).ok();
            }
        });
    let result = attend(run.execute(), options.stop_after, &stopper, &screen);
    let verdict = screen.finish();
    let outcome = result?;

    // The journal also has what the run saw before it was resumed.
    let events = numbers.try_iter().last().and_then(|run| journal.events(run).ok());
    let availability = Availability::of(&events.unwrap_or_default());
    availability.lines().iter().for_each(|line| eprint(printable(line)));
    verdict_text(&outcome).into_iter().for_each(eprint);
    if !matches!(outcome.status, Status::Succeeded | Status::Refused) {
        eprint(
            match (options.fresh, outcome.owed.is_empty() || outcome.status != Status::Failed) {
                (false, _) => "Run the same command again to resume.",
                (true, true) => "To resume, run the same command again without --fresh.",
                (true, false) => {
                    "Fix what the cleanup needs, and run again. To leave it pending, use another --state-dir."
                }
            },
        );
    }
    match global.output {
        Output::Human => outputs_text(&outcome.outputs).into_iter().for_each(print),
        Output::Json => verdict.iter().for_each(|event| {
            let mut event = event.to_plain_json();
            event["workloads"] = availability.to_json();
            print(event);
        }),
    }
    Ok(outcome.status.into())
}

/// Does the work of a run, and tells its stopper of signals and of the end of the night.
pub(super) fn attend<T>(
    work: impl Future<Output = Result<T, RunError>>,
    stop_after: Option<StopAfter>,
    stopper: &Stopper,
    screen: &Screen,
) -> Result<T, Fatal> {
    let runtime = super::runtime()?;
    let result = runtime.block_on(async {
        let signals = Signals::listen().map_err(|error| Fatal::new(Exit::Failed, format!("cannot listen for signals: {error}"), RESUME))?;
        let night_ends = async {
            if let Some(remaining) = stop_after.map(StopAfter::remaining) {
                // Even the shortest timer would let the first step start.
                if !remaining.is_zero() {
                    tokio::time::sleep(remaining).await;
                }
                screen.note("It is time to stop: what is under way is finished, and nothing new starts.");
                stopper.suspend();
            }
            std::future::pending().await
        };
        let work = async {
            let outcome = work.await;
            // Ending the runtime would kill a program that still has time to stop.
            RealProcesses.stopped().await;
            outcome
        };
        tokio::select! {
            biased;
            () = night_ends => unreachable!("it waits for ever"),
            () = second_signal(signals, stopper, screen) => Err(Fatal::new(Exit::Interrupted, "stopped at once, without cleaning up", RESUME)),
            () = screen.keep_time() => unreachable!("it goes on for ever"),
            outcome = work => Ok(outcome?),
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn second_signal(mut signals: Signals, stopper: &Stopper, screen: &Screen) {
    signals.next().await;
    screen.note("Stopping: a machine that is being rebuilt is finished, then the run cleans up. A second signal exits at once.");
    stopper.interrupt();
    signals.next().await;
}

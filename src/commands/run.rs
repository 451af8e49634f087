//! `replank run`.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::host::{Approver, Clock, Decision, Processes};
use replank_engine::{EventKind, Outcome, Run, RunError, Status, Stopper};
use replank_fleet::WORTH_WAITING;

use super::arguments::Arguments;
use super::launch::Launch;
use crate::App;
use crate::cli::{Answers, Global, Output, RunOptions};
use crate::connect::Connection;
use crate::exit::{Exit, Fatal};
use crate::machine::{RealProcesses, Signals, StopAfter, operator};
use crate::progress::{Prompt, Screen, eprint, outputs_text, print, printable, verdict_text};
use crate::report::Availability;

const RESUME: &str = "run the same command again to resume";
/// A timer stands still while the machine sleeps, and the date does not.
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub(super) fn run(
    name: &str,
    arguments: Arguments,
    connection: Connection,
    options: &RunOptions,
    global: &Global,
    app: &App,
) -> Result<Exit, Fatal> {
    let mut launch = Launch::new(name, arguments, connection, global, app)?;
    let mut fresh = options.answers.fresh;
    loop {
        let (outcome, resume_at) =
            run_once(&launch, std::mem::take(&mut fresh), options, global, app)?;
        let Some(time) = resume_at else { return Ok(outcome.status.into()) };
        sleep_until(time)?;
        // A kind's clients remember what one process has seen, and a credential may have been renewed.
        launch.connection = Connection::open(global, app)?;
    }
}

/// Gives the time at which to go on too, if the command stays for it.
fn run_once(
    launch: &Launch,
    fresh: bool,
    RunOptions { window, answers, .. }: &RunOptions,
    global: &Global,
    app: &App,
) -> Result<(Outcome, Option<Timestamp>), Fatal> {
    let (screen, stopper) = (Screen::new(global, &launch.pipeline.outline()), Stopper::default());
    let run = launch.run(approver(answers, &screen), window, global, app)?;
    let (run, number) =
        number_of(run.fresh(fresh).stopper(stopper.clone()).on_event(screen.listener()));
    let result = attend(run.execute(), answers.stop_after, &stopper, &screen);
    let verdict = screen.finish();
    let outcome = result?;

    // The journal also has what the run saw before it was resumed.
    let events = number.try_iter().last().and_then(|run| launch.journal.events(run).ok());
    let availability = Availability::of(&events.unwrap_or_default());
    availability.lines().iter().for_each(|line| eprint(printable(line)));
    let is_soon = |time: &Timestamp| time.duration_since(Clock::system().now()) <= WORTH_WAITING;
    let resume_at =
        outcome.resume_at.filter(|it| answers.wait || answers.stop_after.is_none() && is_soon(it));
    if resume_at.is_some() {
        verdict_text(&outcome).into_iter().for_each(eprint);
        eprint("This command stays, and goes on when the window opens.");
    } else {
        say_how_it_ended(&outcome, answers);
    }
    match global.output {
        Output::Human => outputs_text(&outcome.outputs).into_iter().for_each(print),
        Output::Json => verdict.iter().for_each(|event| {
            let mut event = event.to_plain_json();
            event["workloads"] = availability.to_json();
            print(event);
        }),
    }
    Ok((outcome, resume_at))
}

pub(super) fn approver(answers: &Answers, screen: &Screen) -> Arc<dyn Approver> {
    match answers.yes {
        true => Arc::new(Decision::Approved { by: format!("{}, with --yes", operator()) }),
        false => Arc::new(Prompt::on(screen)),
    }
}

/// The last that is received is the run's number in the journal.
pub(super) fn number_of(run: Run) -> (Run, Receiver<i64>) {
    let (tell, numbers) = std::sync::mpsc::channel();
    let run = run.on_event(move |event| {
        if let EventKind::RunStarted { run, .. } = event.kind {
            tell.send(run).ok();
        }
    });
    (run, numbers)
}

pub(super) fn say_how_it_ended(outcome: &Outcome, answers: &Answers) {
    verdict_text(outcome).into_iter().for_each(eprint);
    let has_failed_cleanup = !outcome.owed.is_empty() && outcome.status == Status::Failed;
    eprint(match outcome.status {
        Status::Succeeded | Status::Refused => return,
        _ if answers.fresh && has_failed_cleanup => {
            "Fix what the cleanup needs, and run again. To leave it pending, use another --state-dir."
        }
        _ if answers.fresh => "To resume, run the same command again without --fresh.",
        _ if outcome.resume_at.is_some() => {
            "Run the same command again when the window is open, or add --wait to stay until then."
        }
        _ => "Run the same command again to resume.",
    });
}

fn sleep_until(time: Timestamp) -> Result<(), Fatal> {
    super::runtime()?.block_on(async {
        let (mut signals, clock) = (listen()?, Clock::system());
        while let Ok(left @ Duration { .. }) = clock.now().duration_until(time).try_into() {
            if clock.timeout(left.min(LOOK_EVERY), signals.next()).await.is_ok() {
                return Err(Fatal::new(
                    Exit::Interrupted,
                    "stopped while the window was closed",
                    RESUME,
                ));
            }
        }
        Ok(())
    })
}

fn listen() -> Result<Signals, Fatal> {
    Signals::listen().map_err(|error| {
        Fatal::new(Exit::Failed, format!("cannot listen for signals: {error}"), RESUME)
    })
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
        let signals = listen()?;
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

//! `replank run`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use replank_engine::{Event, EventKind, Pipeline, Registry, Run, Status, Stopper, Type};

use crate::cli::{Global, Output, RunOptions};
use crate::connect::connect;
use crate::exit::{Exit, Fatal};
use crate::machine::{Signals, StopAfter};
use crate::progress::{Progress, eprint, outputs_text, print, verdict_text};
use crate::state::StateDir;
use crate::workflows::Workflows;

const RESUME: &str = "run the same command again to resume";

pub(super) fn run(
    name: &str,
    given: BTreeMap<String, String>,
    options: &RunOptions,
    global: &Global,
    registry: &Registry,
) -> Result<Exit, Fatal> {
    let given = super::with_assignments(given, &options.inputs)?;
    let pipeline = Pipeline::load(name, &given, &Workflows, registry)?;
    let inputs = pipeline.bind(&given)?;
    let (host, cluster) = connect(&global.connection)?;
    let state = StateDir::locate(global.state_dir.as_deref())?;
    let _lock = state.lock(pipeline.name(), &cluster)?;

    let (screen, stopper) = (Screen::new(global.output), Stopper::default());
    let run = Run::new(pipeline.clone(), inputs, host, state.journal()?)
        .cluster(cluster)
        .command(command_line(
            std::env::args_os().map(|word| word.to_string_lossy().into_owned()),
            &pipeline,
        ))
        .fresh(options.fresh)
        .stopper(stopper.clone())
        .on_event(screen.listener());
    let runtime = super::runtime(false)?;
    let result = runtime.block_on(async {
        let signals = Signals::listen().map_err(|error| Fatal::new(Exit::Failed, format!("cannot listen for signals: {error}"), RESUME))?;
        let night_ends = async {
            if let Some(remaining) = options.stop_after.map(StopAfter::remaining) {
                // Even the shortest timer would let the first step start.
                if !remaining.is_zero() {
                    tokio::time::sleep(remaining).await;
                }
                screen.note("It is time to stop: what is under way is finished, and nothing new starts.");
                stopper.suspend();
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = night_ends => unreachable!("it waits for ever"),
            () = second_signal(signals, &stopper, &screen) => Err(Fatal::new(Exit::Interrupted, "stopped at once, without cleaning up", RESUME)),
            outcome = run.execute() => Ok(outcome?),
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    let verdict = screen.finish();
    let outcome = result?;

    verdict_text(&outcome).into_iter().for_each(eprint);
    if !matches!(outcome.status, Status::Succeeded | Status::Refused) {
        eprint(
            match (options.fresh, outcome.owed.is_empty() || outcome.status != Status::Failed) {
                (false, _) => "Run the same command again to resume.",
                (true, true) => "To resume, run the same command again without --fresh.",
                (true, false) => {
                    "Mend what the cleanup needs, and run again. To leave it unpaid, use another --state-dir."
                }
            },
        );
    }
    match global.output {
        Output::Human => outputs_text(&outcome.outputs).into_iter().for_each(print),
        Output::Json => verdict.iter().for_each(|event| print(event.to_plain_json())),
    }
    Ok(outcome.status.into())
}

async fn second_signal(mut signals: Signals, stopper: &Stopper, screen: &Screen) {
    signals.next().await;
    screen.note("Stopping: a machine that is being rebuilt is finished, then the run cleans up. A second signal exits at once.");
    stopper.interrupt();
    signals.next().await;
}

/// A run's progress, shared between its listener and its command.
#[derive(Clone)]
pub(super) struct Screen(Arc<Mutex<(Option<Progress>, Option<Event>)>>);

impl Screen {
    pub fn new(output: Output) -> Self {
        Self(Arc::new(Mutex::new((Some(Progress::new(output)), None))))
    }

    pub fn listener(&self) -> impl FnMut(&Event) + Send + use<> {
        let screen = self.clone();
        move |event| {
            let (progress, verdict) = &mut *screen.0.lock().unwrap_or_else(PoisonError::into_inner);
            progress.iter_mut().for_each(|progress| progress.show(event));
            if let EventKind::RunFinished(_) = event.kind {
                *verdict = Some(event.clone());
            }
        }
    }

    fn note(&self, text: &str) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .iter()
            .for_each(|progress| progress.note(text));
    }

    /// Clears the live display, and gives the `run_finished` event, which has not been printed.
    pub fn finish(&self) -> Option<Event> {
        std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)).1
    }
}

/// The command that resumes this run, for `status` to show. Secrets are masked by their place, however short they are.
fn command_line(words: impl Iterator<Item = String>, pipeline: &Pipeline) -> String {
    let secret_inputs = pipeline.inputs().iter().filter(|input| match &input.ty {
        Type::Optional(inner) => **inner == Type::Secret,
        other => *other == Type::Secret,
    });
    let prefixes = secret_inputs
        .flat_map(|input| [format!("{}=", input.name), format!("--set={}=", input.name)]);
    let prefixes: Vec<String> = prefixes.chain(["--client-secret=".to_owned()]).collect();
    let mut follows_the_flag = false;
    let shown = words.filter(|word| word != "--fresh").map(|word| {
        let masked = match prefixes.iter().find(|prefix| word.starts_with(*prefix)) {
            _ if follows_the_flag => "***".to_owned(),
            Some(prefix) => format!("{prefix}***"),
            None => shlex::try_quote(&word).map_or_else(|_| word.clone(), Into::into),
        };
        follows_the_flag = word == "--client-secret";
        masked
    });
    shown.collect::<Vec<_>>().join(" ")
}

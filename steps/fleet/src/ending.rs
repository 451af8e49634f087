//! How a cluster's run has ended, and how the fleet finds that out again after a crash.

use jiff::Timestamp;
use replank_engine::{
    Context, EventKind, Journal, Outcome, Run, RunError, RunState, Status, StepPath,
};
use serde::{Deserialize, Serialize};

/// How a cluster's run has ended, for good or for now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// The verdict.
    pub status: Status,
    /// What stopped it.
    pub message: Option<String>,
    /// What to do about that.
    pub help: Option<String>,
    /// When it can go on, if it waits only for that time.
    pub resume_at: Option<Timestamp>,
    /// The nodes that operators have skipped.
    pub skipped: Vec<String>,
}

impl From<&Outcome> for Ending {
    fn from(outcome: &Outcome) -> Self {
        let error = outcome.failures.first().map(|it| &it.error);
        Self {
            status: outcome.status,
            message: error.map(|it| it.message.clone()),
            help: error.and_then(|it| it.help.clone()),
            resume_at: outcome.resume_at,
            skipped: outcome.skipped.iter().map(|it| it.item.clone()).collect(),
        }
    }
}

fn note(cluster: &str) -> String {
    format!("fleet/run of {cluster}")
}

/// The number of a cluster's run, if that is in the same journal as the `fleet`'s.
pub fn run_of(fleet: &RunState, cluster: &str) -> Option<i64> {
    fleet.note(&StepPath::default(), &note(cluster))?.to_string().parse().ok()
}

/// Executes `run`, which records in `journal`, unless the fleet has begun it before and it has succeeded since.
///
/// The same command after a success would be a new run, and would reboot every node a second time.
pub async fn run_once(
    context: &Context,
    cluster: &str,
    journal: &Journal,
    run: Run,
) -> Result<Outcome, RunError> {
    if let Some(id) = context.read_run(|fleet| run_of(fleet, cluster))
        && let Some(outcome) = journal.state(id)?.outcome
        && outcome.status == Status::Succeeded
    {
        return Ok(outcome);
    }
    let (context, key) = (context.clone(), note(cluster));
    let run = run.on_event(move |event| {
        if let EventKind::RunStarted { run, .. } = event.kind {
            // If the fleet's journal has failed, its own run ends with that error.
            context.remember_for_run(&key, &run).ok();
        }
    });
    run.execute().await
}

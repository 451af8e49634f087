//! The overview as data, which a run keeps in its cluster.

use jiff::Timestamp;
use replank_engine::{Attempt, RunState};
use replank_kubernetes::steering::{Activity, PoolProgress, Progress};

use super::{Bar, Overview};
use crate::progress::wording::label;

/// It is written every ten seconds, so it has to stay small.
const MOST_POOLS: usize = 50;
const MOST_STEPS: usize = 20;
const LONGEST_WAIT: usize = 400;

impl Overview<'_> {
    /// How far `run` has come by `now`.
    pub fn progress(run: &RunState, now: Timestamp) -> Progress {
        let overview = Overview::of(run);
        let pool = |bar: &Bar| PoolProgress {
            name: bar.name.clone(),
            done: bar.done(),
            all: bar.members.len(),
        };
        let step = |step: &Attempt| Activity {
            step: label(run, &step.path),
            since: step.started,
            doing: match &step.wait {
                Some(what) => format!("waiting for {what:.LONGEST_WAIT$}"),
                None => step.uses.clone().unwrap_or_default(),
            },
        };
        let mut running = Vec::from_iter(run.running().filter(|step| step.effect.is_some()));
        running.sort_by_key(|step| step.started);
        Progress {
            pools: overview.bars.iter().take(MOST_POOLS).map(pool).collect(),
            seconds_left: overview.time_left(now).map(|left| left.as_secs()),
            steps: running.into_iter().take(MOST_STEPS).map(step).collect(),
        }
    }
}

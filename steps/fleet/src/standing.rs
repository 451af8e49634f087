//! Where each cluster of a fleet's run stands. The live view, the summary and the report all read this.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use replank_engine::{Attempt, Reading, RunState, Step, StepPath, StepStatus, Value};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::check::CheckCluster;
use crate::run::{self, AT_WORK, QUEUED, RunCluster, WINDOW};
use crate::{Checked, Stage, run_of};

/// Where a cluster stands.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Its run has failed, was refused, or was locked out.
    Failed,
    /// Its check has found a blocker.
    Blocked,
    /// Its run is at work.
    Running,
    /// It waits for its window or for a person.
    Waiting,
    /// Its run was interrupted or cut short.
    Stopped,
    /// Its run has succeeded.
    Succeeded,
    /// Nothing has been done to it.
    NotStarted,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("not", "not "))
    }
}

/// One cluster of a fleet's run.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ClusterStanding {
    /// Its name in the fleet's file.
    pub name: String,
    /// The name of its stage.
    pub stage: String,
    /// Where it stands.
    pub state: State,
    /// What stopped it, what it waits for, or how far it is.
    pub message: Option<String>,
    /// What to do about that.
    pub help: Option<String>,
    /// The nodes that operators have skipped.
    pub skipped: Vec<String>,
    /// The number of its own run, if that is in the fleet's journal.
    pub run: Option<i64>,
    /// Its plan and its warnings, as its check gave them.
    #[serde(skip)]
    pub plan: Vec<String>,
    /// From its first start to its last end, by the clock of the fleet's run.
    #[serde(skip)]
    pub time: Option<Range<Duration>>,
}

/// A fleet's run, cluster by cluster.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Standing {
    /// The pipeline, with its version.
    pub work: String,
    /// In their order.
    pub stages: Vec<Stage>,
    /// In the order of the stages.
    pub clusters: Vec<ClusterStanding>,
    /// What the fleet itself waits for, such as a soak, each with the name of its stage.
    pub waits: Vec<(String, String)>,
}

impl Standing {
    /// `None` unless `run` is a fleet's.
    pub fn of(run: &RunState) -> Option<Self> {
        let order: Vec<String> = read(run.inputs.get("stage_order"))?;
        let mut by_name: BTreeMap<String, Stage> = read(run.inputs.get("stages"))?;
        let stages = Vec::from_iter(order.iter().filter_map(|name| by_name.remove(name)));
        let key = |path: &StepPath| Some(run.item(&path.enclosing_item()?)?.key.as_str());
        let latest = |uses: &str| {
            let attempts = run.attempts().iter().filter(|it| it.uses.as_deref() == Some(uses));
            BTreeMap::from_iter(attempts.filter_map(|it| Some((key(&it.path)?, it))))
        };
        let (checks, runs) = (latest(CheckCluster::NAME), latest(RunCluster::NAME));
        let mut clusters = Vec::new();
        for (stage, name) in
            stages.iter().flat_map(|it| it.clusters.iter().map(move |name| (it, name)))
        {
            let checked = checks.get(name.as_str()).and_then(|it| read::<Checked>(it.outputs()));
            let Checked { blocker, plan } = checked.unwrap_or_default();
            let mut cluster = ClusterStanding {
                name: name.clone(),
                stage: stage.name.clone(),
                state: if blocker.is_some() { State::Blocked } else { State::NotStarted },
                message: blocker,
                help: None,
                skipped: Vec::new(),
                run: run_of(run, name),
                plan,
                time: time_of(run, name),
            };
            if cluster.state != State::Blocked {
                runs.get(name.as_str()).inspect(|step| cluster.follow(step));
            }
            clusters.push(cluster);
        }
        let own = run.running().filter(|it| {
            it.effect.is_some()
                && ![RunCluster::NAME, CheckCluster::NAME]
                    .contains(&it.uses.as_deref().unwrap_or_default())
        });
        let waits = own.filter_map(|it| Some((key(&it.path)?.to_owned(), it.wait.clone()?)));
        Some(Self { work: read(run.inputs.get("work"))?, stages, clusters, waits: waits.collect() })
    }
}

impl ClusterStanding {
    fn follow(&mut self, step: &Attempt) {
        if let Some(run::Outputs { state, message, help, skipped, .. }) = read(step.outputs()) {
            (self.state, self.message, self.help, self.skipped) = (state, message, help, skipped);
            return;
        }
        (self.state, self.message) = match (step.status, step.wait.as_deref()) {
            (StepStatus::Failed, _) => {
                (State::Failed, step.error.as_ref().map(ToString::to_string))
            }
            (_, None | Some(QUEUED)) if self.time.is_none() => (State::NotStarted, None),
            (_, Some(what)) if what == QUEUED || what.starts_with(WINDOW) => {
                (State::Waiting, Some(format!("it waits for {what}")))
            }
            (StepStatus::Running, what) => {
                (State::Running, what.map(|it| format!("waiting for {it}")))
            }
            _ => (State::Stopped, None),
        };
    }
}

fn time_of(run: &RunState, cluster: &str) -> Option<Range<Duration>> {
    let is_its = |it: &&Reading| {
        it.name == AT_WORK && run.item(&it.path).is_some_and(|it| it.key == cluster)
    };
    let mut readings = run.readings.iter().filter(is_its);
    let first = readings.next()?;
    let end = readings.next_back().filter(|it| it.value == Value::Bool(false));
    Some(first.at..end.map_or(run.elapsed, |it| it.at))
}

fn read<T: DeserializeOwned>(value: Option<&Value>) -> Option<T> {
    serde_json::from_value(value?.to_plain_json()).ok()
}

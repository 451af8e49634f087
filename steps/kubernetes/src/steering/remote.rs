//! The operator's side: it reads a run's record, and adds requests.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Check, Status, StepError, suggest};

use super::record::{Question, Request, RunRecord, Skips, Wish};
use crate::Kube;
use crate::lock::lease::{Kind, Reading};
use crate::nodes::state::is_control_plane;

/// Twice the lock's duration, since it compares two machines' clocks.
const SILENT_AFTER: SignedDuration = SignedDuration::from_secs(120);
/// Three renewals of the lock.
const ANSWER_LIMIT: Duration = Duration::from_secs(35);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const RACES: usize = 10;

/// What the cluster shows of its latest run.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sighting {
    /// Who holds the lock, or last did.
    pub holder: String,
    /// Whether it is at work.
    pub liveness: Liveness,
    /// Missing for a run of an earlier release.
    pub record: Option<RunRecord>,
    /// What has been asked of it and has yet to show in its record, in words.
    pub requests: Vec<String>,
}

/// Whether a run is at work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    /// It holds the lock, and renews it.
    Running,
    /// It holds the lock, and has not renewed it since then.
    Silent(Timestamp),
    /// It has let go of the lock.
    Ended,
}

/// What came of asking for a skip.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipAnswer {
    /// The run has said that it skips the node.
    Accepted,
    /// The request is on record, and the run has not answered it.
    Recorded,
}

impl Sighting {
    fn of(reading: &Reading, now: Timestamp) -> Option<Self> {
        let holder = reading.holder.clone().or(reading.last_holder.clone())?;
        let liveness = match reading.renewed {
            _ if reading.holder.is_none() => Liveness::Ended,
            Some(then) if now.duration_since(then) > SILENT_AFTER => Liveness::Silent(then),
            _ => Liveness::Running,
        };
        let mut record = reading.annotations.record().filter(|it| it.name == holder);
        let mut requests = Vec::new();
        if let Some(run) = record.as_mut().filter(|it| it.is_unfinished()) {
            for Request { by, wish } in reading.annotations.requests() {
                requests.extend(match wish {
                    Wish::Pause => (run.paused_by.is_none() && run.can_be_paused())
                        .then(|| format!("{by} has asked it to pause")),
                    Wish::Skip { node } => (run.skipped.iter().all(|it| it.item != node))
                        .then(|| format!("{by} has asked it to skip {node}")),
                    Wish::Approve { question, .. } => {
                        let open = run.questions.iter().position(|it| *it == question);
                        open.map(|at| {
                            format!("{by} has approved {}", run.questions.remove(at).path)
                        })
                    }
                });
            }
        }
        Some(Self { holder, liveness, record, requests })
    }

    /// As `status` says it: `running`, `silent`, or how it ended.
    pub fn status(&self) -> String {
        match (self.liveness, self.ending()) {
            (Liveness::Running, _) => "running".to_owned(),
            (Liveness::Silent(_), _) => "silent".to_owned(),
            (Liveness::Ended, status) => status.map_or("ended".to_owned(), |it| it.to_string()),
        }
    }

    fn ending(&self) -> Option<Status> {
        Some(self.record.as_ref()?.ending.as_ref()?.status)
    }
}

/// `None` if no run has ever locked the cluster.
pub async fn look(kube: &Kube) -> Result<Option<Sighting>, StepError> {
    let reading = Kind::in_use(kube).await?.read(kube).await?;
    Ok(Sighting::of(&reading, kube.context().clock().now()))
}

/// Asks the run to finish the nodes under way, and then to suspend. It begins no node once this has returned.
pub async fn pause(kube: &Kube) -> Result<RunRecord, StepError> {
    let wish = |run: &RunRecord| match &run.ending {
        Some(ending) if !run.can_be_paused() => Err(StepError::refused(format!(
            "no run is at work on this cluster; that of `{}` has ended as {}",
            run.pipeline, ending.status
        ))
        .help("it goes on only when its command is given again")),
        _ => Ok(Wish::Pause),
    };
    ask(kube, wish).await.map(|(run, _)| run)
}

/// Approves the question that `choose` picks among those that are open.
pub async fn approve(
    kube: &Kube,
    choose: impl Fn(&RunRecord) -> Result<Question, StepError>,
) -> Result<(RunRecord, Question), StepError> {
    let wish =
        |run: &RunRecord| Ok(Wish::Approve { run: run.name.clone(), question: choose(run)? });
    let (run, _) = ask(kube, wish).await?;
    choose(&run).map(|question| (run, question))
}

/// Asks the run to leave a node as it was, and waits for its answer if it is at work.
pub async fn skip(kube: &Kube, name: &str) -> Result<(RunRecord, SkipAnswer), StepError> {
    let nodes = kube.list::<Node>(None, &[]).await?;
    let node = nodes.iter().find(|it| it.name_any() == name).ok_or_else(|| {
        StepError::refused(format!("there is no node `{name}`"))
            .help(suggest(name, nodes.iter().map(Node::name_any)))
    })?;
    let wish = Wish::Skip { node: name.to_owned() };
    let (run, liveness) =
        ask(kube, |run| objection_to_skip(run, node).map_or(Ok(wish.clone()), Err)).await?;
    if liveness != Liveness::Running {
        return Ok((run, SkipAnswer::Recorded));
    }
    let (kind, patience) =
        (Kind::in_use(kube).await?, kube.context().clock().deadline(ANSWER_LIMIT));
    let answer = || async {
        let Reading { holder, annotations, .. } = kind.read(kube).await?;
        let now = annotations.record().unwrap_or_else(|| run.clone());
        let is_open = annotations.requests().iter().any(|it| it.wish == wish);
        Ok(match now.declined.get(name) {
            _ if now.skipped.iter().any(|it| it.item == name) => Check::Done(SkipAnswer::Accepted),
            Some(reason) if !is_open => {
                return Err(StepError::refused(format!("it is too late to skip {name}: {reason}"))
                    .help("`replank pause` stops the run once the nodes under way are finished"));
            }
            _ if holder.is_none() && !now.is_unfinished() => {
                return Err(StepError::refused("the run has finished meanwhile")
                    .help("`replank status` shows how it ended"));
            }
            _ if holder.is_none() || patience.has_passed() => Check::Done(SkipAnswer::Recorded),
            _ => Check::Waiting("the run to answer".to_owned()),
        })
    };
    let answer = kube.context().wait_until(ANSWER_LIMIT * 2, LOOK_EVERY, answer).await?;
    Ok((run, answer))
}

fn objection_to_skip(
    RunRecord { pipeline, skips, .. }: &RunRecord,
    node: &Node,
) -> Option<StepError> {
    match skips {
        Skips::None => {
            Some(StepError::refused(format!("`{pipeline}` cannot skip a node as it goes")).help(
                "`replank pause` stops it; if it has the input `except`, resume it with that",
            ))
        }
        Skips::Workers if is_control_plane(node) => Some(
            StepError::refused(format!(
                "{} is part of the control plane, which `{pipeline}` takes whole",
                node.name_any()
            ))
            .help("`replank pause` stops the run once the nodes under way are finished"),
        ),
        _ => None,
    }
}

/// Adds a request for the cluster's unfinished run, over the very reading that `wish` has judged.
async fn ask(
    kube: &Kube,
    wish: impl Fn(&RunRecord) -> Result<Wish, StepError>,
) -> Result<(RunRecord, Liveness), StepError> {
    let (kind, context) = (Kind::in_use(kube).await?, kube.context());
    for _ in 0..RACES {
        let reading = kind.read(kube).await?;
        let (run, liveness) = unfinished(Sighting::of(&reading, context.clock().now()))?;
        let (wish, mut requests) = (wish(&run)?, reading.annotations.requests());
        if requests.iter().all(|it| it.wish != wish) {
            requests.push(Request { by: context.host().operator.clone(), wish });
        }
        let annotations = reading.annotations.clone().with_requests(&requests);
        if kind.annotate(kube, &reading, &annotations).await? {
            return Ok((run, liveness));
        }
    }
    Err(StepError::transient("the cluster's lock keeps changing").help("try again"))
}

fn unfinished(sighting: Option<Sighting>) -> Result<(RunRecord, Liveness), StepError> {
    match sighting {
        Some(Sighting { record: Some(run), liveness, .. }) if run.is_unfinished() => {
            Ok((run, liveness))
        }
        Some(Sighting { record: None, holder, liveness: Liveness::Running, .. }) => {
            Err(StepError::refused(format!("the run of {holder} takes no requests"))
                .help("it is of an earlier release of replank; stop it on its own machine"))
        }
        _ => Err(StepError::refused("this cluster has no unfinished run")
            .help("check which cluster is named; only a pipeline with `kube/lock` shows there")),
    }
}

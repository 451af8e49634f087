//! Which events are worth a line. It goes by what steps declare and report, and knows no workflow.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use replank_engine::{
    Attempt, CleanupKind, Effect, Event, EventKind, Level, Outline, RunState, StepPath, StepStatus,
};

use super::wording::{describe, label, node_of};
use super::{printable, rounded};

/// What takes less than this is over before anyone wonders.
const A_MOMENT: SignedDuration = SignedDuration::from_secs(10);
/// Most steps of a loop's item wait for some seconds, and the item has its own lines.
const LONG_WAIT_IN_AN_ITEM: SignedDuration = SignedDuration::from_mins(1);
/// The least time between two lines about one step's waits: if it waits for something else, and if not.
const NEXT_WAIT: SignedDuration = SignedDuration::from_mins(5);
const SAME_WAIT: SignedDuration = SignedDuration::from_mins(30);
/// Each look goes through all running steps, and a large cluster has hundreds of events a second.
const LOOK_EVERY: SignedDuration = SignedDuration::from_secs(1);
/// The end of any step that takes this long is news.
const SLOW_STEP: Duration = Duration::from_secs(600);

/// Who reads the lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// What is under way is on display, so the lines tell only what is over.
    Terminal,
    Pipe,
    /// `--verbose`.
    EveryStep,
}

pub(super) struct Line {
    pub time: Timestamp,
    pub kind: LineKind,
    /// Empty for the run itself.
    pub subject: String,
    pub text: String,
}

impl Line {
    /// As a log without a terminal has it.
    pub fn plain(&self) -> String {
        let colon = if self.subject.is_empty() { "" } else { ": " };
        let text = printable(&format!("{}{colon}{}", self.subject, self.text)).replace('\n', " | ");
        format!("{} {text}", self.time.strftime("%Y-%m-%dT%H:%M:%SZ"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineKind {
    UnderWay,
    Note,
    Done,
    Warning,
    Suspended,
    Failed,
}

pub(super) struct Log {
    detail: Detail,
    /// The first sentence of the description of each of the pipeline's own steps.
    descriptions: BTreeMap<StepPath, String>,
    /// The last line about each attempt, by its index.
    mentions: BTreeMap<usize, Mention>,
    /// Whether a step has failed or been stopped. From then on every cleanup is news.
    is_stopping: bool,
    /// When it last looked for long waits.
    last_look: Timestamp,
}

struct Mention {
    time: Timestamp,
    wait: Option<String>,
}

impl Log {
    pub fn new(detail: Detail, steps: &[Outline]) -> Self {
        let descriptions = steps.iter().filter_map(|step| {
            let sentence = step.description.split(". ").next()?.lines().next()?;
            Some((StepPath::default().child(&step.id), sentence.trim_end_matches('.').to_owned()))
        });
        let descriptions = descriptions.collect();
        let (mentions, last_look) = (BTreeMap::new(), Timestamp::MIN);
        Self { detail, descriptions, mentions, is_stopping: false, last_look }
    }

    /// The lines about `event`, which `run` has just taken in.
    pub fn lines(&mut self, run: &RunState, event: &Event) -> Vec<Line> {
        let step = run.latest(&event.path);
        let kind = match (&event.kind, step.map(|step| step.status)) {
            (EventKind::StepStarted { .. } | EventKind::Waiting { .. }, _) => LineKind::UnderWay,
            (EventKind::StepSucceeded { .. }, _) => LineKind::Done,
            (EventKind::StepFailed { .. }, Some(StepStatus::Suspended)) => LineKind::Suspended,
            (EventKind::StepFailed { .. }, _) => LineKind::Failed,
            (EventKind::Log { level: Level::Warning, .. }, _) => LineKind::Warning,
            _ => LineKind::Note,
        };
        let text = match (&event.kind, step) {
            (EventKind::RunStarted { .. }, _) => {
                (self.mentions, self.is_stopping) = (BTreeMap::new(), false);
                describe(event)
            }
            (EventKind::RunFinished(_), _) => (run.id > 0 && self.detail != Detail::Terminal)
                .then(|| format!("run {} ended", run.id)),
            (EventKind::StepSucceeded { .. }, Some(step)) => self.success(run, step),
            _ if self.detail == Detail::EveryStep => describe(event),
            (EventKind::StepStarted { .. }, Some(step)) => return self.starts(run, step),
            (EventKind::StepFailed { .. } | EventKind::StepStopped, Some(step)) => {
                self.is_stopping |= !step.is_retried && !step.is_called;
                let has_its_own_words = step.acts() || kind != LineKind::Note;
                let of_a_node = || format!("{} after {}", step.status, rounded(step.length()));
                (describe(event).filter(|_| has_its_own_words))
                    .or_else(|| is_node(run, step).then(of_a_node))
            }
            (EventKind::StepSkipped, Some(step)) if is_node(run, step) => describe(event),
            (EventKind::StepSkipped | EventKind::Waiting { .. }, _) => None,
            _ => describe(event),
        };
        let Some(text) = text else { return Vec::new() };
        self.mentions.extend(step.map(|it| (it.index, Mention { time: event.time, wait: None })));
        // `status` and the ending of the run name a failure by its path.
        let is_failure = kind == LineKind::Failed && step.is_some_and(|step| step.is_origin);
        let subject = match self.detail == Detail::EveryStep || is_failure {
            true => event.path.to_string(),
            false => label(run, &event.path),
        };
        // A program's lines begin with its machine's name, which the subject has already.
        let node = subject.split_once(' ').map(|(node, _)| format!("{node}: "));
        let text = node.and_then(|it| text.strip_prefix(&it).map(str::to_owned)).unwrap_or(text);
        vec![Line { time: event.time, kind, subject, text }]
    }

    /// Lines for `step`, and for what it lies in. A block is not announced until something in it
    /// runs, since all of its steps may be skipped.
    fn starts(&mut self, run: &RunState, step: &Attempt) -> Vec<Line> {
        let matters = step.effect == Some(Effect::Changes) || is_node(run, step);
        let runs = matters || step.effect.is_some();
        let nested = std::iter::successors(Some(step), |it| run.parent(it).filter(|_| runs));
        let mut lines = Vec::new();
        for it in Vec::from_iter(nested).into_iter().rev() {
            if !self.mentions.contains_key(&it.index)
                && let Some(text) = (self.descriptions.get(&it.path).filter(|_| runs).cloned())
                    .or_else(|| announcement(run, it, matters))
            {
                let (time, subject) = (step.started, label(run, &it.path));
                self.mentions.insert(it.index, Mention { time, wait: None });
                lines.push(Line { time, kind: LineKind::UnderWay, subject, text });
            }
        }
        lines.retain(|_| self.detail != Detail::Terminal);
        lines
    }

    fn success(&self, run: &RunState, step: &Attempt) -> Option<String> {
        let took = rounded(step.length());
        if step.path.cleanup_kind().is_some() && self.is_notable_cleanup(run, step) {
            return Some(format!("the cleanup {} ran in {took}", step.uses.as_deref()?));
        }
        let is_noticed = step.length() >= A_MOMENT.unsigned_abs()
            || match run.item(&step.path) {
                Some(_) => self.mentions.contains_key(&step.index),
                None => self.detail == Detail::Terminal,
            };
        let is_news = self.detail == Detail::EveryStep
            || step.acts() && step.length() >= SLOW_STEP
            || is_noticed && is_headline(run, step);
        is_news.then(|| format!("done in {took}"))
    }

    /// A defer after a success is routine, unless the log has told of the step that it takes back.
    fn is_notable_cleanup(&self, run: &RunState, cleanup: &Attempt) -> bool {
        let step = cleanup.path.ancestors().nth(1).and_then(|step| run.latest(&step));
        // Without an attempt, the step ran in an earlier process.
        let is_told = step.is_none_or(|step| {
            self.mentions.contains_key(&step.index) && step.path.enclosing_item().is_none()
        });
        let is_undo = cleanup.path.cleanup_kind() == Some(CleanupKind::Undo);
        may_change(cleanup) && (is_told || is_undo || self.is_stopping)
    }

    /// The lines about the steps that have been silent for too long by `now`, each at the time when it fell due.
    pub fn long_waits(&mut self, run: &RunState, now: Timestamp) -> Vec<Line> {
        let mut lines = Vec::new();
        if self.detail != Detail::Pipe || now.duration_since(self.last_look).abs() < LOOK_EVERY {
            return lines;
        }
        self.last_look = now;
        for step in run.running().filter(|it| it.effect.is_some()) {
            let is_its_call =
                |it: &Attempt| it.index > step.index && it.status == StepStatus::Running;
            let doing = match &step.wait {
                Some(what) => format!("waiting for {what}"),
                // The step that a script has called speaks for it.
                None if run.latest_within(&step.path).any(is_its_call) => continue,
                None => format!("still running {}", step.uses.as_deref().unwrap_or_default()),
            };
            while let Some(time) = self.next_due(run, step, &doing).filter(|due| *due < now) {
                let so_far = rounded(step.started.duration_until(time).unsigned_abs());
                let (subject, text) =
                    (label(run, &step.path), format!("{doing} ({so_far} so far)"));
                lines.push(Line { time, kind: LineKind::UnderWay, subject, text });
                self.mentions.insert(step.index, Mention { time, wait: Some(doing.clone()) });
            }
        }
        lines.sort_by_key(|line| line.time);
        lines
    }

    fn next_due(&self, run: &RunState, step: &Attempt, doing: &str) -> Option<Timestamp> {
        let mention = self.mentions.get(&step.index);
        let silence = match mention.and_then(|it| it.wait.as_deref()) {
            // Doubling, so that a night at a closed gate takes a few lines.
            Some(told) if told == doing => {
                SAME_WAIT.max(step.started.duration_until(mention?.time))
            }
            Some(_) => NEXT_WAIT,
            None if step.path.enclosing_item().is_some() => LONG_WAIT_IN_AN_ITEM,
            None => A_MOMENT,
        };
        let due = mention.map_or(step.started, |it| it.time).checked_add(silence).ok();
        due.map(|due| due.max(run.last_event.unwrap_or(due)))
    }
}

/// `matters` says that a change or a node's turn has begun in it.
fn announcement(run: &RunState, step: &Attempt, matters: bool) -> Option<String> {
    let (uses, looping) = (step.uses.as_deref(), step.path.enclosing_loop());
    if is_node(run, step) {
        let (number, all) = run.item_number(&step.path)?;
        return Some(format!("started, {number} of {all} in {}", looping?));
    }
    if step.path.cleanup_kind() == Some(CleanupKind::Undo) && may_change(step) {
        return Some(format!("undoing with {}", uses?));
    }
    match step.effect {
        _ if !matters || !is_headline(run, step) => None,
        None => Some("started".to_owned()),
        // One step that is repeated within an item, as for each file of a host, is a detail of that item.
        Some(_) if looping.is_some_and(|it| it.enclosing_item().is_some()) => None,
        Some(_) => Some(format!("started {}", uses?)),
    }
}

fn is_node(run: &RunState, step: &Attempt) -> bool {
    node_of(run, &step.path).is_some_and(|(item, _)| item == step.path)
}

/// One of the pipeline's own steps, or an item that is not a mere part of a node's turn.
fn is_headline(run: &RunState, step: &Attempt) -> bool {
    match run.item(&step.path) {
        Some(_) => node_of(run, &step.path).is_none_or(|(item, _)| item == step.path),
        None => step.path.ancestors().nth(1).is_some_and(|block| block.is_root()),
    }
}

/// A sub-workflow declares no effect of its own.
fn may_change(step: &Attempt) -> bool {
    step.effect.is_none_or(|effect| effect == Effect::Changes)
}

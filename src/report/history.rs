//! What ran when, and what it had waited for.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use replank_engine::{
    ErrorKind, Event, EventKind, LoopItem, Outcome, Outline, StepError, StepPath, TimeSpan, Value,
};

use crate::progress::describe;
use crate::report::Availability;
use crate::run_clock::timed;

const LOG_LINES: usize = 40;

/// A run over all its resumes. Its clock starts at zero, and stands still while no process runs it.
#[derive(Default)]
pub(super) struct History<'a> {
    events: &'a [Event],
    pub run: i64,
    pub pipeline: &'a str,
    pub cluster: &'a str,
    pub operator: &'a str,
    pub command: &'a str,
    pub began: Timestamp,
    pub length: Duration,
    pub resumes: Vec<Duration>,
    /// How its last process ended, unless that crashed or still runs.
    pub outcome: Option<&'a Outcome>,
    pub is_abandoned: bool,
    /// In the order in which they started.
    pub spans: Vec<Span<'a>>,
    /// The last span of each path.
    pub latest: BTreeMap<&'a StepPath, usize>,
    pub items: BTreeMap<StepPath, &'a LoopItem>,
    /// By name. `None` is a time without an answer.
    pub readings: BTreeMap<&'a str, Vec<(Duration, Option<i64>)>>,
    pub availability: Availability,
    /// The last of each `core/verdict`.
    pub findings: BTreeMap<&'a StepPath, &'a Value>,
}

/// One attempt at a step, a block, a loop or an item.
pub(super) struct Span<'a> {
    pub path: &'a StepPath,
    pub uses: Option<&'a str>,
    /// Whether it does work of its own, and is not inside a step that does.
    pub acts: bool,
    pub start: Duration,
    pub end: Duration,
    pub state: State,
    pub error: Option<&'a StepError>,
    /// Whether the error is its own, and not that of a step inside it.
    pub is_origin: bool,
    /// Whether the run would have ended sooner if this had.
    pub is_critical: bool,
    /// The span whose end let it start.
    follows: Option<usize>,
    /// The positions of its first and its last event.
    events: (usize, usize),
}

/// From the least worth showing to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Skipped,
    Done,
    Stopped,
    Running,
    Suspended,
    Failed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Done => "done",
            Self::Stopped => "stopped",
            Self::Running => "running",
            Self::Suspended => "suspended",
            Self::Failed => "failed",
        }
    }
}

impl Span<'_> {
    pub fn length(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}

/// What is needed only while the events are read.
#[derive(Default)]
struct Reader<'a> {
    open: BTreeMap<&'a StepPath, usize>,
    /// For each open block, loop and item, the acting span inside it that ended last.
    last_ended: BTreeMap<StepPath, usize>,
    /// For each step that this process has ended, the acting span that its end came with.
    ended_with: BTreeMap<&'a StepPath, Option<usize>>,
    /// By place in the workflow.
    needs: BTreeMap<String, &'a [String]>,
}

impl<'a> Reader<'a> {
    fn learn(&mut self, block: &str, steps: &'a [Outline]) {
        for step in steps {
            self.needs.insert(format!("{block}{}", step.id), &step.needs);
            self.learn(&format!("{block}{}/", step.id), &step.steps);
        }
    }

    /// A step starts when the last of those that it needs ends, or its own last attempt. Anything else
    /// starts when something in its block ends, or with that block.
    fn cause(&self, path: &StepPath, spans: &[Span<'_>]) -> Option<usize> {
        let by_needs = || {
            let needs =
                self.needs.get(&path.without_keys()).filter(|_| path.enclosing_loop().is_none())?;
            let block = path.ancestors().nth(1)?;
            let ends = needs.iter().map(|id| self.ended_with.get(&block.child(id)));
            let ends =
                ends.collect::<Option<Vec<_>>>()?.into_iter().chain(self.ended_with.get(path));
            ends.flatten().copied().max_by_key(|at| spans[*at].events.1)
        };
        by_needs()
            .or_else(|| path.ancestors().skip(1).find_map(|it| self.last_ended.get(&it).copied()))
    }
}

impl<'a> History<'a> {
    pub fn of(events: &'a [Event], outline: &'a [Outline], is_running: bool) -> Self {
        let began = events.first().map(|event| event.time).unwrap_or_default();
        let (mut history, mut reader) = (
            Self { events, began, availability: Availability::of(events), ..Self::default() },
            Reader::default(),
        );
        reader.learn("", outline);
        for (position, (time, _)) in timed(events).enumerate() {
            history.length = time;
            history.read(position, &mut reader);
        }
        let state = if is_running { State::Running } else { State::Stopped };
        history.cut_short(events.len().saturating_sub(1), state, &mut reader);
        let mut next = reader.last_ended.get(&StepPath::default()).copied();
        while let Some(span) = next.map(|at| &mut history.spans[at]) {
            (span.is_critical, next) = (true, span.follows);
        }
        history
    }

    fn read(&mut self, position: usize, reader: &mut Reader<'a>) {
        let Event { kind, path, .. } = &self.events[position];
        match kind {
            EventKind::RunStarted { run, pipeline, cluster, operator, command, .. } => {
                (self.run, self.pipeline, self.cluster) = (*run, pipeline, cluster);
                (self.operator, self.command) = (operator, command);
                (self.outcome, self.is_abandoned) = (None, false);
                self.resumes.extend((position > 0).then_some(self.length));
                self.readings.values_mut().for_each(|series| series.push((self.length, None)));
                self.cut_short(position, State::Stopped, reader);
                reader.last_ended.retain(|scope, _| scope.is_root());
                reader.ended_with.clear();
            }
            EventKind::RunFinished(outcome) => self.outcome = Some(outcome),
            EventKind::RunAbandoned { .. } => self.is_abandoned = true,
            EventKind::StepStarted { uses, effect } => {
                self.begin(position, uses.as_deref(), effect.is_some(), reader);
            }
            EventKind::StepSucceeded { .. } => _ = self.end(position, State::Done, reader),
            EventKind::StepSkipped => _ = self.end(position, State::Skipped, reader),
            EventKind::StepStopped => _ = self.end(position, State::Stopped, reader),
            EventKind::StepFailed { error, origin, .. } => {
                let is_suspended = error.kind == ErrorKind::Suspended;
                let state = if is_suspended { State::Suspended } else { State::Failed };
                let at = self.end(position, state, reader);
                (self.spans[at].error, self.spans[at].is_origin) = (Some(error), origin == path);
            }
            EventKind::LoopPlanned { items } => {
                self.items.extend(items.iter().map(|item| (path.item(&item.key), item)));
            }
            EventKind::Observed { name, value } => match value {
                Value::List(_) if name == "findings" => _ = self.findings.insert(path, value),
                Value::Int(number) => self.note(name, Some(*number)),
                Value::Null => self.note(name, None),
                _ => {}
            },
            _ => {}
        }
    }

    fn note(&mut self, name: &'a str, reading: Option<i64>) {
        self.readings.entry(name).or_default().push((self.length, reading));
    }

    fn begin(
        &mut self,
        position: usize,
        uses: Option<&'a str>,
        has_effect: bool,
        reader: &mut Reader<'a>,
    ) -> usize {
        let (path, at) = (&self.events[position].path, self.spans.len());
        let is_acting =
            |outer: StepPath| reader.open.get(&outer).is_some_and(|at| self.spans[*at].acts);
        let acts = has_effect && !path.ancestors().skip(1).any(is_acting);
        let follows = reader.cause(path, &self.spans);
        self.spans.push(Span {
            path,
            uses,
            acts,
            start: self.length,
            end: self.length,
            state: State::Running,
            error: None,
            is_origin: false,
            is_critical: false,
            follows,
            events: (position, position),
        });
        reader.open.insert(path, at);
        self.latest.insert(path, at);
        at
    }

    /// A skipped step, and a held one that fails later, end without a start.
    fn end(&mut self, position: usize, state: State, reader: &mut Reader<'a>) -> usize {
        let open = reader.open.get(&self.events[position].path).copied();
        let at = open.unwrap_or_else(|| self.begin(position, None, false, reader));
        self.close(at, position, state, reader);
        at
    }

    fn close(&mut self, at: usize, position: usize, state: State, reader: &mut Reader<'a>) {
        let span = &mut self.spans[at];
        (span.end, span.state, span.events.1) = (self.length, state, position);
        reader.open.remove(span.path);
        let inner = reader.last_ended.remove(span.path);
        reader
            .ended_with
            .insert(span.path, if span.acts { Some(at) } else { inner.or(span.follows) });
        if span.acts {
            for scope in span.path.ancestors().skip(1) {
                // A step that a failure stops is not what the rest then waited for.
                let last = reader.last_ended.entry(scope).or_insert(at);
                if state != State::Stopped || self.spans[*last].state != State::Failed {
                    *last = at;
                }
            }
        }
    }

    fn cut_short(&mut self, position: usize, state: State, reader: &mut Reader<'a>) {
        for at in std::mem::take(&mut reader.open).into_values() {
            self.close(at, position, state, reader);
        }
    }

    /// Whether no later attempt has taken its place.
    pub fn stands(&self, span: &Span<'_>) -> bool {
        self.latest.get(span.path).is_some_and(|at| self.spans[*at].events == span.events)
    }

    /// The last things that were said up to its end, by it or by the other steps of its item.
    pub fn log(&self, span: &Span<'_>) -> Vec<String> {
        let item = span.path.enclosing_item();
        let first = if item.is_some() { 0 } else { span.events.0 };
        let scope = item.as_ref().unwrap_or(span.path);
        let events = self.events[first..=span.events.1].iter().rev();
        let said = events.filter(|event| {
            scope.contains(&event.path)
                && !matches!(event.kind, EventKind::StepSucceeded { .. } | EventKind::StepSkipped)
        });
        let line = |event: &Event| {
            let place = event.path.as_str()[scope.as_str().len()..].trim_start_matches('/');
            let (time, colon) =
                (event.time.strftime("%H:%M:%S"), if place.is_empty() { "" } else { ": " });
            Some(format!("{time} {place}{colon}{}", describe(event, TimeSpan::default())?))
        };
        let mut lines = Vec::from_iter(said.filter_map(line).take(LOG_LINES));
        lines.reverse();
        lines
    }
}

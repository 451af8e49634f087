//! Keeps a run to its maintenance window.

use std::convert::Infallible;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::session::Session;
use super::turns::Suspension;
use crate::event::EventKind;
use crate::value::{TimeSpan, Value};
use crate::{StepError, StepPath, Window};

/// How many of the latest turns tell how long the next will take. One that was held up is forgotten in time.
const REMEMBERED: usize = 5;
const MARGIN: f64 = 1.25;
/// A command that is given this soon after the window has opened has all of it.
const ON_TIME: SignedDuration = SignedDuration::from_mins(5);
/// A timer stands still while the machine sleeps, and the date does not.
const LOOK_EVERY: Duration = Duration::from_secs(60);
/// The run's note of the end of a whole opening in which no turn could begin.
const UNUSED: &str = "window/unused";

/// A window, with what the operator knows of the turns in it.
#[derive(Debug, Clone)]
pub struct Schedule {
    /// When changes may be made.
    pub window: Window,
    /// How long to allow for each turn, in place of the workflow's `turn` and of what earlier turns have taken.
    pub node_time: Option<Duration>,
}

pub(super) enum Objection {
    NotNow(Suspension),
    Never(StepError),
}

impl Session {
    /// Why the window does not let a change begin now. `turn` is the turn that it would begin, and what that takes.
    pub(super) fn objection(&self, turn: Option<(&StepPath, Duration)>) -> Option<Objection> {
        let (Schedule { window, node_time }, now) =
            (self.schedule.as_ref()?, self.host.clock.now());
        let opening = window.opening(now);
        let left = opening.left(now);
        if left.is_zero() {
            return Some(Objection::NotNow(closed(window, now)));
        }
        let (path, takes) = turn?;
        let longest = self.lengths(path).into_iter().max().unwrap_or_default();
        let needed = node_time.unwrap_or(takes.max(longest.mul_f64(MARGIN)));
        let unused = self.note(UNUSED);
        if needed <= left {
            return None;
        }
        let [needed_text, left_text] = [needed, left].map(|it| TimeSpan(it).rounded());
        let this = Value::from(opening.closes.to_string().as_str());
        let had_all_of_it = self.started.duration_since(opening.opens) <= ON_TIME
            && self.seen().last_turn_ended.is_none();
        if needed > opening.left(opening.opens)
            || had_all_of_it && unused.is_some_and(|earlier| earlier != this)
        {
            let message = format!(
                "the window \"{window}\" is too short: the next node is given {needed_text}, and {left_text} was left for it"
            );
            let help = "give a longer --window, or say how long a node takes with --node-time";
            return Some(Objection::Never(StepError::refused(message).help(help)));
        }
        if had_all_of_it {
            self.set_note(UNUSED, this);
        }
        let next = window.next_opens(now);
        let message = format!(
            "the window closes in {left_text}, and the next node is given {needed_text}; it opens again on {}",
            window.show(next)
        );
        Some(Objection::NotNow(Suspension::new(message, Some(next))))
    }

    /// Ends the waits of a run that has something switched off as its window closes.
    pub(super) async fn keep_to_window(&self) -> Infallible {
        let clock = self.host.clock;
        while let Some(Schedule { window, .. }) = &self.schedule {
            let now = clock.now();
            let left = window.opening(now).left(now);
            if left.is_zero() && !self.seen().changed.is_empty() {
                self.wind_down(closed(window, now), true);
            }
            clock.sleep(if left.is_zero() { LOOK_EVERY } else { left.min(LOOK_EVERY) }).await;
        }
        std::future::pending().await
    }

    pub(super) fn note_length(&self, turn: &StepPath, length: Duration) {
        self.seen().last_turn_ended = Some(self.host.clock.now());
        if self.schedule.is_some() {
            self.note(UNUSED).inspect(|_| self.set_note(UNUSED, Value::Null));
            let latest = [length].into_iter().chain(self.lengths(turn)).take(REMEMBERED);
            let latest = latest.map(|it| Value::Duration(TimeSpan::seconds(it.as_secs())));
            self.set_note(&lengths_note(turn), Value::List(latest.collect()));
        }
    }

    fn lengths(&self, turn: &StepPath) -> Vec<Duration> {
        let Some(Value::List(lengths)) = self.note(&lengths_note(turn)) else { return Vec::new() };
        let length = |it: &Value| if let Value::Duration(span) = it { Some(span.0) } else { None };
        lengths.iter().filter_map(length).collect()
    }

    fn note(&self, key: &str) -> Option<Value> {
        self.recorder
            .read(|state| state.note(&StepPath::default(), key).cloned())
            .filter(|it| *it != Value::Null)
    }

    fn set_note(&self, key: &str, value: Value) {
        let event = EventKind::Remembered { key: key.to_owned(), value };
        self.recorder.record(&StepPath::default(), event);
    }
}

fn lengths_note(turn: &StepPath) -> String {
    format!("window/turns of {}", turn.without_keys())
}

fn closed(window: &Window, now: Timestamp) -> Suspension {
    let next = window.next_opens(now);
    Suspension::new(format!("the window is closed until {}", window.show(next)), Some(next))
}

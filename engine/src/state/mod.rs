//! What follows from a run's events. The runner, `status`, progress and reports all read this one fold.

mod attempts;
mod cleanups;
mod clock;
mod notifications;
mod results;

use std::collections::BTreeMap;
use std::time::Duration;

use attempts::Attempts;
pub use attempts::{Attempt, StepStatus};
use cleanups::PendingCleanups;
use clock::RunClock;
pub use clock::timed;
use jiff::Timestamp;
use notifications::Notifications;
use results::Results;
pub(crate) use results::{PAST_RETURN, Progress};

use crate::event::{Event, EventKind, Outcome, Skipped, Status};
use crate::value::Value;
use crate::{Effect, StepPath};

/// A run, over all its resumes. Replaying the journal gives the same state as the run had.
#[derive(Debug, Default)]
pub struct RunState {
    /// Its number in the journal.
    pub id: i64,
    /// The workflow's name.
    pub pipeline: String,
    /// The cluster's name, which is empty for a run without one.
    pub cluster: String,
    /// Who last started it, and from where.
    pub operator: String,
    /// The command that last started it, without its secrets.
    pub command: String,
    /// Its inputs.
    pub inputs: Value,
    /// When it first started.
    pub began: Timestamp,
    /// When it was last heard of.
    pub last_event: Option<Timestamp>,
    /// How long processes have run it. The times of attempts and readings are by this clock.
    pub elapsed: Duration,
    /// When it was resumed.
    pub resumes: Vec<Duration>,
    /// How its last process ended, unless that crashed or still runs.
    pub outcome: Option<Outcome>,
    /// Whether it was given up for a later run.
    pub is_abandoned: bool,
    /// What its steps have measured, oldest first.
    pub readings: Vec<Reading>,
    /// What operators have skipped.
    pub skipped: Vec<Skipped>,
    /// Who has asked its last process to pause.
    pub paused_by: Option<String>,
    /// From its first start, so that it stays the same on every resume.
    pub(crate) name: Option<String>,
    pub(crate) hooks: Option<String>,
    /// Whether a step that may change something has ever started.
    pub has_changed_something: bool,
    /// The approvals that the last process asked for in vain, with their messages.
    pub unapproved: BTreeMap<StepPath, String>,
    /// With who gave each. An approval stands through every reset.
    approved: BTreeMap<StepPath, String>,
    clock: RunClock,
    events: usize,
    attempts: Attempts,
    results: Results,
    cleanups: PendingCleanups,
    notifications: Notifications,
}

/// Something that a step measured.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reading {
    /// The step.
    pub path: StepPath,
    /// What was measured.
    pub name: String,
    /// The result.
    pub value: Value,
    /// How far into the run.
    pub at: Duration,
}

impl RunState {
    /// The state after all of `events`.
    pub fn of(events: &[Event]) -> Self {
        let mut state = Self::default();
        events.iter().for_each(|event| state.apply(event));
        state
    }

    /// Takes in the run's next event.
    pub fn apply(&mut self, event: &Event) {
        let Event { kind, path, time, .. } = event;
        let elapsed = self.clock.advance(event);
        if elapsed > self.elapsed {
            self.attempts.advance(elapsed);
        }
        (self.elapsed, self.last_event) = (elapsed, Some(*time));
        match kind {
            EventKind::RunStarted {
                run,
                pipeline,
                cluster,
                operator,
                command,
                inputs,
                hooks,
                ..
            } => {
                self.cut_short();
                match self.name {
                    Some(_) => self.resumes.push(self.elapsed),
                    None => {
                        let name = format!("{operator}, run {run} of {pipeline}, started {time}");
                        (self.name, self.began) = (Some(name), *time);
                    }
                }
                (self.id, self.pipeline, self.cluster) = (*run, pipeline.clone(), cluster.clone());
                (self.operator, self.command) = (operator.clone(), command.clone());
                (self.inputs, self.hooks, self.outcome) = (inputs.clone(), hooks.clone(), None);
                self.unapproved.clear();
                self.paused_by = None;
                self.results.begin_process();
            }
            EventKind::RunFinished(outcome) => self.outcome = Some(outcome.clone()),
            EventKind::RunAbandoned { .. } => {
                (self.is_abandoned, self.cleanups) = (true, PendingCleanups::default());
            }
            EventKind::StepStarted { uses, effect } => {
                let changes = *effect == Some(Effect::Changes);
                self.has_changed_something |= changes;
                self.results.start(path, changes, *time);
                self.begin_attempt(event, uses.clone(), *effect);
            }
            EventKind::StepSucceeded { outputs } => {
                let result = self.results.finish(path, Some(outputs));
                self.end_attempt(event, StepStatus::Done).result = Some(result);
            }
            EventKind::StepSkipped => {
                self.results.finish(path, None);
                self.end_attempt(event, StepStatus::Skipped);
            }
            EventKind::StepFailed { error, origin, retry_in } => {
                let attempt = self.end_attempt(event, StepStatus::after(error));
                (attempt.error, attempt.is_origin) = (Some(error.clone()), origin == path);
                attempt.is_retried = retry_in.is_some();
            }
            EventKind::StepStopped => _ = self.end_attempt(event, StepStatus::Stopped),
            EventKind::LoopPlanned { items } => {
                let items = self.results.plan_loop(path, items);
                self.attempts.plan_loop(path, items);
            }
            EventKind::CleanupOwed(cleanup) => self.add_cleanup(cleanup),
            EventKind::CleanupStarted { id } => self.start_cleanup(*id),
            EventKind::CleanupPaid { id } => self.finish_cleanup(*id),
            EventKind::CleanupDismissed { id } => _ = self.cleanups.remove(*id),
            EventKind::UndosDropped => self.cleanups.drop_undos(path),
            EventKind::BlockReset => self.results.forget(path),
            EventKind::Remembered { key, value } => self.results.remember(path, key, value),
            EventKind::ApprovalRequested { message } => {
                self.unapproved.insert(path.clone(), message.clone());
            }
            EventKind::Approved { by } => {
                self.unapproved.remove(path);
                self.approved.insert(path.clone(), by.clone());
            }
            EventKind::PauseRequested { by } => self.paused_by = Some(by.clone()),
            EventKind::SkipRequested(skipped) => self.skipped.push(skipped.clone()),
            EventKind::Notified(notification) => self.notifications.queue(notification, *time),
            EventKind::NotificationSent { id } => self.notifications.set_sent(id, true),
            EventKind::NotificationReturned { id } => self.notifications.set_sent(id, false),
            EventKind::Waiting { what } => self.attempts.wait(path, what),
            EventKind::Observed { name, value } => {
                let (path, name, value) = (path.clone(), name.clone(), value.clone());
                self.readings.push(Reading { path, name, value, at: self.elapsed });
            }
            EventKind::Log { .. } => {}
        }
        self.events += 1;
    }

    /// The status of its [`RunState::outcome`].
    pub fn status(&self) -> Option<Status> {
        self.outcome.as_ref().map(|outcome| outcome.status)
    }

    /// Whether its last process is known to have ended. If not, that still runs or has crashed.
    pub fn has_ended(&self) -> bool {
        self.outcome.is_some() || self.is_abandoned
    }

    /// Whether it has ended for good, so that no command resumes it.
    pub fn is_closed(&self) -> bool {
        self.status() == Some(Status::Succeeded) || self.is_abandoned
    }

    /// Who approved the step, if anyone has.
    pub fn approver(&self, path: &StepPath) -> Option<&str> {
        self.approved.get(path).map(String::as_str)
    }
}

/// The entries at or inside `path`.
fn within<'a, T>(
    map: &'a BTreeMap<StepPath, T>,
    path: &'a StepPath,
) -> impl Iterator<Item = (&'a StepPath, &'a T)> {
    let same_start =
        map.range(path..).take_while(|(other, _)| other.as_str().starts_with(path.as_str()));
    same_start.filter(|(other, _)| path.contains(other))
}

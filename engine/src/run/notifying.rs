//! Queues messages in the journal, and posts them beside the run.
//!
//! A message counts as sent before it is, so that no crash sends it twice. It is queued again only if the receiver is known not to have it.

use std::collections::BTreeSet;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::session::Session;
use crate::event::{About, EventKind, Level, Notification, Outcome, Status};
use crate::host::{Delivery, Webhook};
use crate::{Context, Effect, StepPath, StepStatus};

const ANSWER_LIMIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// All that a receiver can add to a run.
const LIMIT_AT_THE_END: Duration = Duration::from_secs(3);
/// Chats cut or refuse what is much longer.
const LONGEST_MESSAGE: usize = 3500;

impl Context {
    /// Queues a message for the webhook, unless this step has already queued one with this `key`.
    pub fn notify(&self, message: &str, key: &str) {
        self.session.notify(self.path(), About::Message, message, key);
    }

    /// Takes the messages with these ids to have been sent, by an earlier run whose journal is elsewhere.
    pub fn note_sent(&self, ids: impl IntoIterator<Item = String>) {
        self.session.seen().sent_elsewhere.extend(ids);
    }
}

impl Session {
    fn notify(&self, path: &StepPath, about: About, message: &str, key: &str) {
        let id = format!("{:.16x}", Sha256::digest(format!("{path}\n{about:?}\n{key}")));
        let is_known = self.recorder.read(|state| state.has_notification(&id))
            || self.seen().sent_elsewhere.contains(&id);
        // Without a webhook, a script's message is still a line of the log.
        if is_known || self.host.webhook.is_none() && about != About::Message {
            return;
        }
        let message = self.host.redactor.redact(message).chars().take(LONGEST_MESSAGE).collect();
        let is_posted = self.host.webhook.is_some();
        self.recorder
            .record(path, EventKind::Notified(Notification { id, about, message, is_posted }));
        self.queued.notify_one();
    }

    /// The same news is told again only if the run has come further since.
    fn notify_of_run(&self, about: About, message: &str) {
        if self.host.webhook.is_some() {
            let changes = self.recorder.read(|state| {
                let done = state.attempts().iter().filter(|it| {
                    it.effect == Some(Effect::Changes)
                        && it.status == StepStatus::Done
                        && !it.is_called
                        && it.path.ancestors().all(|outer| outer.cleanup_kind().is_none())
                });
                BTreeSet::from_iter(done.map(|it| &it.path)).len()
            });
            self.notify(&StepPath::default(), about, message, &format!("{changes} {message}"));
        }
    }

    pub(super) fn notify_of_start(&self) {
        let (by, has_begun) =
            (&self.host.operator, self.recorder.read(|state| state.has_changed_something));
        match has_begun {
            true => self.notify_of_run(About::Resumed, &format!("resumed by {by}")),
            false => self.notify_of_run(About::Started, &format!("started by {by}")),
        }
    }

    pub(super) fn notify_of_skip(&self, key: &str, by: &str) {
        self.notify(&StepPath::default(), About::Skipped, &format!("{by} skips {key}"), key);
    }

    pub(super) fn notify_of_end(&self, outcome: &Outcome) {
        let Outcome { status, failures, skipped, .. } = outcome;
        let reasons = failures.iter().map(|it| it.error.message.clone());
        let skipped = skipped.iter().map(|it| format!("{} was skipped by {}", it.item, it.by));
        let message =
            Vec::from_iter([status.to_string()].into_iter().chain(reasons).chain(skipped));
        match status {
            // A crash just before the end must not tell it twice.
            Status::Succeeded => {
                self.notify(&StepPath::default(), About::Succeeded, &message.join("; "), "")
            }
            _ => self.notify_of_run((*status).into(), &message.join("; ")),
        }
    }

    /// Does `work`, and posts the queued messages meanwhile.
    pub(super) async fn posting<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(webhook) = &self.host.webhook else { return work.await };
        let ending = CancellationToken::new();
        let mut posting = std::pin::pin!(self.post_all(webhook, &ending));
        let mut work = std::pin::pin!(work);
        let result = tokio::select! {
            biased;
            result = &mut work => result,
            () = &mut posting => return work.await,
        };
        ending.cancel();
        let has_answered = self.host.clock.timeout(LIMIT_AT_THE_END, posting).await.is_ok();
        match self.recorder.read(|state| state.unsent_notifications().count()) {
            0 if has_answered => {}
            0 => self.warn("the webhook has not answered the last message".to_owned()),
            count => self.warn(format!("the webhook has not taken {count} message(s)")),
        }
        result
    }

    /// Returns early only if the journal has failed.
    async fn post_all(&self, webhook: &Webhook, ending: &CancellationToken) {
        let (root, clock, mut pause) = (StepPath::default(), self.host.clock, FIRST_PAUSE);
        loop {
            let is_last_try = ending.is_cancelled();
            let next = self.recorder.read(|state| {
                let (queued, next) = state.unsent_notifications().next()?;
                Some((next.id.clone(), webhook.request(next, queued, state)))
            });
            let Some((id, request)) = next else {
                tokio::select! {
                    biased;
                    () = self.queued.notified() => continue,
                    () = ending.cancelled() => return,
                }
            };
            self.recorder.record(&root, EventKind::NotificationSent { id: id.clone() });
            if self.recorder.commit().is_err() {
                return;
            }
            match webhook.post(&self.host, request, ANSWER_LIMIT).await {
                Delivery::Taken => pause = FIRST_PAUSE,
                Delivery::GivenUp(why) => self.warn(format!("{why}; it is not sent again")),
                Delivery::Later { why, after } => {
                    self.recorder.record(&root, EventKind::NotificationReturned { id });
                    if pause == FIRST_PAUSE {
                        self.warn(format!("{why}; the run goes on, and it is tried again"));
                    }
                    if is_last_try {
                        return;
                    }
                    let wait = after.unwrap_or_default().clamp(pause, LONGEST_PAUSE);
                    clock.timeout(wait, ending.cancelled()).await.ok();
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
        }
    }

    fn warn(&self, message: String) {
        let (level, message) = (Level::Warning, self.host.redactor.redact(&message));
        self.recorder.record(&StepPath::default(), EventKind::Log { level, message });
    }
}

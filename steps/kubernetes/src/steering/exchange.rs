//! The run's side: it takes in the requests, and writes its record.

use std::collections::BTreeMap;

use replank_engine::{Context, Outcome, TooLate, Value};
use serde_json::json;

use super::record::{Question, Request, RunRecord, Skips, Wish, shortened};
use crate::Cluster;
use crate::lock::lease::Annotations;

const MOST_QUESTIONS: usize = 10;
const MOST_SENT: usize = 200;

/// What this process has to say beyond what its journal does.
#[derive(Default)]
pub(crate) struct Exchange {
    skips: Skips,
    declined: BTreeMap<String, String>,
    sent_earlier: Vec<String>,
}

impl Annotations {
    /// One that cannot be read is of another release, and is passed over.
    pub(super) fn record(&self) -> Option<RunRecord> {
        serde_json::from_str(self.record.as_ref()?).ok()
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.requests.as_ref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
    }

    pub(super) fn with_requests(self, requests: &[Request]) -> Self {
        Self { requests: (!requests.is_empty()).then(|| json!(requests).to_string()), ..self }
    }
}

impl Exchange {
    /// Of pipelines inside each other, the strictest counts.
    pub fn limit_skips(&mut self, context: &Context, skips: Skips) {
        self.skips = self.skips.min(if context.can_skip() { skips } else { Skips::None });
    }

    /// What to take the lock with. Requests stand for a run that goes on with the same work, also from another machine.
    pub fn take_over(&mut self, context: &Context, found: &Annotations) -> Annotations {
        let (own, mut requests) = (self.record(context, None), found.requests());
        let is_continued = |earlier: &RunRecord| {
            earlier.name == own.name || !context.is_fresh() && own.continues(earlier)
        };
        match found.record().filter(is_continued) {
            Some(earlier) => {
                // Giving the command again ends a pause, unless that has yet to happen.
                requests.retain(|it| it.wish != Wish::Pause || earlier.can_be_paused());
                self.sent_earlier = earlier.sent;
            }
            None => requests.clear(),
        }
        self.annotations(context, None, &requests)
    }

    /// For a run that has just taken the lock with `taken`.
    pub fn begin(&mut self, context: &Context, taken: &Annotations) {
        context.note_sent(self.sent_earlier.clone());
        self.obey(context, taken, false);
    }

    /// What to renew the lock with, or to release it with after `outcome`.
    pub fn renew(
        &mut self,
        context: &Context,
        found: &Annotations,
        outcome: Option<&Outcome>,
    ) -> Annotations {
        // What comes as the run ends is for its next process.
        let requests =
            if outcome.is_none() { self.obey(context, found, true) } else { found.requests() };
        self.annotations(context, outcome, &requests)
    }

    /// For a look at the lock between two renewals.
    pub fn hear(&mut self, context: &Context, found: &Annotations) {
        self.obey(context, found, true);
    }

    /// Gives the requests that stand.
    fn obey(&mut self, context: &Context, found: &Annotations, at_once: bool) -> Vec<Request> {
        let mut requests = found.requests();
        requests.retain(|Request { by, wish }| {
            match wish {
                Wish::Pause => context.pause(by, at_once),
                Wish::Approve { run, question: Question { path, message } } => {
                    let only = Some(message.as_str()).filter(|_| *run != context.run_name());
                    context.approve(path, by, only);
                }
                Wish::Skip { node } => {
                    let Err(too_late) = context.skip(node, by) else { return true };
                    let reason = match too_late {
                        TooLate::Done => "it is done already",
                        TooLate::PastReturn => "the work on the machine itself has begun",
                    };
                    if self.declined.insert(node.clone(), reason.to_owned()).is_none() {
                        context.warn(format!("{by} asked to skip {node}, but {reason}"));
                    }
                    return false;
                }
            }
            true
        });
        requests
    }

    fn annotations(
        &self,
        context: &Context,
        outcome: Option<&Outcome>,
        requests: &[Request],
    ) -> Annotations {
        let record = Some(json!(self.record(context, outcome)).to_string());
        Annotations { record, requests: None }.with_requests(requests)
    }

    fn record(&self, context: &Context, outcome: Option<&Outcome>) -> RunRecord {
        let (name, now) = (context.run_name(), context.clock().now());
        let progress = Cluster::of(context).ok().and_then(|it| it.settings.progress);
        context.read_run(|run| RunRecord {
            name,
            id: run.id,
            pipeline: run.pipeline.clone(),
            version: run
                .inputs
                .get("version")
                .filter(|it| **it != Value::Null)
                .map(Value::to_string),
            operator: run.operator.clone(),
            began: run.began,
            updated: now,
            ending: outcome.cloned().map(Into::into),
            progress: progress.map(|of| of(run, now)).unwrap_or_default(),
            questions: (run.unapproved.iter().take(MOST_QUESTIONS))
                .map(|(path, message)| Question { path: path.clone(), message: shortened(message) })
                .collect(),
            paused_by: run.paused_by.clone(),
            skips: self.skips,
            skipped: run.skipped.clone(),
            declined: self.declined.clone(),
            sent: (run.sent_messages().chain(self.sent_earlier.iter().map(String::as_str)))
                .take(MOST_SENT)
                .map(str::to_owned)
                .collect(),
        })
    }
}

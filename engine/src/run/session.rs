//! What all steps share while one process runs a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::checks::ChecksRun;
use super::flow::{Flow, Stop, Stopper};
use super::recorder::Recorder;
use super::steering::Steering;
use super::turns::Turns;
use super::{Run, Schedule};
use crate::check::{Callee, Pipeline};
use crate::event::{Cleanup, EventKind, Failure};
use crate::host::Host;
use crate::script::Hooks;
use crate::value::{Map, Secrets, TimeSpan, Value};
use crate::{ErrorKind, Registry, StepError, StepPath};

/// Where neither the workflow nor the cleanup's step sets one.
pub(crate) const CLEANUP_TIMEOUT: TimeSpan = TimeSpan::minutes(10);

pub(crate) struct Session {
    pub host: Host,
    pub recorder: Recorder,
    pub secrets: Secrets,
    pub registry: Registry,
    /// What every hook's map holds.
    pub for_hooks: Map,
    /// Missing only for an abandoned run whose pinned text no longer loads.
    pub(super) pipeline: Option<Pipeline>,
    pub(super) flow: Flow,
    /// Another run has the cluster. It reaches everything: shielded blocks and cleanups too.
    pub(super) locked_out: CancellationToken,
    pub(super) stopper: Stopper,
    pub(super) schedule: Option<Schedule>,
    /// When this process began.
    pub(super) started: Timestamp,
    pub(super) is_fresh: bool,
    /// Wakes the steps that wait for an approval from elsewhere.
    pub approved: Notify,
    /// Wakes the sender of notifications.
    pub(super) queued: Notify,
    seen: Mutex<Seen>,
}

/// What this process has seen. None of it matters to the next.
#[derive(Default)]
pub(crate) struct Seen {
    /// The changing steps whose work stands. While there are none, a refusal has touched nothing.
    pub changed: BTreeSet<StepPath>,
    pub failed_cleanups: Vec<(u64, Failure)>,
    pub restored: Vec<String>,
    /// The blocks that have ended in a failure, which a suspension or a signal is not.
    pub failed_blocks: BTreeSet<StepPath>,
    pub overtaken: bool,
    pub(super) checks: ChecksRun,
    /// The running items of loops, each with the way to give up its place in the window.
    pub window_places: BTreeMap<StepPath, CancellationToken>,
    pub turns: Turns,
    pub last_turn_ended: Option<Timestamp>,
    pub steering: Steering,
    /// The ids of the notifications of an earlier run that this one continues.
    pub sent_elsewhere: BTreeSet<String>,
}

impl Session {
    pub(super) fn new(run: &Run, recorder: Recorder, pipeline: Option<Pipeline>) -> Self {
        let for_hooks = Map::from([
            ("inputs".to_owned(), Value::Map(run.inputs.values.clone())),
            ("cluster".to_owned(), run.cluster.name.rsplit('/').next().unwrap_or_default().into()),
            ("args".to_owned(), Value::Map(run.inputs.hook_args.clone())),
        ]);
        Self {
            host: run.host.clone(),
            recorder,
            secrets: run.inputs.secrets.clone(),
            registry: run.pipeline.registry.clone(),
            for_hooks,
            pipeline,
            flow: Flow::root(&run.stopper),
            locked_out: CancellationToken::new(),
            stopper: run.stopper.clone(),
            schedule: run.schedule.clone(),
            started: run.host.clock.now(),
            is_fresh: run.fresh,
            approved: Notify::new(),
            queued: Notify::new(),
            seen: Mutex::default(),
        }
    }

    pub fn hooks(&self) -> Option<&Hooks> {
        self.pipeline.as_ref()?.hooks.as_deref()
    }

    pub fn conceal(&self, value: Value) -> Value {
        self.secrets.conceal(value, &self.host.redactor)
    }

    /// Gives the cleanup its id. A step that runs again adds none twice.
    pub fn add_cleanup(&self, mut cleanup: Cleanup) -> u64 {
        let same =
            |it: &&Cleanup| **it == Cleanup { id: it.id, timeout: it.timeout, ..cleanup.clone() };
        let of_the_step = |it: &&Cleanup| it.step == cleanup.step;
        if let Some(id) = self.recorder.read(|state| {
            state
                .pending_within(&cleanup.block)
                .into_iter()
                .filter(of_the_step)
                .find(same)
                .map(|it| it.id)
        }) {
            return id;
        }
        let (id, step) =
            (self.recorder.read(|state| state.next_cleanup_id()), cleanup.step.clone());
        cleanup.id = id;
        self.recorder.record(&step, EventKind::CleanupOwed(cleanup));
        id
    }

    /// Stops everything and runs no cleanup, so that a new run can take this one's place.
    pub fn give_way(&self) {
        self.seen().overtaken = true;
        self.locked_out.cancel();
    }

    pub fn has_failed(&self, block: &StepPath) -> bool {
        self.seen().failed_blocks.contains(block)
    }

    pub fn note_restored(&self, what: String) {
        self.seen().restored.push(what);
    }

    pub fn leave_window(&self, item: &StepPath) {
        self.seen().window_places.remove(item).iter().for_each(CancellationToken::cancel);
    }

    pub fn drop_undos(&self, block: &StepPath) {
        if self.recorder.read(|state| state.has_undos(block)) {
            self.recorder.record(block, EventKind::UndosDropped);
        }
    }

    pub(super) fn callee(&self, cleanup: &Cleanup) -> Option<Callee> {
        let workflow = || self.pipeline.as_ref()?.callee_of(cleanup);
        self.registry.get(&cleanup.uses).cloned().map(Callee::Step).or_else(workflow)
    }

    pub(super) fn failure(&self, path: &StepPath, mut error: StepError) -> Stop {
        error.message = self.host.redactor.redact(&error.message);
        error.help = error.help.map(|help| self.host.redactor.redact(&help));
        Stop::Failed(Box::new(Failure { path: path.clone(), error }))
    }

    /// Lets the rest of the run know that something in `flow` has stopped for good.
    pub(super) fn spread(&self, stop: &Stop, flow: &Flow) {
        match stop.kind() {
            None => {}
            Some(ErrorKind::Suspended) => [flow, &self.flow].into_iter().for_each(Flow::suspend),
            Some(ErrorKind::Locked) => self.locked_out.cancel(),
            Some(ErrorKind::Transient | ErrorKind::Final | ErrorKind::Refused) => flow.fail(),
        }
    }

    pub(super) fn may_start(&self, flow: &Flow) -> bool {
        !flow.is_halted() && !self.locked_out.is_cancelled()
    }

    pub(super) fn record_stop(&self, path: &StepPath, stop: &Stop, retry_in: Option<TimeSpan>) {
        let event = match stop {
            Stop::Halted => EventKind::StepStopped,
            Stop::Failed(it) => {
                EventKind::StepFailed { error: it.error.clone(), origin: it.path.clone(), retry_in }
            }
        };
        self.recorder.record(path, event);
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! A step's only way to the world, and to its run.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::{Effect, Registry, Step};
use crate::event::{Cleanup, CleanupKind, EventKind, Level};
use crate::host::{Clock, Host};
use crate::run::{CLEANUP_TIMEOUT, Flow, Session};
use crate::value::{Map, TimeSpan, Type, Value};
use crate::{ErrorKind, StepError, StepPath};

/// Work that a held step left running.
pub(crate) struct Hold {
    pub path: StepPath,
    pub work: BoxFuture<'static, Result<(), StepError>>,
}

/// Where a block receives the work of its held steps.
#[derive(Clone)]
pub(crate) struct Holds {
    pub sender: UnboundedSender<Hold>,
    pub release: CancellationToken,
}

/// Tells a held step that its block has ended.
#[derive(Debug, Clone)]
pub struct Release(CancellationToken);

impl Release {
    /// Returns once the block has ended and paid its cleanups.
    pub async fn requested(&self) {
        self.0.cancelled().await;
    }
}

/// A cleanup that a step owes. See [`Context::dismiss`].
#[derive(Debug)]
pub struct Owed(u64);

/// One look at what [`Context::wait_until`] waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Check<T> {
    /// It is so.
    Done(T),
    /// It is not so yet. The text follows "waiting for".
    Waiting(String),
}

/// What a running step is given. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub(crate) session: Arc<Session>,
    pub(crate) path: StepPath,
    pub(crate) block: StepPath,
    pub(crate) flow: Flow,
    pub(crate) holds: Option<Holds>,
    pub(crate) polling: bool,
    /// The inputs of the named pipelines that the step is in.
    pub(crate) hook_inputs: Option<Arc<Map>>,
    pub(crate) effect: Effect,
}

impl Context {
    /// The clock, HTTP, processes, files and clients.
    pub fn host(&self) -> &Host {
        &self.session.host
    }

    /// The run's clock.
    pub fn clock(&self) -> Clock {
        self.session.host.clock
    }

    /// The steps that the run's scripts can call.
    pub fn registry(&self) -> &Registry {
        &self.session.registry
    }

    /// Where this step is in the run.
    pub fn path(&self) -> &StepPath {
        &self.path
    }

    /// How many times this step has started, over all retries and resumes.
    pub fn attempt(&self) -> u32 {
        self.session.recorder.read(|state| state.attempt(&self.path))
    }

    /// Who started the run, and when. It tells the run from all others, and stays the same on resume.
    pub fn run_name(&self) -> String {
        self.session.recorder.read(|state| state.name.clone().unwrap_or_default())
    }

    /// Whether this is one look by a gate or a hook, which will look again. A client should then not retry.
    pub fn is_polling(&self) -> bool {
        self.polling
    }

    /// What this step has declared. A client makes sure of the lock before it writes for one that changes something.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// Says something for the record.
    pub fn log(&self, message: impl AsRef<str>) {
        self.say(Level::Info, message.as_ref());
    }

    /// Says something that the operator should look at.
    pub fn warn(&self, message: impl AsRef<str>) {
        self.say(Level::Warning, message.as_ref());
    }

    fn say(&self, level: Level, message: &str) {
        self.record(EventKind::Log { level, message: self.host().redactor.redact(message) });
    }

    /// Says what the step waits for, as a phrase that follows "waiting for". Repeats are dropped.
    pub fn waiting(&self, what: impl AsRef<str>) {
        let what = self.host().redactor.redact(what.as_ref());
        if self.session.recorder.read(|state| state.waiting(&self.path) != Some(&what)) {
            self.record(EventKind::Waiting { what });
        }
    }

    /// Records a reading, for reports.
    pub fn observe(&self, name: &str, value: Value) {
        match self.storable(value) {
            Ok(value) => self.record(EventKind::Observed { name: name.to_owned(), value }),
            Err(error) => self.warn(format!("the reading `{name}` is left out: {error}")),
        }
    }

    /// [`Context::observe`], for a reading that is a record or a list.
    pub fn observe_json(&self, name: &str, reading: &impl Serialize) {
        self.observe(name, Value::from_json(serde_json::json!(reading), &Type::Json));
    }

    /// Looks every so often until `check` is done, and fails at `limit` with what it was waiting for.
    ///
    /// A transient error from `check` means "not yet". Any other ends the wait.
    pub async fn wait_until<T, F>(
        &self,
        limit: Duration,
        every: Duration,
        check: impl FnMut() -> F,
    ) -> Result<T, StepError>
    where
        F: Future<Output = Result<Check<T>, StepError>>,
    {
        self.wait(limit, [every, every], check).await
    }

    /// [`Context::wait_until`], for what often takes only a moment: after each sign of progress it looks four times as
    /// often, and then slows down to `every`.
    pub async fn wait_briskly<T, F>(
        &self,
        limit: Duration,
        every: Duration,
        check: impl FnMut() -> F,
    ) -> Result<T, StepError>
    where
        F: Future<Output = Result<Check<T>, StepError>>,
    {
        self.wait(limit, [every / 4, every], check).await
    }

    async fn wait<T, F>(
        &self,
        limit: Duration,
        [shortest, longest]: [Duration; 2],
        mut check: impl FnMut() -> F,
    ) -> Result<T, StepError>
    where
        F: Future<Output = Result<Check<T>, StepError>>,
    {
        let deadline = self.clock().deadline(limit);
        let (mut last, mut unchanged) = (String::new(), deadline);
        loop {
            let what = match check().await {
                Ok(Check::Done(result)) => return Ok(result),
                Ok(Check::Waiting(what)) if what != last => {
                    (last, unchanged) = (what.clone(), self.clock().deadline(limit));
                    what
                }
                Ok(Check::Waiting(what)) => what,
                Err(error) if error.kind == ErrorKind::Transient => format!("an answer ({error})"),
                Err(error) => return Err(error),
            };
            if deadline.has_passed() {
                return Err(StepError::transient(format!(
                    "gave up after {} of waiting for {what}",
                    TimeSpan(limit)
                )));
            }
            self.waiting(what);
            let pause = (unchanged.elapsed() / 8).clamp(shortest, longest);
            self.clock().sleep(pause.min(deadline.remaining())).await;
        }
    }

    /// Awaits `work`, unless the run starts to fail first: then this step is stopped where it stands.
    ///
    /// Running steps otherwise finish. This is for a wait on something that a neighbouring step makes.
    pub async fn unless_failing<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            result = work => result,
            () = self.flow.failing() => self.stop_here().await,
        }
    }

    /// [`Context::unless_failing`], which a suspension ends too. This is for a wait that could last all night.
    pub async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            result = work => result,
            () = self.flow.halted() => self.stop_here().await,
        }
    }

    pub(crate) async fn stop_here<T>(&self) -> T {
        self.flow.cancel();
        std::future::pending().await
    }

    /// Journals a note that this step finds again after a retry or a crash. Make it before acting.
    pub fn remember(&self, key: &str, note: &impl Serialize) -> Result<(), StepError> {
        self.write_note(&self.path, key, note)
    }

    /// What an earlier attempt remembered. Notes are lost with the journal, and when an undo is paid.
    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StepError> {
        self.read_note(&self.path, key)
    }

    /// [`Context::remember`], for every step of the run to find.
    pub fn remember_for_run(&self, key: &str, note: &impl Serialize) -> Result<(), StepError> {
        self.write_note(&StepPath::default(), key, note)
    }

    /// What any step remembered for the run.
    pub fn recall_for_run<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StepError> {
        self.read_note(&StepPath::default(), key)
    }

    fn write_note(
        &self,
        owner: &StepPath,
        key: &str,
        note: &impl Serialize,
    ) -> Result<(), StepError> {
        let value = self.storable(Value::from_json(to_json(note)?, &Type::Json))?;
        self.session.recorder.record(owner, EventKind::Remembered { key: key.to_owned(), value });
        self.session.recorder.commit()
    }

    fn read_note<T: DeserializeOwned>(
        &self,
        owner: &StepPath,
        key: &str,
    ) -> Result<Option<T>, StepError> {
        let Some(note) = self.session.recorder.read(|state| state.note(owner, key).cloned()) else {
            return Ok(None);
        };
        (note.to_step_json(&Type::Json, &self.session.secrets))
            .and_then(|json| serde_json::from_value(json).map_err(|error| error.to_string()))
            .map_err(|problem| {
                StepError::failed(format!("the journal's note `{key}` cannot be read: {problem}"))
            })
    }

    /// Owes a run of `S` when the enclosing block ends, however it ends. Call it before acting.
    pub fn defer<S: Step<Inputs: Serialize>>(&self, inputs: &S::Inputs) -> Result<Owed, StepError> {
        self.owe(CleanupKind::Defer, S::NAME, to_json(inputs)?)
    }

    /// Owes a run of `S` if the enclosing block fails. Call it before acting.
    pub fn undo<S: Step<Inputs: Serialize>>(&self, inputs: &S::Inputs) -> Result<Owed, StepError> {
        self.owe(CleanupKind::Undo, S::NAME, to_json(inputs)?)
    }

    /// Takes back a cleanup that this step owes.
    pub fn dismiss(&self, Owed(id): Owed) {
        self.record(EventKind::CleanupDismissed { id });
    }

    /// For a step that runs as a cleanup: it fails with `error`, but does not stay owed.
    ///
    /// A failed undo is paid before its block runs again, so one that can never succeed would block the run for good.
    pub fn give_up(&self, error: StepError) -> StepError {
        self.as_cleanups().into_iter().for_each(|cleanup| self.dismiss(Owed(cleanup.id)));
        error
    }

    /// For a step that runs as a cleanup: it has brought something back, which the ending and the report then say.
    ///
    /// The cleanups that failed before it are tried once more, since they may have failed for want of that.
    pub fn restored(&self, what: impl AsRef<str>) {
        self.warn(&what);
        self.session.note_restored(self.host().redactor.redact(what.as_ref()));
    }

    /// Whether this step runs as a cleanup of a block that has not failed: it succeeded, or was suspended or interrupted.
    pub fn follows_no_failure(&self) -> bool {
        self.as_cleanups().iter().any(|cleanup| !self.session.has_failed(&cleanup.block))
    }

    /// For a step that runs as a defer: its whole block runs again on resume, as after an undo. Call it before acting.
    pub fn reset_block(&self) -> Result<(), StepError> {
        for cleanup in self.as_cleanups() {
            self.session.recorder.record(&cleanup.block, EventKind::BlockReset);
        }
        self.session.recorder.commit()
    }

    /// The pending cleanups that this step is running as.
    fn as_cleanups(&self) -> Vec<Cleanup> {
        let is_this = |cleanup: &&Cleanup| cleanup.step.cleanup(cleanup.kind) == self.path;
        self.session
            .recorder
            .read(|state| state.pending_cleanups().filter(is_this).cloned().collect())
    }

    /// Reports that a later run has taken this one's work over, and gives the error to return.
    ///
    /// The journal is then out of date, so a resumed run pays nothing, and a new run starts in its place.
    pub fn overtaken(&self, by: &str) -> StepError {
        self.warn(format!(
            "since this run stopped, another has worked on the cluster ({by}); starting anew"
        ));
        self.session.give_way();
        StepError::new(ErrorKind::Locked, format!("overtaken by {by}"))
    }

    /// Passes the point of no return, as `commit: true` does: the enclosing block's undos are dropped.
    pub fn commit(&self) -> Result<(), StepError> {
        self.session.drop_undos(&self.block);
        self.session.recorder.commit()
    }

    /// For a step that runs as a cleanup: the next item of the enclosing loop need not wait for it.
    ///
    /// The loop itself still does. It has no effect unless this is the last cleanup of an item that has succeeded.
    pub fn leave_window(&self) {
        let Some(item) = self.path.enclosing_item() else { return };
        let is_last = self.session.recorder.read(|state| {
            let mut owed = state.pending_within(&item).into_iter();
            let is_this = |it: &Cleanup| it.block == item && it.step.cleanup(it.kind) == self.path;
            owed.next().is_some_and(is_this) && owed.next().is_none()
        });
        if is_last {
            self.session.leave_window(&item);
        }
    }

    /// Leaves `work` running until the enclosing block ends. If it fails, the run stops.
    ///
    /// It must return soon after [`Release::requested`] does. Only a [`Step::HELD`] step may call this.
    pub fn hold<F>(&self, work: impl FnOnce(Release) -> F) -> Result<(), StepError>
    where
        F: Future<Output = Result<(), StepError>> + Send + 'static,
    {
        let holds = self
            .holds
            .as_ref()
            .ok_or_else(|| StepError::failed("only a held step can leave work running"))?;
        let hold =
            Hold { path: self.path.clone(), work: Box::pin(work(Release(holds.release.clone()))) };
        holds.sender.send(hold).map_err(|_| StepError::failed("the step's block has already ended"))
    }

    fn owe(
        &self,
        kind: CleanupKind,
        uses: &str,
        inputs: serde_json::Value,
    ) -> Result<Owed, StepError> {
        let step = (self.session.registry.get(uses)).ok_or_else(|| {
            StepError::failed(format!("the cleanup step `{uses}` is not registered"))
        })?;
        let declaration = step.declaration();
        let with = self.storable(Value::from_json(inputs, &declaration.inputs))?;
        let (step, block, uses) = (self.path.clone(), self.block.clone(), uses.to_owned());
        let timeout = declaration.timeout.unwrap_or(CLEANUP_TIMEOUT);
        let id = self.session.owe(Cleanup {
            id: 0,
            kind,
            step,
            declared: false,
            block,
            uses,
            with,
            timeout,
        });
        self.session.recorder.commit().map(|()| Owed(id))
    }

    fn storable(&self, value: Value) -> Result<Value, StepError> {
        (value.storable().map(|value| self.session.conceal(value)))
            .map_err(|problem| StepError::failed(format!("cannot journal a value: {problem}")))
    }

    fn record(&self, kind: EventKind) {
        self.session.recorder.record(&self.path, kind);
    }
}

fn to_json(value: &impl Serialize) -> Result<serde_json::Value, StepError> {
    serde_json::to_value(value)
        .map_err(|error| StepError::failed(format!("cannot journal a value: {error}")))
}

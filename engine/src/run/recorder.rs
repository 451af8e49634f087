//! The owner of a run's state. Every change goes through here, as an event.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::event::{Event, EventKind};
use crate::host::Clock;
use crate::journal::{Journal, JournalError};
use crate::state::RunState;
use crate::{StepError, StepPath};

/// Hears of each event once the journal has it.
pub(crate) type Listener = std::sync::Arc<Mutex<dyn FnMut(&Event) + Send>>;

/// Events are committed before every effect, and whenever the run has nothing to do. So the end
/// of one step and the start of the next share a commit.
pub(crate) struct Recorder {
    run: i64,
    journal: Journal,
    clock: Clock,
    listener: Listener,
    inner: Mutex<Inner>,
}

struct Inner {
    state: RunState,
    uncommitted: Vec<Event>,
    /// Once a commit has failed the state is ahead of the journal, so nothing more may happen.
    broken: Option<JournalError>,
}

impl Recorder {
    pub fn open(
        run: i64,
        journal: Journal,
        clock: Clock,
        listener: Listener,
    ) -> Result<Self, JournalError> {
        let state = journal.state(run)?;
        Ok(Self {
            run,
            journal,
            clock,
            listener,
            inner: Mutex::new(Inner { state, uncommitted: Vec::new(), broken: None }),
        })
    }

    pub fn run(&self) -> i64 {
        self.run
    }

    pub fn read<T>(&self, read: impl FnOnce(&RunState) -> T) -> T {
        read(&self.inner().state)
    }

    pub fn record(&self, path: &StepPath, kind: EventKind) {
        let mut inner = self.inner();
        let attempt =
            inner.state.attempt(path) + u32::from(matches!(kind, EventKind::StepStarted { .. }));
        let event = Event { kind, time: self.clock.now(), path: path.clone(), attempt };
        inner.state.apply(&event);
        inner.uncommitted.push(event);
    }

    pub fn flush(&self) -> Result<(), JournalError> {
        let mut inner = self.inner();
        let events = std::mem::take(&mut inner.uncommitted);
        if inner.broken.is_none() && !events.is_empty() {
            inner.broken = self.journal.append(self.run, &events).err();
        }
        inner.broken.clone().map_or(Ok(()), Err)?;
        drop(inner);
        let mut listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        events.iter().for_each(&mut *listener);
        Ok(())
    }

    /// [`Recorder::flush`], for a step that is about to act.
    pub fn commit(&self) -> Result<(), StepError> {
        self.flush().map_err(|error| StepError::failed(error.to_string()))
    }

    /// Polls `work`, committing whenever it has to wait. If the journal fails it is dropped, as in a crash.
    pub async fn drive<T>(&self, work: impl Future<Output = T>) -> Result<T, JournalError> {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|task| {
            let poll = work.as_mut().poll(task);
            self.flush()?;
            poll.map(Ok)
        })
        .await
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

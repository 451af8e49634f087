//! The owner of a run's state. Every change goes through here, as an event.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::state::RunState;
use crate::event::{Event, EventKind};
use crate::host::Clock;
use crate::journal::{Journal, JournalError};
use crate::{StepError, StepPath};

/// Hears of each event once the journal has it.
pub(crate) type Listener = std::sync::Arc<Mutex<dyn FnMut(&Event) + Send>>;

/// Events are committed before every effect, and whenever the run has nothing to do. So the end
/// of one step and the start of the next share a commit.
pub(crate) struct Ledger {
    run: i64,
    journal: Journal,
    clock: Clock,
    listener: Listener,
    book: Mutex<Book>,
}

struct Book {
    state: RunState,
    uncommitted: Vec<Event>,
    /// Once a commit has failed the state is ahead of the journal, so nothing more may happen.
    broken: Option<JournalError>,
}

impl Ledger {
    pub fn open(
        run: i64,
        journal: Journal,
        clock: Clock,
        listener: Listener,
    ) -> Result<Self, JournalError> {
        let state = RunState::of(&journal.events(run)?);
        Ok(Self {
            run,
            journal,
            clock,
            listener,
            book: Mutex::new(Book { state, uncommitted: Vec::new(), broken: None }),
        })
    }

    pub fn run(&self) -> i64 {
        self.run
    }

    pub fn read<T>(&self, read: impl FnOnce(&RunState) -> T) -> T {
        read(&self.book().state)
    }

    pub fn record(&self, path: &StepPath, kind: EventKind) {
        let mut book = self.book();
        let attempt =
            book.state.attempt(path) + u32::from(matches!(kind, EventKind::StepStarted { .. }));
        let event = Event { kind, time: self.clock.now(), path: path.clone(), attempt };
        book.state.apply(&event);
        book.uncommitted.push(event);
    }

    pub fn flush(&self) -> Result<(), JournalError> {
        let mut book = self.book();
        let events = std::mem::take(&mut book.uncommitted);
        if book.broken.is_none() && !events.is_empty() {
            book.broken = self.journal.append(self.run, &events).err();
        }
        book.broken.clone().map_or(Ok(()), Err)?;
        drop(book);
        let mut listener = self.listener.lock().unwrap_or_else(PoisonError::into_inner);
        events.iter().for_each(&mut *listener);
        Ok(())
    }

    /// [`Ledger::flush`], for a step that is about to act.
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

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

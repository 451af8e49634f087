//! Passes events on to a rehearsal's listener, apart from those of a try that gets no further than the last.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use replank_engine::{Event, EventKind, StepPath};

use super::GrantedApproval;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Relay(Arc<Mutex<State>>);

struct State {
    listener: Box<dyn FnMut(&Event) + Send>,
    succeeded: BTreeSet<StepPath>,
    held: Option<Vec<Event>>,
    approvals: Vec<GrantedApproval>,
}

impl Relay {
    pub fn new(listener: impl FnMut(&Event) + Send + 'static) -> Self {
        let (listener, succeeded) = (Box::new(listener), BTreeSet::new());
        Self(Arc::new(Mutex::new(State { listener, succeeded, held: None, approvals: Vec::new() })))
    }

    pub fn pass(&self, event: &Event) {
        let mut state = self.lock();
        if matches!(event.kind, EventKind::StepSucceeded { .. })
            && state.succeeded.insert(event.path.clone())
        {
            state.release();
        }
        match &mut state.held {
            Some(held) => held.push(event.clone()),
            None => state.tell(event),
        }
    }

    /// Drops what it holds, and holds what follows until a step succeeds that never has.
    pub fn hold_until_progress(&self) {
        self.lock().held = Some(Vec::new());
    }

    pub fn is_holding(&self) -> bool {
        self.lock().held.is_some()
    }

    pub fn release(&self) {
        self.lock().release();
    }

    /// Those that the listener has heard of.
    pub fn approvals(&self) -> Vec<GrantedApproval> {
        let mut approvals = self.lock().approvals.clone();
        approvals.dedup();
        approvals
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn release(&mut self) {
        self.held.take().into_iter().flatten().for_each(|event| self.tell(&event));
    }

    fn tell(&mut self, event: &Event) {
        if let EventKind::ApprovalRequested { message } = &event.kind {
            self.approvals
                .push(GrantedApproval { path: event.path.clone(), message: message.clone() });
        }
        (self.listener)(event);
    }
}

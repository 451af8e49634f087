//! What this process has heard from the Kubernetes API.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::StatusCode;
use replank_engine::host::{Clock, Deadline};

/// Longer than two of the lock's renewals take to time out, so that during an outage no step has to find out for itself.
const SILENCE_COUNTS_FOR: Duration = Duration::from_secs(45);

#[derive(Default)]
pub(crate) struct Contact(Mutex<Heard>);

#[derive(Default)]
struct Heard {
    has_answered: bool,
    answered_earlier: bool,
    /// How many answers were no server errors.
    served: u64,
    unanswered: Option<Attempt>,
}

/// The start of a look at the lock.
#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    served_before: u64,
    counts_until: Deadline,
}

impl Contact {
    pub fn note_answer(&self, status: StatusCode) {
        let mut heard = self.heard();
        heard.has_answered = true;
        heard.served += u64::from(!status.is_server_error());
    }

    /// The journal shows that an earlier process has reached this address.
    pub fn note_earlier_answer(&self) {
        self.heard().answered_earlier = true;
    }

    pub fn attempt(&self, clock: Clock) -> Attempt {
        let served_before = self.heard().served;
        Attempt { served_before, counts_until: clock.deadline(SILENCE_COUNTS_FOR) }
    }

    pub fn note_unanswered(&self, attempt: Attempt) {
        self.heard().unanswered = Some(attempt);
    }

    pub fn has_answered(&self) -> bool {
        self.heard().has_answered
    }

    /// Whether silence means an outage, and not a wrong address.
    pub fn is_known_address(&self) -> bool {
        let heard = self.heard();
        heard.has_answered || heard.answered_earlier
    }

    /// Whether a look at the lock has just failed, and no other request has been served since it began.
    pub fn is_down(&self) -> bool {
        let heard = self.heard();
        (heard.unanswered)
            .is_some_and(|it| it.served_before == heard.served && !it.counts_until.has_passed())
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

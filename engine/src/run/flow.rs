//! Whether work may go on: how a failure, a suspension, a signal or a timeout reaches other steps.

use tokio_util::sync::CancellationToken;

use crate::ErrorKind;
use crate::event::Failure;

/// Stops a run from outside. Clones stop the same run.
#[derive(Debug, Clone, Default)]
pub struct Stopper {
    suspend: CancellationToken,
    interrupt: CancellationToken,
}

impl Stopper {
    /// Starts nothing new. Running steps and uninterruptible blocks finish, and defers run.
    pub fn suspend(&self) {
        self.suspend.cancel();
    }

    /// Also cancels the running steps outside uninterruptible blocks, and runs their blocks' undos.
    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }

    /// Returns once [`Stopper::interrupt`] has been called.
    pub async fn interrupted(&self) {
        self.interrupt.cancelled().await;
    }

    /// Returns once that or [`Stopper::suspend`] has been called.
    pub async fn stopping(&self) {
        tokio::select! {
            () = self.suspend.cancelled() => {}
            () = self.interrupted() => {}
        }
    }

    /// Whether [`Stopper::interrupt`] has been called.
    pub fn was_interrupted(&self) -> bool {
        self.interrupt.is_cancelled()
    }
}

/// Why something did not finish.
#[derive(Debug, Clone)]
pub(crate) enum Stop {
    Failed(Box<Failure>),
    /// Its flow stopped, for a reason that arose elsewhere.
    Halted,
}

impl Stop {
    pub fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Failed(failure) => Some(failure.error.kind),
            Self::Halted => None,
        }
    }

    pub fn merge(kept: &mut Option<Stop>, new: Stop) {
        *kept = Some(match kept.take() {
            Some(first) => Self::gravest(first, Some(new)),
            None => new,
        });
    }

    /// The graver of two reasons, and of equals the first.
    pub fn gravest(first: Stop, second: Option<Stop>) -> Stop {
        let gravity = |stop: &Stop| match stop.kind() {
            None => 0,
            Some(ErrorKind::Suspended) => 1,
            Some(ErrorKind::Transient | ErrorKind::Final | ErrorKind::Refused) => 2,
            Some(ErrorKind::Locked) => 3,
        };
        second.filter(|second| gravity(second) > gravity(&first)).unwrap_or(first)
    }
}

/// The signals that reach one part of a run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Flow {
    suspended: CancellationToken,
    failing: CancellationToken,
    cancelled: CancellationToken,
    /// The `failing` of every part that a failure here brings down.
    brings_down: Vec<CancellationToken>,
    /// Whether a pause or a closed window holds up its changes. Not in a cleanup or a shielded part.
    pub is_steered: bool,
}

impl Flow {
    pub fn root(stopper: &Stopper) -> Self {
        let (suspended, cancelled) =
            (stopper.suspend.child_token(), stopper.interrupt.child_token());
        Self { suspended, cancelled, is_steered: true, ..Self::default() }
    }

    /// A part within this one. Nothing from outside reaches a `shielded` part. A failure in a
    /// `contained` part stays there, because it may yet be retried or tolerated.
    pub fn inner(&self, shielded: bool, contained: bool) -> Self {
        let inherit = |token: &CancellationToken| {
            if shielded { CancellationToken::new() } else { token.child_token() }
        };
        let outer = self.brings_down.iter().chain([&self.failing]).cloned();
        Self {
            suspended: inherit(&self.suspended),
            failing: inherit(&self.failing),
            cancelled: inherit(&self.cancelled),
            brings_down: outer.filter(|_| !contained).collect(),
            is_steered: self.is_steered && !shielded,
        }
    }

    pub fn fail(&self) {
        self.brings_down.iter().chain([&self.failing]).for_each(CancellationToken::cancel);
    }

    pub fn suspend(&self) {
        self.suspended.cancel();
    }

    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// Nothing new may start.
    pub fn is_halted(&self) -> bool {
        self.suspended.is_cancelled() || self.is_unwinding()
    }

    /// A block that ends unfinished now has failed, and was not merely suspended.
    pub fn is_unwinding(&self) -> bool {
        self.failing.is_cancelled() || self.cancelled.is_cancelled()
    }

    pub async fn failing(&self) {
        self.failing.cancelled().await;
    }

    pub async fn cancelled(&self) {
        self.cancelled.cancelled().await;
    }

    pub async fn halted(&self) {
        tokio::select! {
            biased;
            () = self.suspended.cancelled() => {}
            () = self.failing.cancelled() => {}
            () = self.cancelled() => {}
        }
    }
}

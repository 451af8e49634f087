//! The pauses between the tries of a request, for every client.

use std::time::Duration;

use backon::{ExponentialBuilder, Sleeper};
use futures::future::BoxFuture;

use super::Clock;

/// Pauses that double from `first` up to `longest`, and never run out: the caller's deadline ends the tries.
///
/// They have no jitter, so a rehearsal takes the same course each time. Give `backon` the run's [`Clock`] to sleep on.
pub const fn backoff(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times()
}

impl Sleeper for Clock {
    type Sleep = BoxFuture<'static, ()>;

    fn sleep(&self, pause: Duration) -> Self::Sleep {
        let clock = *self;
        Box::pin(async move { Clock::sleep(&clock, pause).await })
    }
}

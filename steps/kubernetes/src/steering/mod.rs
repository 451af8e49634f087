//! Steering a run from another machine. The lock carries two annotations: the run's record of itself, and what operators ask of it.
//!
//! The run reads and writes both as it renews the lock, so they need no request and no right of their own.

pub(crate) mod exchange;
mod left_out;
mod record;
mod remote;

pub use record::{Activity, Ending, PoolProgress, Progress, Question, RunRecord, Skips};
pub use remote::{Liveness, Sighting, SkipAnswer, approve, look, pause, skip};
use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(left_out::LeftOut)
}

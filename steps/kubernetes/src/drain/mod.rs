//! Emptying a node so that its workloads go on serving. The drains of one run decide together.

pub mod displaced;
mod empty;
mod evict;
mod floor;
pub mod guards;
mod losses;
pub(crate) mod notes;
pub(crate) mod order;
mod outgoing;
mod replacements;
mod round;
mod scales;
pub mod step;
#[cfg(test)]
mod tests;
mod volumes;
mod wait_displaced;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(step::Drain).with(wait_displaced::WaitDisplaced)
}

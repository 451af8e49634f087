//! What a drain does next, given the workloads and the run's other drains.

mod floor;
mod losses;
mod order;
mod replacements;
mod round;
#[cfg(test)]
mod tests;
mod volumes;

pub(crate) use floor::{Concession, Held};
pub(crate) use losses::{Consent, Losses};
pub(crate) use order::{Displacement, Displacements, Drains};
pub(crate) use replacements::awaited;
pub(crate) use round::{Eviction, Progress, Round, Rules, Wait};
pub(crate) use volumes::still_attached;

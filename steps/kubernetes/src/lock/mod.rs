//! The lock that lets one run at a time change a cluster.

pub mod check;
pub(crate) mod hold;
pub(crate) mod lease;
pub mod restoring;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.guarded_by(check::LockCheck).with(hold::Lock)
}

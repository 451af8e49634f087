//! The `kube/*`, `aks-engine/*`, `kubeadm/*`, `ssh/*`, `addon/*` and `http/*` steps of replank, and the clients that they use.
//!
//! Steps find their cluster through a [`Connection`] among the host's clients. What they decide is
//! kept apart, as pure functions, from what they send.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod addon;
mod aks_engine;
pub mod clients;
mod decide;
mod kube;
mod kubeadm;
mod probe;
mod ssh;

pub use addon::Shelf;
pub use aks_engine::generator::Generator;
pub use clients::{Connection, Settings};
pub use decide::apimodel::ApiModel;
pub use decide::manifest::objects_of;
pub use decide::minors::hops_through_minors;
pub use decide::room::family as quota_family;
pub use decide::workloads::WorkloadId;
pub use decide::workloads::readings::{Accepted, Count, Replicas, WorkloadReading};
use replank_engine::Registry;

/// Adds the steps of this crate, apart from those that a [`Shelf`] adds.
///
/// ```
/// let registry = replank_steps::register(replank_engine::Registry::core());
/// assert!(registry.declarations().any(|step| step.name == "kube/drain"));
/// ```
pub fn register(registry: Registry) -> Registry {
    let families = [
        probe::register,
        kube::register,
        aks_engine::register,
        addon::register,
        ssh::register,
        kubeadm::register,
    ];
    families.into_iter().fold(registry, |registry, register| register(registry))
}

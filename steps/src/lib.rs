//! The `kube/*`, `aks-engine/*` and `addon/*` steps of replank, and the clients that they use.
//!
//! Steps find their cluster through a [`Connection`] among the host's clients. What they decide is
//! kept apart, as pure functions, from what they send.

mod addon;
mod aks_engine;
pub mod clients;
mod decide;
mod kube;
mod probe;

pub use addon::Shelf;
pub use aks_engine::generator::Generator;
pub use clients::{Connection, Settings};
pub use decide::apimodel::ApiModel;
pub use decide::manifest::objects_of;
pub use decide::minors::hops_through_minors;
pub use decide::room::family as quota_family;
use replank_engine::Registry;

/// Adds the steps of this crate, apart from those that a [`Shelf`] adds.
///
/// ```
/// let registry = replank_steps::register(replank_engine::Registry::core());
/// assert!(registry.declarations().any(|step| step.name == "kube/drain"));
/// ```
pub fn register(registry: Registry) -> Registry {
    addon::register(aks_engine::register(kube::register(probe::register(registry))))
}

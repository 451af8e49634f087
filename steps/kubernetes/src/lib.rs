//! The `kube/*`, `addon/*`, `helm/*`, `ssh/*` and `http/*` steps of replank, for any Kubernetes cluster.
//!
//! Steps find their [`Cluster`] among the host's clients. What differs between one way of building a
//! cluster and another is behind [`ClusterKind`]. A kind's own steps use the same [`drain`] and [`guards`].
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod addon;
pub mod autoscaler;
pub mod client;
mod cluster;
pub mod control_plane;
pub mod drain;
pub mod files;
pub mod forecast;
pub mod guards;
pub mod helm;
pub mod inventory;
pub mod kind;
pub mod lock;
pub mod nodes;
pub mod objects;
pub mod plan;
mod probe;
pub mod records;
mod removed_apis;
mod rollout;
pub mod route;
pub mod ssh;
pub mod steering;
mod turns;
mod verify;
pub mod versions;
pub mod workloads;

pub use client::{Kube, KubeError};
pub use cluster::{Cluster, ClusterSettings};
pub use kind::ClusterKind;
use replank_engine::Registry;

/// The namespace of the control plane's pods and of replank's records.
pub const SYSTEM: Option<&str> = Some("kube-system");

/// Adds the steps of this crate, apart from those that an [`addon::Catalog`] adds.
///
/// ```
/// let registry = replank_kubernetes::register(replank_engine::Registry::core());
/// assert!(registry.declarations().any(|step| step.name == "kube/drain"));
/// ```
pub fn register(registry: Registry) -> Registry {
    let subjects = [
        addon::register,
        autoscaler::register,
        control_plane::register,
        drain::register,
        forecast::register,
        guards::register,
        helm::register,
        lock::register,
        nodes::register,
        objects::register,
        plan::register,
        probe::register,
        records::register,
        removed_apis::register,
        rollout::register,
        ssh::register,
        steering::register,
        turns::register,
        verify::register,
    ];
    subjects.into_iter().fold(registry, |registry, register| register(registry))
}

//! An Azure resource group and the Kubernetes cluster in it, simulated in memory.
//!
//! A [`Twin`] answers HTTP requests, so real clients run against it. It has no sockets, tasks or
//! threads: its world catches up with tokio's clock whenever someone asks it something. It keeps
//! its own record of [`Harm`], and misbehaves on request through [`Fault`].
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod arm;
mod delays;
mod description;
mod endpoint;
mod error;
mod exchange;
mod fault;
mod harm;
mod host;
mod json;
mod kube;
mod limits;
mod outage;
mod quantity;
mod record;
pub mod samples;
mod template;
mod twin;
mod workload;
mod world;

pub use delays::Delays;
pub use description::{
    CloudKind, Description, ForeignVm, GeneratorOutput, IdentitySystem, NodeSettings, NodeState,
    PoolSettings, Taint,
};
pub use endpoint::Endpoint;
pub use error::{ConnectionError, Error};
pub use fault::{Fault, Outcome};
pub use harm::{Harm, LocalData, ResourceKind};
pub use host::{CommandRecord, HostAnswer, HostCommand, PackageManager};
pub use limits::Limits;
pub use outage::{Outage, WorkloadName};
pub use quantity::parse_quantity;
pub use record::{Api, Machine, RequestRecord};
pub use samples::Sample;
pub use twin::Twin;
pub use workload::{AddonMode, Amount, Autoscaler, Budget, Workload, WorkloadKind};

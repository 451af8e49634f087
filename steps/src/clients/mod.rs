//! The ways to a cluster: Azure Resource Manager, the Kubernetes API, and the settings that open them.

pub mod arm;
mod connection;
mod kubernetes;

pub use connection::{AuthMethod, Connection, Settings, read_json};
pub use kubernetes::{Kube, KubeError, PatchType};

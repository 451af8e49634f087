//! The ways to a cluster: Azure Resource Manager, the Kubernetes API, SSH, and the settings that open them.

pub mod arm;
mod connection;
mod contact;
mod kubernetes;
mod ssh;
mod watch;

pub use connection::{AuthMethod, Connection, Settings, read_json};
pub use kubernetes::{Kube, KubeError, PatchType};
pub(crate) use ssh::Remote;
pub use ssh::{NodeAddress, RemoteCommand, Ssh, SshError, SshTransport};
pub(crate) use watch::{Change, Watch};

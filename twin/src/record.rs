//! What a twin tells about itself, apart from harm.

use std::time::Duration;

use serde::Serialize;

/// Which service a request went to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// A token endpoint.
    Login,
    /// Azure Resource Manager.
    Arm,
    /// The Kubernetes API.
    Kubernetes,
}

/// One request that the twin received. Bodies and headers are never kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RequestRecord {
    /// When, since the twin was built.
    pub at: Duration,
    /// To which service.
    pub api: Api,
    /// The HTTP method.
    pub method: String,
    /// The path, without the query.
    pub path: String,
    /// The answer's status, or none if the connection failed.
    pub status: Option<u16>,
    /// Whether it asked only for a check: a validation or a dry run.
    pub dry_run: bool,
    /// Whether it was a watch.
    pub watch: bool,
}

impl RequestRecord {
    /// Whether the request asked for a change, whatever came of it.
    pub fn changes(&self) -> bool {
        self.api != Api::Login && !self.dry_run && !matches!(&*self.method, "GET" | "HEAD")
    }
}

/// The truth about one machine, whatever its tags and its Node say.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Machine {
    /// Its name.
    pub name: String,
    /// Its pool, `master` for the control plane; none for another cluster's VM.
    pub pool: Option<String>,
    /// Whether it belongs to another cluster.
    pub foreign: bool,
    /// Its id, in Azure its `vmId`, which is new for each machine of this name.
    pub vm_id: String,
    /// The version of its kubelet, such as `1.34.3`, once it has one.
    pub version: Option<String>,
    /// The version of its API server, if it is a provisioned control-plane node.
    pub api_server_version: Option<String>,
    /// Whether it runs, and its own kubelet has made its Node Ready.
    pub ready: bool,
    /// Its availability zone.
    pub zone: Option<String>,
    /// The roles of its system-assigned identity, as `GUID on SCOPE`.
    pub roles: Vec<String>,
    /// The `extensionProfiles` that have run on it, in order, by what follows its name in their deployments'.
    pub extension_profiles: Vec<String>,
    /// The `uniqueId` of each data disk, other than pods' volumes.
    pub data_disks: Vec<String>,
}

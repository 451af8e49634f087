//! What sets one sample's files apart from another's.

pub(super) const MASTER: &str = "master";
pub(super) const CLIENT_ID: &str = "c11e4700-0000-4000-8000-000000000003";
pub(super) const CLIENT_SECRET: &str = "fake-client-secret-do-not-log";
pub(super) const ETCD_VERSION: &str = "3.3.25";
pub(super) const FIRST_MASTER_ADDRESS: &str = "10.240.255.5";
pub(super) const CUSTOM_SUBNET: &str = "/subscriptions/5b5c41b7-0000-4000-8000-000000000001/resourceGroups/network/providers/Microsoft.Network/virtualNetworks/company/subnets/kubernetes";
pub(super) const VM_SIZE: &str = "Standard_DS2_v2";

/// Each has a `{name}Certificate` and a `{name}PrivateKey`.
pub(super) const KEY_PAIRS: [&str; 6] =
    ["ca", "apiServer", "client", "kubeConfig", "etcdServer", "etcdClient"];

#[derive(Clone)]
pub(super) struct Shape<'a> {
    /// The DNS prefix, and so the resource group.
    pub name: &'a str,
    pub suffix: &'a str,
    pub on_hub: bool,
    pub masters: usize,
    pub pools: Vec<Pool<'a>>,
    pub autoscaler_mode: &'static str,
    pub identity: Identity,
    /// Whether masters and scale sets are spread over three zones.
    pub zones: bool,
    /// Whether disks are blobs.
    pub unmanaged: bool,
    /// Whether the network is the operator's own, in another resource group.
    pub custom_network: bool,
}

/// What the nodes sign in as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Identity {
    ServicePrincipal,
    System,
    User,
}

#[derive(Clone, Copy)]
pub(super) struct Pool<'a> {
    pub name: &'a str,
    pub count: usize,
    pub scale_set: bool,
    pub system: System,
    pub data_disks: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum System {
    Linux,
    Windows,
    /// Windows, deployed under the naming scheme that the generator no longer writes.
    EarlyWindows,
}

impl<'a> Pool<'a> {
    pub fn of(name: &'a str, count: usize) -> Self {
        Self { name, count, scale_set: false, system: System::Linux, data_disks: 0 }
    }

    pub fn scale_set(name: &'a str, count: usize) -> Self {
        Self { scale_set: true, ..Self::of(name, count) }
    }

    pub fn is_windows(&self) -> bool {
        self.system != System::Linux
    }
}

impl<'a> Shape<'a> {
    /// Linux VMs with managed disks, on a Hub.
    pub fn plain(name: &'a str, suffix: &'a str, masters: usize, pools: &[Pool<'a>]) -> Self {
        Self {
            name,
            suffix,
            on_hub: true,
            masters,
            pools: pools.to_vec(),
            autoscaler_mode: "EnsureExists",
            identity: Identity::ServicePrincipal,
            zones: false,
            unmanaged: false,
            custom_network: false,
        }
    }

    pub fn location(&self) -> &'static str {
        if self.on_hub { "local" } else { "westus2" }
    }

    pub fn prefix(&self, pool: &str) -> String {
        let suffix = self.suffix;
        match self.pools.iter().enumerate().find(|(_, it)| it.name == pool) {
            Some((at, Pool { system: System::Windows, .. })) => {
                format!("{}k8s{at:02}", &suffix[..4])
            }
            Some((at, Pool { system: System::EarlyWindows, .. })) => {
                format!("{}k8s9{at:02}", &suffix[..5])
            }
            Some((_, Pool { scale_set: true, .. })) => format!("k8s-{pool}-{suffix}-vmss"),
            _ => format!("k8s-{pool}-{suffix}-"),
        }
    }

    pub fn storage_profile(&self) -> &'static str {
        if self.unmanaged { "StorageAccount" } else { "ManagedDisks" }
    }
}

/// A stand-in for a key or certificate, easy to search output for.
pub(super) fn fake(field: &str) -> String {
    format!("fake-{field}-do-not-log")
}

pub(super) fn image(component: &str, version: &str) -> String {
    format!("registry.example/kubernetes/{component}:v{version}")
}

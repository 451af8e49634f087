//! What sets one sample's files apart from another's.

pub(super) const CLIENT_ID: &str = "c11e4700-0000-4000-8000-000000000003";
pub(super) const CLIENT_SECRET: &str = "fake-client-secret-do-not-log";
pub(super) const ETCD_VERSION: &str = "3.3.25";
pub(super) const FIRST_MASTER_ADDRESS: &str = "10.240.255.5";
pub(super) const VM_SIZE: &str = "Standard_DS2_v2";

/// Each has a `{name}Certificate` and a `{name}PrivateKey`.
pub(super) const KEY_PAIRS: [&str; 6] =
    ["ca", "apiServer", "client", "kubeConfig", "etcdServer", "etcdClient"];

pub(super) struct Shape {
    /// The DNS prefix, and so the resource group.
    pub name: &'static str,
    pub suffix: &'static str,
    pub on_hub: bool,
    pub masters: usize,
    pub pools: &'static [(&'static str, usize)],
    pub autoscaler_mode: &'static str,
}

impl Shape {
    pub fn location(&self) -> &'static str {
        if self.on_hub { "local" } else { "westus2" }
    }

    pub fn prefix(&self, pool: &str) -> String {
        format!("k8s-{pool}-{}-", self.suffix)
    }
}

/// A stand-in for a key or certificate, easy to search output for.
pub(super) fn fake(field: &str) -> String {
    format!("fake-{field}-do-not-log")
}

pub(super) fn image(component: &str, version: &str) -> String {
    format!("registry.example/kubernetes/{component}:v{version}")
}

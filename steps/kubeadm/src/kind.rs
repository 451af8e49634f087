//! kubeadm as a kind of cluster.

use async_trait::async_trait;
use replank_engine::Registry;
use replank_kubernetes::control_plane::{ApiServers, ControlPlane};
use replank_kubernetes::{ClusterKind, Kube, KubeError};

use crate::etcd::layout::Layout;
use crate::{control_plane, etcd, hosts, packages, plan, upgrade};

/// Clusters that kubeadm has built. Their nodes are upgraded in place, over SSH.
pub struct Kubeadm;

#[async_trait]
impl ClusterKind for Kubeadm {
    fn name(&self) -> &'static str {
        "kubeadm"
    }

    fn register(&self, registry: Registry) -> Registry {
        let subjects = [
            control_plane::register,
            etcd::register,
            hosts::register,
            packages::register,
            plan::register,
            upgrade::register,
        ];
        subjects.into_iter().fold(registry, |registry, register| register(registry))
    }

    fn node_keys(&self) -> &'static [&'static str] {
        &["kubeadm.alpha.kubernetes.io/"]
    }

    async fn control_plane(
        &self,
        kube: &Kube,
        api_servers: &ApiServers,
    ) -> Result<Option<Box<dyn ControlPlane>>, KubeError> {
        Ok(Layout::read(kube, api_servers).await?.map(|layout| Box::new(layout) as _))
    }
}

//! The `kubeadm/*` steps, a file each. They need a kubeconfig and SSH.

mod api_server;
mod cluster;
mod host;
mod inspect_control_plane;
mod plan;
mod restart_kubelet;
mod snapshot_etcd;
mod upgrade;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(inspect_control_plane::InspectControlPlane)
        .with(plan::Plan)
        .with(restart_kubelet::RestartKubelet)
        .with(snapshot_etcd::SnapshotEtcd)
        .with(upgrade::Upgrade)
}

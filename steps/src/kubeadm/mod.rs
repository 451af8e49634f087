//! The `kubeadm/*` steps, a file each. They need a kubeconfig and SSH.

mod addon_edits;
mod api_server;
mod cluster;
mod disk_space;
mod hand_edits;
mod host;
mod inspect_control_plane;
mod inspect_nodes;
mod inspect_programs;
mod node_lease;
mod plan;
mod read_host;
mod restart_kubelet;
mod roles;
mod run_package_manager;
mod snapshot_etcd;
mod upgrade;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry
        .with(inspect_control_plane::InspectControlPlane)
        .with(inspect_nodes::InspectNodes)
        .with(inspect_programs::InspectPrograms)
        .with(plan::Plan)
        .with(read_host::ReadHost)
        .with(restart_kubelet::RestartKubelet)
        .with(run_package_manager::RunPackageManager)
        .with(snapshot_etcd::SnapshotEtcd)
        .with(upgrade::Upgrade)
}

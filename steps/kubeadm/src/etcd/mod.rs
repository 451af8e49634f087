//! etcd under kubeadm, stacked or external.

pub(crate) mod external;
mod external_members;
pub(crate) mod layout;
mod snapshot_etcd;
pub(crate) mod stacked;

use replank_engine::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with(snapshot_etcd::SnapshotEtcd)
}

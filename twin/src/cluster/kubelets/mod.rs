//! The kubelets: each registers its Node, sends heartbeats, and runs its pods.

pub mod containers;
pub mod heartbeats;
mod mounts;
pub mod pods;
mod programs;
mod registration;
mod static_pods;

use super::{Boot, Cluster, Key, Kind};

impl Cluster {
    /// What runs on the machine whose kubelet speaks for this Node.
    pub(super) fn kubelet_of(&self, node: &str) -> Option<&Boot> {
        self.machines.get(node)?.running().filter(|boot| boot.registered_at.is_some())
    }

    /// Has the kubelet and the Node of this name looked at, after something happened to the machine.
    pub(super) fn requeue_node(&mut self, name: &str) {
        self.node_queue.wake([name.to_owned()]);
        self.audit.uncounted.insert(name.to_owned());
    }

    /// Only what has changed or is on its way is looked at, so a large cluster at rest costs nothing.
    pub(super) fn run_nodes(&mut self) {
        if let Some(seen) = self.changed_since_last_run("nodes", &[Kind::Node, Kind::Pod]) {
            self.store.nodes_affected_since(seen).iter().for_each(|name| self.requeue_node(name));
        }
        self.work_through(
            |cluster| &mut cluster.node_queue,
            |cluster, name| {
                let is_unregistered = cluster.run_kubelet(name);
                cluster.watch_node(&Key::global(name));
                is_unregistered
            },
        );
        for name in self.machines.control_plane_names.clone() {
            self.publish_mirror_pods(&name);
        }
    }
}

//! How long things take.

use std::time::Duration;

/// The simulated time that each slow thing takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delays {
    /// From a VM appearing as `Creating` until it runs.
    pub vm_create: Duration,
    /// From a VM's DELETE, which stops it at once, until it is gone.
    pub vm_delete: Duration,
    /// The provisioning extension. A control-plane node's etcd and API server are up at its end.
    pub extension: Duration,
    /// Deleting a disk.
    pub disk_delete: Duration,
    /// Deleting a NIC.
    pub nic_delete: Duration,
    /// How long a NIC stays reserved for its deleted VM.
    pub nic_reservation: Duration,
    /// Any other write: a NIC, a shared resource, tags, a validation.
    pub small_write: Duration,
    /// The `Retry-After` of long-running operations.
    pub retry_after: Duration,
    /// How long a token is good for.
    pub token_lifetime: Duration,
    /// From the end of provisioning until the kubelet registers.
    pub node_register: Duration,
    /// From registering until the Node is Ready.
    pub node_ready: Duration,
    /// How long a silent Node stays Ready.
    pub node_grace: Duration,
    /// How long the cloud controller takes to delete a not-Ready Node whose machine is missing.
    pub node_removal: Duration,
    /// How long pods tolerate an unreachable Node.
    pub unreachable_toleration: Duration,
    /// From `systemctl reboot` until the machine runs again.
    pub reboot: Duration,
    /// How long a static pod is down as kubeadm replaces it.
    pub static_pod: Duration,
    /// From a pod reaching a live node until it is Ready.
    pub pod_start: Duration,
    /// How long the pods of a deleted Node stay.
    pub pod_collection: Duration,
    /// How long a volume stays attached after its pod has gone.
    pub volume_detach: Duration,
    /// How long an operator takes to make a pod again, or to act on a cordon.
    pub operator: Duration,
    /// From a Service asking for a load balancer until it has an address.
    pub load_balancer: Duration,
    /// The period of the addon manager.
    pub addon_round: Duration,
    /// How long an autoscaler pod must have run before it removes anything.
    pub autoscaler_warm_up: Duration,
    /// How long the autoscaler takes to notice a new node.
    pub autoscaler_scan: Duration,
}

impl Default for Delays {
    /// The delays on public Azure. Azure Stack Hub differs in a `node_grace` of five minutes.
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            vm_create: seconds(300),
            vm_delete: seconds(96),
            extension: seconds(45),
            disk_delete: seconds(61),
            nic_delete: seconds(10),
            nic_reservation: seconds(180),
            small_write: seconds(3),
            retry_after: seconds(10),
            token_lifetime: seconds(3600),
            node_register: seconds(10),
            node_ready: seconds(20),
            node_grace: seconds(40),
            node_removal: seconds(5),
            unreachable_toleration: seconds(300),
            reboot: seconds(60),
            static_pod: seconds(40),
            pod_start: seconds(15),
            pod_collection: seconds(40),
            volume_detach: seconds(30),
            operator: seconds(30),
            load_balancer: seconds(60),
            addon_round: seconds(60),
            autoscaler_warm_up: seconds(600),
            autoscaler_scan: seconds(60),
        }
    }
}

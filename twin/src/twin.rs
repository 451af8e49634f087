//! The handle through which a twin is served, disturbed and inspected.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::arm::Gateway;
use crate::endpoint::Side;
use crate::json::Lookup;
use crate::kube::Balancer;
use crate::world::World;
use crate::{Description, Endpoint, Error, Fault, Harm, Machine, Outage, RequestRecord};

/// A simulated cluster. Clones share it.
///
/// It may outlive the runtime that it was built in: under another runtime's clock it carries on
/// from the last time that it saw.
#[derive(Clone)]
pub struct Twin(Arc<Mutex<State>>);

pub(crate) struct State {
    pub world: World,
    pub gateway: Gateway,
    pub balancer: Balancer,
    pub requests: Vec<RequestRecord>,
    /// The last reading of the clock, and whose clock it was.
    last_seen: (Option<tokio::runtime::Id>, Instant),
}

impl Twin {
    /// Builds the cluster, already up and settled. Call it inside a tokio runtime.
    pub fn new(description: Description) -> Result<Twin, Error> {
        Ok(Twin(Arc::new(Mutex::new(State {
            world: World::found(description)?,
            gateway: Gateway::default(),
            balancer: Balancer::default(),
            requests: Vec::new(),
            last_seen: (current_runtime(), Instant::now()),
        }))))
    }

    /// ARM, the token endpoints and `/metadata/endpoints`.
    pub fn cloud(&self) -> Endpoint {
        Endpoint { twin: self.clone(), side: Side::Cloud }
    }

    /// The API servers behind their load balancer. They ask for no credentials.
    pub fn kubernetes(&self) -> Endpoint {
        Endpoint { twin: self.clone(), side: Side::Kubernetes }
    }

    /// The load balancers of Services, by the address in a request's URL. These requests are not recorded.
    pub fn load_balancers(&self) -> Endpoint {
        Endpoint { twin: self.clone(), side: Side::LoadBalancers }
    }

    /// Whether this is the address of a Service's load balancer.
    pub fn has_load_balancer(&self, address: &str) -> bool {
        self.caught_up().world.service_at(address).is_some()
    }

    /// Creates or replaces Kubernetes objects, as if someone had done so earlier with kubectl.
    ///
    /// Any version that ever served a kind will do, and missing namespaces are made. Objects that
    /// were read from a cluster keep their owners. Pods take their usual time to start.
    pub fn load(&self, objects: impl IntoIterator<Item = serde_json::Value>) -> Result<(), Error> {
        crate::kube::load(&mut self.caught_up().world, objects.into_iter().collect())
    }

    /// Makes something go wrong, from now on.
    pub fn inject(&self, fault: Fault) {
        self.caught_up().world.inject(fault);
    }

    /// Ends every fault, and restarts etcd members that one stopped.
    ///
    /// VMs that were powered off or booted wrongly stay as they are, and tokens stay expired.
    pub fn clear_faults(&self) {
        self.caught_up().world.clear_faults();
    }

    /// Restarts the VM of this name from its OS disk, whether it runs or was powered off.
    ///
    /// It has a new boot id, and its kubelet adopts its Node or registers a new one.
    pub fn reboot(&self, vm: &str) {
        self.caught_up().world.reboot(vm);
    }

    /// Adds a member to etcd that never starts, as `etcdctl member add` does.
    pub fn add_etcd_member(&self) {
        self.caught_up().world.add_etcd_member();
    }

    /// Removes a member that never started, if etcd has one.
    pub fn remove_etcd_member(&self) {
        self.caught_up().world.remove_etcd_member();
    }

    /// The harm done so far, in order, followed by what is leaked or left paused right now.
    pub fn harm(&self) -> Vec<Harm> {
        self.caught_up().world.harm()
    }

    /// Every outage so far, in the order in which they began. DaemonSets, Jobs and bare pods have none.
    pub fn outages(&self) -> Vec<Outage> {
        self.caught_up().world.outages()
    }

    /// What the cluster's templates hold that the twin takes on trust, in words.
    pub fn taken_on_trust(&self) -> Vec<String> {
        let world = &self.caught_up().world;
        let types = world.cloud.types_not_modelled.iter();
        let stored = types.map(|name| format!("resources of type {name}, which are only stored"));
        let mut parameters = world.description.generated.parameters.field("parameters").members();
        let secrets = parameters
            .any(|(_, entry)| entry.field("reference").is_object())
            .then(|| "parameters from a key vault, whose secrets are taken to exist".to_owned());
        stored.chain(secrets).collect()
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<RequestRecord> {
        self.caught_up().requests.clone()
    }

    /// Every VM in the resource group, by name.
    pub fn machines(&self) -> Vec<Machine> {
        self.caught_up().world.machines()
    }

    /// The names of the snapshots in the resource group, in order.
    pub fn snapshots(&self) -> Vec<String> {
        self.caught_up().world.cloud.snapshots.values().map(|it| it.name.clone()).collect()
    }

    /// How many VMs have been made since the start, whether or not they are still there.
    pub fn vms_made(&self) -> usize {
        self.caught_up().world.cloud.vms_made
    }

    /// The simulated time since the twin was built.
    pub fn elapsed(&self) -> Duration {
        self.caught_up().world.clock.elapsed()
    }

    /// The fewest running, Ready machines that `pool` ever had; for `master`, etcd members.
    pub fn fewest_ready(&self, pool: &str) -> usize {
        self.caught_up().world.fewest_ready(pool)
    }

    pub(crate) fn caught_up(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Each paused runtime has a clock of its own, and outside a runtime there is only the
        // wall clock: readings of two clocks cannot be compared.
        if let Some(runtime) = current_runtime() {
            let now = Instant::now();
            let (last_runtime, last) =
                std::mem::replace(&mut state.last_seen, (Some(runtime), now));
            if last_runtime == Some(runtime) {
                state.world.advance(now.saturating_duration_since(last));
            }
        }
        state
    }
}

fn current_runtime() -> Option<tokio::runtime::Id> {
    tokio::runtime::Handle::try_current().ok().map(|handle| handle.id())
}

impl fmt::Debug for Twin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Twin").finish_non_exhaustive()
    }
}

//! The state of the cloud and the cluster, and the rules by which it changes.
//!
//! Nothing here queues events. Each rule looks at the state and acts if its time has come, or
//! else sets an alarm on the clock; `settle` applies every rule after a change and at each alarm.

mod admission;
mod agenda;
mod audit;
mod autoscaler;
mod availability;
mod blobs;
mod budgets;
mod calico_node;
mod claims;
mod clock;
mod cloud;
mod cloud_error;
mod containers;
mod daemons;
mod defaults;
mod definitions;
mod deletion;
mod deployment;
mod disks;
mod etcd_members;
mod extension_profiles;
mod faults;
mod first_reboot;
mod followers;
mod founding;
mod guest;
mod history;
mod hosts;
mod ids;
mod jobs;
mod kinds;
mod limits;
mod losses;
mod manifests;
mod mounts;
mod node_settings;
mod nodes;
mod operators;
mod ownership;
mod plan;
mod pod_index;
mod pods;
mod provision;
mod quotas;
mod recent;
mod removal;
mod replica_sets;
mod roles;
mod rollouts;
mod scale_sets;
mod scheduler;
mod selector;
mod services;
mod snapshots;
mod stateful_sets;
mod store;
mod tags;
mod volumes;
mod web_server;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) use self::admission::Denial;
use self::agenda::Agenda;
pub(crate) use self::blobs::{STORAGE_ACCOUNT, account_key};
pub(crate) use self::budgets::Verdict;
use self::clock::Clock;
pub(crate) use self::cloud::{
    Cloud, DISK, Disk, EXTENSION, NIC, Nic, Provisioning, SNAPSHOT, VM, Vm, cloud_key,
};
pub(crate) use self::cloud_error::CloudError;
pub(crate) use self::daemons::TEMPLATE_GENERATION;
pub(crate) use self::defaults::fill_defaults;
pub(crate) use self::deployment::{Deployment, Progress};
use self::faults::Faults;
use self::guest::Guest;
pub(crate) use self::guest::{MASTER, release_of};
use self::hosts::Hosts;
pub(crate) use self::hosts::innermost;
pub(crate) use self::ids::Ids;
pub(crate) use self::kinds::Kind;
pub(crate) use self::limits::SIZES;
pub(crate) use self::manifests::namespace;
pub(crate) use self::plan::{check_api_version, is_modelled};
pub(crate) use self::roles::{ROLE_ASSIGNMENT, RoleAssignment};
pub(crate) use self::scale_sets::{SCALE_SET, ScaleSet, base36};
pub(crate) use self::selector::Selector;
pub(crate) use self::services::Unanswered;
pub(crate) use self::snapshots::Snapshot;
pub(crate) use self::store::{HOSTNAME, Key, Store};
pub(crate) use self::tags::checked_tags;
use crate::{Description, Harm};

pub(crate) struct World {
    pub description: Description,
    pub clock: Clock,
    pub ids: Ids,
    pub cloud: Cloud,
    pub store: Store,
    pub faults: Faults,
    pub hosts: Hosts,
    timers: Timers,
    losses: losses::Losses,
    origin: Origin,
    /// While the cluster is first deployed, etcd takes in members and nothing counts as harm.
    founding: bool,
    had_quorum: bool,
    /// The major and minor version that etcd's members have agreed on.
    pub etcd_cluster_version: (u32, u32),
    /// When each member that never started was removed.
    etcd_removals: Vec<Duration>,
    harm: Vec<Harm>,
    availability: availability::Availability,
    /// Of all the kubelets and API servers that have booted.
    oldest_release: (u32, u32),
    /// The names whose kubelet or Node is on its way to another state.
    restless_nodes: Agenda<String>,
    /// The deployments that run.
    deploying: Agenda<String>,
    /// The moments at which a resource that is being deleted will be gone.
    removals: BTreeSet<Duration>,
    /// By pool: the machines that are running and Ready, as of the last count.
    serving: BTreeMap<String, BTreeSet<String>>,
    /// The machines for which that may have changed since.
    uncounted: BTreeSet<String>,
    fewest_ready: BTreeMap<String, usize>,
}

/// What the controllers and kubelets remember outside the API's objects.
#[derive(Default)]
struct Timers {
    /// By Node: since when no kubelet has spoken for it.
    silent: BTreeMap<String, Duration>,
    /// By Node: since when it is not Ready and has no VM.
    abandoned: BTreeMap<String, Duration>,
    pods: BTreeMap<Key, pods::PodTimers>,
    /// The pods that a kubelet or the collector may have to act on. The rest are not looked at.
    restless: Agenda<Key>,
    /// By controller: the store's revision when it last looked.
    seen: BTreeMap<&'static str, u64>,
    /// By DaemonSet.
    daemons: BTreeMap<Key, daemons::Spread>,
    /// By Deployment.
    rollouts: BTreeMap<Key, rollouts::Rollout>,
    /// The Deployments that have news, or a deadline for their progress.
    deployments: Agenda<Key>,
    /// By Service: since when it waits for its load balancer.
    balancers: BTreeMap<Key, Duration>,
    /// By persistent volume, and then by path: what containers have written.
    files: BTreeMap<String, BTreeMap<String, String>>,
    attachments: volumes::Attachments,
    unbound: claims::Unbound,
    scheduler: scheduler::Scheduler,
    operators: operators::Operators,
    /// By Job.
    jobs: BTreeMap<Key, jobs::Tally>,
    /// The workloads whose last new pod admission refused.
    refused: BTreeMap<(Kind, Key), workloads::Retry>,
    /// The addon manager's next round, while it has something to put right.
    addon_round: Option<Duration>,
}

/// The cluster as it was at the start.
#[derive(Default)]
struct Origin {
    version: String,
    pool_sizes: BTreeMap<String, usize>,
    family_cores: BTreeMap<String, usize>,
    /// By master: the disk that holds its etcd member.
    etcd_disks: BTreeMap<String, String>,
    /// By Deployment: its replicas.
    autoscalers: BTreeMap<Key, u32>,
}

impl World {
    pub fn advance(&mut self, by: Duration) {
        let limit = self.clock.after(by);
        while self.clock.step_towards(limit) {
            self.settle();
        }
    }

    /// Lets everything that is due now happen. Call it after every change.
    pub fn settle(&mut self) {
        self.finish_removals();
        self.start_instances();
        self.run_deployments();
        self.run_first_reboots();
        self.run_hosts();
        self.end_doomed_api_servers();
        self.end_doomed_kubelets();
        self.raise_etcd_cluster_version();
        self.settle_cluster();
    }

    /// The same, after a change to Kubernetes objects alone.
    pub fn settle_cluster(&mut self) {
        // Controllers need the API as much as anyone does.
        while self.api_works() {
            let before = self.store.revision();
            self.run_nodes();
            self.run_addon_manager();
            self.establish_definitions();
            self.empty_namespaces();
            self.keep_deployments();
            self.keep_replicas();
            self.keep_stateful_sets();
            self.keep_daemons();
            self.keep_jobs();
            self.run_operators();
            self.bind_claims();
            self.schedule_pods();
            self.attach_volumes();
            self.run_pods();
            self.keep_services();
            self.run_autoscaler();
            if self.store.revision() == before {
                break;
            }
        }
        self.take_stock();
    }
}

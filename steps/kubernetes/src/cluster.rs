//! One cluster, as all the steps of a process share it.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::config::Kubeconfig;
use replank_engine::host::Clock;
use replank_engine::{Context, RunState, StepError};
use tokio::sync::{Mutex, OnceCell};

use crate::client::contact::Contact;
use crate::client::{ApiAccess, Credential, WriteWatchers};
use crate::drain::order::Drains;
use crate::guards::finished::Finished;
use crate::lock::check::check_lock_with;
use crate::lock::hold::LockState;
use crate::nodes::poll::NodePoll;
use crate::steering::Progress;
use crate::steering::exchange::Exchange;
use crate::workloads::cache::WorkloadCache;
use crate::workloads::replica_watch::ReplicaWatch;
use crate::{ClusterKind, Kube};

/// Every rerun waits this long during an outage, before its first step.
const UID_LIMIT: Duration = Duration::from_secs(5);

/// What the command line knows of a cluster before it is asked.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ClusterSettings {
    /// The kinds that it may be of. The first that recognises it counts.
    pub kinds: Vec<Arc<dyn ClusterKind>>,
    /// Whether the API is reached through a tunnel or a proxy, so that a refused connection says nothing of the cluster.
    pub api_is_relayed: bool,
    /// No flag names a cluster, so there is no lock to look at.
    pub without_cluster: bool,
    /// Its kubeconfig, if it has one.
    pub access: Option<Arc<dyn ApiAccess>>,
    /// Tells how far a run has come, for the record that `replank status` reads in the cluster.
    pub progress: Option<fn(&RunState, Timestamp) -> Progress>,
}

type OpenKube = Box<dyn Fn() -> BoxFuture<'static, Result<kube::Client, StepError>> + Send + Sync>;

/// The Kubernetes client, which is opened when a step first needs it, and what the steps agree on.
pub struct Cluster {
    pub(crate) settings: ClusterSettings,
    open_kube: OpenKube,
    kube: OnceCell<kube::Client>,
    credential: Arc<Credential>,
    pub(crate) contact: Arc<Contact>,
    /// Held while a control-plane node is down, so that no workflow can take two at once.
    pub(crate) control_plane_turn: Mutex<()>,
    /// Held while the autoscaler is changed, so that keeping it paused cannot race with resuming it.
    pub(crate) autoscaler_turn: Mutex<()>,
    /// The workers that this run is taking down, which count towards `max_unavailable` before they are seen to be down.
    pub(crate) reserved_nodes: Mutex<BTreeSet<String>>,
    /// Held while the record of the nodes' turns is read and written back.
    pub(crate) writing_turns: Mutex<()>,
    pub(crate) lock: Mutex<LockState>,
    pub(crate) finished: Mutex<Finished>,
    pub(crate) node_poll: Mutex<NodePoll>,
    pub(crate) workloads: Mutex<WorkloadCache>,
    drains: std::sync::Mutex<Drains>,
    exchange: std::sync::Mutex<Exchange>,
    pub(crate) replica_watch: ReplicaWatch,
    pub(crate) write_watchers: Arc<WriteWatchers>,
}

impl Cluster {
    /// `open_kube` makes the Kubernetes client, whose own retries must be off.
    pub fn new<F>(
        settings: ClusterSettings,
        open_kube: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<kube::Client, StepError>> + Send + 'static,
    {
        let advice = settings.kinds.iter().filter_map(|kind| kind.advice_on_expiry()).collect();
        Self {
            credential: Arc::new(Credential::new(settings.access.clone(), advice)),
            settings,
            open_kube: Box::new(move || Box::pin(open_kube())),
            kube: OnceCell::new(),
            contact: Arc::default(),
            control_plane_turn: Mutex::default(),
            finished: Mutex::default(),
            autoscaler_turn: Mutex::default(),
            writing_turns: Mutex::default(),
            reserved_nodes: Mutex::default(),
            lock: Mutex::default(),
            node_poll: Mutex::default(),
            workloads: Mutex::default(),
            drains: std::sync::Mutex::default(),
            exchange: std::sync::Mutex::default(),
            replica_watch: ReplicaWatch::default(),
            write_watchers: Arc::default(),
        }
    }

    /// The cluster of the step's host.
    pub fn of(context: &Context) -> Result<&Self, StepError> {
        context
            .host()
            .client()
            .ok_or_else(|| StepError::failed("this run has no connection to a cluster"))
    }

    /// The drains that this process has under way.
    pub(crate) fn drains(&self) -> std::sync::MutexGuard<'_, Drains> {
        self.drains.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What this process tells those who steer it.
    pub(crate) fn exchange(&self) -> std::sync::MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The keys on Nodes that any of its possible kinds sets.
    pub(crate) fn node_keys(&self) -> Vec<&'static str> {
        self.settings.kinds.iter().flat_map(|kind| kind.node_keys()).copied().collect()
    }

    /// Whether a refused connection says nothing of the cluster.
    pub fn api_is_relayed(&self) -> bool {
        self.settings.api_is_relayed
    }

    /// How the operator reaches its API.
    pub fn access(&self) -> Option<&dyn ApiAccess> {
        self.settings.access.as_deref()
    }

    /// From now on, every step of this process and every program that one starts uses this kubeconfig.
    pub async fn switch_to(&self, kubeconfig: Kubeconfig) -> Result<(), StepError> {
        let access =
            self.access().ok_or_else(|| StepError::failed("this run has no kubeconfig"))?;
        self.credential.replace(access.switch_to(kubeconfig).await?);
        Ok(())
    }

    /// The UID of `kube-system`, for a run that has reached this address before. It asks once.
    pub(crate) async fn ask_known_address_for_uid(&self, clock: Clock) -> Option<String> {
        self.contact.note_earlier_answer();
        let client = self.kube.get_or_try_init(&self.open_kube).await.ok()?;
        let namespaces = kube::Api::<Namespace>::all(client.clone());
        clock.timeout(UID_LIMIT, namespaces.get("kube-system")).await.ok()?.ok()?.metadata.uid
    }

    pub(crate) fn has_cluster(&self) -> bool {
        !self.settings.without_cluster
    }
}

impl Kube {
    /// The client of the step's cluster, which reports its waits as the step's.
    pub async fn of(context: &Context) -> Result<Self, StepError> {
        let cluster = Cluster::of(context)?;
        let client = cluster.kube.get_or_try_init(&cluster.open_kube).await?;
        let (contact, watchers) = (cluster.contact.clone(), cluster.write_watchers.clone());
        let credential = cluster.credential.clone();
        Ok(Self::new(
            client.clone(),
            credential,
            context.clone(),
            contact,
            watchers,
            check_lock_with,
        ))
    }
}

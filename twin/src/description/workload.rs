//! What runs in the cluster at the start.

use std::time::Duration;

/// An application, whose pods carry the label `app={name}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workload {
    /// The name of its Deployment, DaemonSet or pod, and of its budget.
    pub name: String,
    /// Its namespace, which is created if need be.
    pub namespace: String,
    /// What keeps its pods.
    pub kind: WorkloadKind,
    /// Its PodDisruptionBudget.
    pub budget: Option<Budget>,
    /// Whether its pods have an `emptyDir` volume.
    pub empty_dir: bool,
    /// How long a pod takes to stop.
    pub grace_period: Duration,
    /// The only pool of workers that it runs in.
    pub pool: Option<String>,
    /// Whether its pods attach a persistent volume to their node.
    pub volume: bool,
    /// Whether it tolerates the control plane's taint. Unless it has a pool, it then runs only there.
    pub on_control_plane: bool,
}

/// What keeps a workload's pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkloadKind {
    /// A Deployment.
    Deployment {
        /// How many pods it keeps.
        replicas: u32,
    },
    /// A pod on every node, whatever its taints.
    DaemonSet,
    /// One pod that nothing recreates.
    BarePod,
}

/// A PodDisruptionBudget.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Budget {
    /// `minAvailable`.
    MinAvailable(Amount),
    /// `maxUnavailable`.
    MaxUnavailable(Amount),
}

/// A number of pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    /// Exactly so many.
    Count(u32),
    /// A share of the replicas, rounded up.
    Percent(u32),
}

/// The Deployment `kube-system/cluster-autoscaler`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Autoscaler {
    /// The count in the addon's file, and at the start.
    pub replicas: u32,
    /// How the addon manager treats it.
    pub mode: AddonMode,
}

/// The label `addonmanager.kubernetes.io/mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddonMode {
    /// Recreated if deleted, and otherwise left alone.
    EnsureExists,
    /// Its replicas are also put back every round.
    Reconcile,
}

impl Workload {
    /// A Deployment in the namespace `default`.
    pub fn deployment(name: &str, replicas: u32) -> Self {
        Self::new(name, WorkloadKind::Deployment { replicas })
    }

    /// A DaemonSet in the namespace `default`.
    pub fn daemon_set(name: &str) -> Self {
        Self::new(name, WorkloadKind::DaemonSet)
    }

    /// A pod without a controller in the namespace `default`.
    pub fn bare_pod(name: &str) -> Self {
        Self::new(name, WorkloadKind::BarePod)
    }

    /// The same workload under a budget.
    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// The same workload in another namespace.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    /// The same workload, kept to one pool.
    pub fn in_pool(self, pool: &str) -> Self {
        Self { pool: Some(pool.to_owned()), ..self }
    }

    /// The same workload on the control plane, whose taint it tolerates.
    pub fn on_control_plane(self) -> Self {
        Self { on_control_plane: true, ..self }
    }

    fn new(name: &str, kind: WorkloadKind) -> Self {
        Self {
            name: name.to_owned(),
            namespace: "default".to_owned(),
            kind,
            budget: None,
            empty_dir: false,
            grace_period: Duration::from_secs(30),
            pool: None,
            volume: false,
            on_control_plane: false,
        }
    }
}

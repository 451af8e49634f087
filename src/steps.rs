//! What a step of your own can use.

pub use replank_aks_engine as aks_engine;
use replank_aks_engine::Azure;
use replank_aks_engine::azure::Arm;
use replank_engine::{Context, StepError};
pub use replank_kubeadm as kubeadm;
pub use replank_kubernetes as kubernetes;
use replank_kubernetes::Kube;

/// The clients of a step's cluster. Each reports its waits as the step's, and keeps to the cluster's lock.
pub struct Connection;

impl Connection {
    /// The Kubernetes API.
    pub async fn kube(context: &Context) -> Result<Kube, StepError> {
        Kube::of(context).await
    }

    /// Azure Resource Manager, for an aks-engine cluster.
    pub async fn arm(context: &Context) -> Result<Arm, StepError> {
        Azure::arm(context).await
    }

    /// Lets this step write to Azure while the Kubernetes API is down.
    pub fn allow_changes_without_api(context: &Context) -> Result<(), StepError> {
        Azure::allow_changes_without_api(context)
    }
}

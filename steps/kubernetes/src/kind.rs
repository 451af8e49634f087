//! The trait for a kind of cluster.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use replank_engine::{Context, Registry, StepError, TimeSpan};

use crate::control_plane::{ApiServers, ControlPlane};
use crate::{Kube, KubeError};

/// One way of building a cluster, and what replank needs to know to upgrade it.
#[async_trait]
pub trait ClusterKind: Send + Sync + 'static {
    /// What users call it.
    fn name(&self) -> &'static str;

    /// Adds its own steps.
    fn register(&self, registry: Registry) -> Registry;

    /// How its control plane is asked. `None` if this cluster is of another kind.
    async fn control_plane(
        &self,
        kube: &Kube,
        api_servers: &ApiServers,
    ) -> Result<Option<Box<dyn ControlPlane>>, KubeError>;

    /// The keys of the labels, annotations and taints that it gives Nodes, which no successor inherits.
    /// A trailing `/` stands for a whole prefix.
    fn node_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// How long a drain may take by default, where the usual limit is too short.
    fn drain_timeout(&self, _context: &Context) -> Result<Option<TimeSpan>, StepError> {
        Ok(None)
    }

    /// The addons' manifests that it gives a control-plane node, by file name.
    ///
    /// They are those of the templates in `template_dir`, or else those of the version that runs.
    fn addon_manifests(
        &self,
        _context: &Context,
        _template_dir: Option<&Path>,
    ) -> Result<BTreeMap<String, String>, StepError> {
        Ok(BTreeMap::new())
    }
}

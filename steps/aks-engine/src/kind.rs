//! aks-engine as a kind of cluster.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use replank_engine::{Context, Registry, StepError, TimeSpan};
use replank_kubernetes::control_plane::{ApiServers, ControlPlane};
use replank_kubernetes::{ClusterKind, Kube, KubeError};

use crate::control_plane::{Masters, is_master_name};
use crate::{
    ApiModel, Azure, apimodel, capacity, disks, inventory, plan, restore, scale_set, templates, vm,
};

/// Clusters that aks-engine or acs-engine has built, on Azure Stack Hub or Azure. Their machines are replaced.
pub struct AksEngine;

#[async_trait]
impl ClusterKind for AksEngine {
    fn name(&self) -> &'static str {
        "aks-engine"
    }

    fn register(&self, registry: Registry) -> Registry {
        let subjects = [
            apimodel::register,
            capacity::register,
            disks::register,
            inventory::register,
            plan::register,
            restore::register,
            scale_set::register,
            templates::register,
            vm::register,
        ];
        subjects.into_iter().fold(registry, |registry, register| register(registry))
    }

    fn node_keys(&self) -> &'static [&'static str] {
        &[
            "accelerator",
            "agentpool",
            "kubernetes.azure.com/",
            "node-role.kubernetes.io/agent",
            "storageprofile",
            "storagetier",
        ]
    }

    async fn control_plane(
        &self,
        kube: &Kube,
        api_servers: &ApiServers,
    ) -> Result<Option<Box<dyn ControlPlane>>, KubeError> {
        let is_ours =
            Azure::has_api_model(kube.context()) || api_servers.keys().any(|it| is_master_name(it));
        Ok(is_ours.then(|| Box::new(Masters) as _))
    }

    /// As in aks-engine. On Hub a disk is slow to move to another VM, and a budget waits for each.
    fn drain_timeout(&self, context: &Context) -> Result<Option<TimeSpan>, StepError> {
        let is_on_hub = Azure::has_api_model(context) && ApiModel::of(context)?.is_on_hub();
        Ok(is_on_hub.then(|| TimeSpan::minutes(60)))
    }

    fn addon_manifests(
        &self,
        context: &Context,
        template_dir: Option<&Path>,
    ) -> Result<BTreeMap<String, String>, StepError> {
        templates::addon_files::addon_files(context, template_dir)
    }
}

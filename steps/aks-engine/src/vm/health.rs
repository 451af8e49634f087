//! Evidence on a VM that has been rebuilt.

use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use replank_engine::{StepError, Version};
use replank_kubernetes::control_plane::members::{Ports, etcd_cluster_version, look_at_members};
use replank_kubernetes::nodes::api::obstacle_to_service;
use replank_kubernetes::nodes::state::kubelet_version;
use replank_kubernetes::{Cluster, Kube, KubeError};

use super::guarded::GuardedVm;
use crate::ApiModel;
use crate::names::master_names;

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// What a new machine is held to.
#[derive(Clone, Copy)]
pub(crate) struct HealthCriteria<'a> {
    pub target: &'a Version,
    /// How long it may take to come up. It gets no time to recover from a relapse.
    pub start_up: Duration,
    pub healthy_for: Duration,
    /// The operator vouches for the link, so a lone control-plane node that gives no answer is broken.
    pub silence_counts: bool,
}

impl GuardedVm<'_> {
    /// What is wrong with the machine, or `None` if it is healthy. No answer is an error, and never evidence.
    pub async fn evidence(
        &self,
        criteria: HealthCriteria<'_>,
    ) -> Result<Option<String>, StepError> {
        let clock = self.context.clock();
        let (start_up, mut healthy) = (clock.deadline(criteria.start_up), None);
        loop {
            self.context.waiting(format!("a verdict on the new {}", self.name));
            match self.fault(criteria).await? {
                Some(fault) if healthy.is_some() || start_up.has_passed() => {
                    return Ok(Some(fault));
                }
                None if healthy
                    .get_or_insert(clock.deadline(criteria.healthy_for))
                    .has_passed() =>
                {
                    return Ok(None);
                }
                _ => clock.sleep(LOOK_EVERY).await,
            }
        }
    }

    async fn fault(
        &self,
        HealthCriteria { target, silence_counts, .. }: HealthCriteria<'_>,
    ) -> Result<Option<String>, StepError> {
        let (kube, is_lone) = (Kube::of(self.context).await?, self.is_lone_master()?);
        let is_direct = !Cluster::of(self.context)?.api_is_relayed();
        let node = match kube.get::<Node>(None, &self.name).await {
            // A refusal shows a sound link, unless a tunnel or a proxy may have sent it. A gateway sends no 500.
            Err(error @ KubeError::NoAnswer { refused, .. })
                if is_lone && (refused && is_direct || silence_counts) =>
            {
                return Ok(Some(error.to_string()));
            }
            Err(KubeError::Status { status, .. })
                if is_lone && (status.code == 500 || status.code > 500 && silence_counts) =>
            {
                return Ok(Some(status.message));
            }
            answer => answer?,
        };
        let masters = if self.slot.is_master() { std::slice::from_ref(&self.name) } else { &[] };
        let member = look_at_members(&kube, masters, Ports::default()).await?.pop();
        if let Some(node) = &node
            && let Some(obstacle) = obstacle_to_service(&kube, node).await?
        {
            return Ok(Some(format!("its Node {obstacle}")));
        }
        Ok(match (node, member) {
            (None, _) => Some("its Node is missing".into()),
            (Some(node), _) if kubelet_version(&node).as_ref() != Some(target) => {
                Some(format!("its kubelet does not run {target}"))
            }
            (_, Some(member)) if !member.is_healthy() => Some(member.problems.join(", ")),
            (_, Some(member)) if member.version.as_ref() != Some(target) => {
                Some(format!("its API server does not run {target}"))
            }
            _ => None,
        })
    }

    /// The version that etcd speaks, by the first control-plane node that tells. Before 3.4 none does.
    pub async fn spoken_etcd_version(&self) -> Result<Option<Version>, StepError> {
        let kube = Kube::of(self.context).await?;
        for master in master_names(&self.slot.suffix, ApiModel::of(self.context)?.masters) {
            if let Some(version) = etcd_cluster_version(&kube, &master, Ports::default()).await {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }
}

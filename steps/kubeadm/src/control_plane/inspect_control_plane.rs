//! `kubeadm/inspect-control-plane`.

use std::time::Duration;

use futures::future::join_all;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError};
use replank_kubernetes::Kube;
use replank_kubernetes::guards::sparing::guard_quorum;
use replank_kubernetes::nodes::api::existing_node;
use replank_kubernetes::ssh::Remote;

use super::progress::cluster_config;
use super::static_pods::{MANIFESTS, manifest_images};
use crate::etcd::external;
use crate::hosts::host::manifest_lines;

const STRAYS: &str = "stray_manifests";
const PATIENCE: Duration = Duration::from_secs(5);

/// The checks `quorum`, `stray_manifests` (a second file for a static pod, which keeps kubeadm from replacing it), and for an external etcd
/// `external_etcd` and `etcd_health`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The control-plane nodes on which kubeadm is going to run, in order.
    nodes: Vec<String>,
    /// Those that an earlier run left half done, which go on whatever the quorum.
    #[serde(default)]
    under_way: Vec<String>,
    /// Whether the run is going to take a snapshot of etcd.
    #[serde(default)]
    etcd_snapshot: bool,
}

pub(super) struct InspectControlPlane;

impl Step for InspectControlPlane {
    const NAME: &'static str = "kubeadm/inspect-control-plane";
    const EFFECT: Effect = Effect::Reads;
    const CHECKS: &'static [&'static str] =
        &["etcd_health", "external_etcd", "quorum", "stray_manifests"];
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Some(first) = inputs.nodes.first() else { return Ok(Findings::default()) };
        let kube = Kube::of(context).await?;
        let mut findings = Vec::new();
        if let Some(etcd) = cluster_config(&kube).await?.external_etcd() {
            findings.extend(inputs.etcd_snapshot.then(|| {
                Blocker.finding(
                    external::CHECK,
                    "etcd",
                    "kubeadm does not run it, so replank cannot take its snapshot",
                    "take a snapshot yourself, and give --set etcd_snapshot=false",
                )
            }));
            findings.extend(external::findings(&kube, &etcd, &[], Warning).await?);
        }
        if !inputs.under_way.contains(first) {
            let quorum = guard_quorum(context, first).await.err();
            findings.extend(quorum.map(|error| Blocker.unless_refused("quorum", "etcd", error)));
        }
        for (name, found) in inputs
            .nodes
            .iter()
            .zip(join_all(inputs.nodes.iter().map(|it| strays(context, &kube, it))).await)
        {
            findings.extend(
                found.unwrap_or_else(|error| vec![Warning.unless_refused(STRAYS, name, error)]),
            );
        }
        Ok(Findings::from_iter(findings))
    }
}

async fn strays(context: &Context, kube: &Kube, name: &str) -> Result<Vec<Finding>, StepError> {
    let remote = Remote::of_node(context, &existing_node(kube, name).await?)?;
    let lines = manifest_lines(&remote.retrying_for(PATIENCE)).await?;
    let strays = manifest_images(&lines).into_iter().filter(|image| image.is_stray());
    Ok(Vec::from_iter(strays.map(|image| {
        let problem = format!(
            "{MANIFESTS}/{} also describes {}, so the kubelet may never start the new one",
            image.file, image.component
        );
        Blocker.finding(STRAYS, name, problem, "move that file out of the folder")
    })))
}

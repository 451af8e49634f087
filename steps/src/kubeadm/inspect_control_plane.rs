//! `kubeadm/inspect-control-plane`.

use std::time::Duration;

use futures::future::join_all;
use replank_engine::Severity::{Blocker, Warning};
use replank_engine::{Context, Effect, Finding, Findings, Step, StepError};

use super::host::manifest_lines;
use crate::Connection;
use crate::clients::{Kube, Remote};
use crate::decide::kubeadm::{MANIFESTS, has_external_etcd, manifest_images};
use crate::kube::{api_server_pods, existing_node, guard_quorum};

const STRAYS: &str = "stray_manifests";
const PATIENCE: Duration = Duration::from_secs(5);

/// The checks `quorum`, `stray_manifests` (a second file for a static pod, which keeps kubeadm from replacing it) and `external_etcd`.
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
    type Inputs = Inputs;
    type Outputs = Findings;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Findings, StepError> {
        let Some(first) = inputs.nodes.first() else { return Ok(Findings::default()) };
        let kube = Connection::kube(context).await?;
        let mut findings = Vec::new();
        if api_server_pods(&kube).await?.values().any(has_external_etcd) {
            findings.push(if inputs.etcd_snapshot { Blocker } else { Warning }.finding(
                "external_etcd",
                "etcd",
                "it runs outside the control-plane nodes, where replank neither checks it nor takes its snapshot",
                "take a snapshot yourself, and give --set etcd_snapshot=false",
            ));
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

//! `kube/note-finished`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError, Version};

use super::finished::note_finished;
use crate::Kube;
use crate::nodes::state::{is_ready, kubelet_version};

/// Counts Ready nodes among those that this run has finished, as `kube/wait-node` does for one.
///
/// While a finished node is not Ready, or a finished control-plane node is not healthy, no step drains, deletes, restarts or reboots a node that serves.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Those whose kubelets run this version.
    version: Option<Version>,
    /// Those with these names.
    #[serde(default)]
    nodes: Vec<String>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Their names.
    nodes: Vec<String>,
}

pub(super) struct NoteFinished;

impl Step for NoteFinished {
    const NAME: &'static str = "kube/note-finished";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let mut nodes = Vec::new();
        if inputs.version.is_some() || !inputs.nodes.is_empty() {
            let all = Kube::of(context).await?.list::<Node>(None, &[]).await?;
            let named = BTreeSet::from_iter(inputs.nodes);
            let runs_it =
                |node: &Node| inputs.version.is_some() && kubelet_version(node) == inputs.version;
            let is_finished =
                |it: &&Node| is_ready(it) && (runs_it(it) || named.contains(&it.name_any()));
            nodes.extend(all.iter().filter(is_finished).map(Node::name_any));
        }
        note_finished(context, nodes.clone()).await?;
        Ok(Outputs { nodes })
    }
}

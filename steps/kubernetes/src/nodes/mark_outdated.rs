//! `kube/mark-outdated`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use replank_engine::{Context, Effect, Step, StepError};

use super::api::update_all_nodes;
use super::marks::Mark;
use super::unmark;
use super::unmark::Unmark;
use crate::Kube;

/// Taints nodes `PreferNoSchedule` until the enclosing block ends, so that an evicted pod moves once, to a new node.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The nodes that are going to be replaced. Any that are gone are passed over.
    nodes: Vec<String>,
}

pub(super) struct MarkOutdated;

impl Step for MarkOutdated {
    const NAME: &'static str = "kube/mark-outdated";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        context.defer::<Unmark>(&unmark::Inputs { node: None, marks: vec![Mark::Outdated] })?;
        let outdated = BTreeSet::from_iter(inputs.nodes);
        let mark = |node: &mut Node| {
            if outdated.contains(&node.name_any()) {
                Mark::Outdated.put(node);
            }
        };
        Ok(update_all_nodes(&Kube::of(context).await?, mark).await.map(drop)?)
    }
}

//! `aks-engine/list-snapshots`.

use replank_engine::{Context, Effect, Step, StepError};

use super::snapshots::of_upgrade;
use crate::Azure;
use crate::templates::Templates;

/// Names the snapshots of etcd disks that the upgrade to the templates' version has left.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// The outputs of `aks-engine/load-templates`.
    templates: Templates,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Oldest first.
    names: Vec<String>,
}

pub(super) struct ListSnapshots;

impl Step for ListSnapshots {
    const NAME: &'static str = "aks-engine/list-snapshots";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { templates }: Inputs,
    ) -> Result<Outputs, StepError> {
        let snapshots =
            of_upgrade(&Azure::arm(context).await?, &templates.name_suffix, &templates.version)
                .await?;
        Ok(Outputs { names: snapshots.into_iter().map(|snapshot| snapshot.name).collect() })
    }
}

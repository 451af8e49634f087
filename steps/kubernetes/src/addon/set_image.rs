//! `addon/set-image`.

use std::collections::BTreeMap;

use kube::api::Patch;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};

use super::containers::image_patch;
use super::workload::Workload;
use crate::Kube;

/// Changes only the images of a workload, all at once. It refuses one that the addon manager reconciles.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    workload: Workload,
    /// By container: the image, or `:TAG` to keep the repository.
    images: BTreeMap<String, String>,
}

pub(super) struct SetImage;

impl Step for SetImage {
    const NAME: &'static str = "addon/set-image";
    const EFFECT: Effect = Effect::Changes;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name", "images"], None));
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(
        &self,
        context: &Context,
        Inputs { workload, images }: Inputs,
    ) -> Result<(), StepError> {
        let kube = Kube::of(context).await?;
        let target = workload.find(&kube).await?;
        let live = target.read(&kube).await?.ok_or_else(|| target.is_missing())?;
        let Some(patch) = image_patch(&live, &images)? else { return Ok(()) };
        target.mind_addon_manager(context, &live, false).map_err(|error| {
            error.help(
                "change the image in what the addon manager's files are generated from, and let the hop wait for the addon manager",
            )
        })?;
        target.patch(&kube, &Patch::Strategic(&patch), false).await?;
        Ok(())
    }
}

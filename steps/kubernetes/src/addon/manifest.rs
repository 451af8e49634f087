//! `addon/manifest`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::Value;

use super::placeholders::{Values, fill};
use crate::objects::manifest::objects_of;

/// Reads the objects of a manifest, and fills in each `${{ name }}`, or `<name>` as boot data has it.
///
/// Values are filled in after the YAML is read, so text stays text. One that stands alone keeps its type.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// YAML or JSON documents.
    text: String,
    /// By name. A placeholder without a value is an error.
    #[serde(default)]
    values: Values,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The objects, in order.
    objects: Vec<Value>,
}

pub(super) struct Manifest;

impl Step for Manifest {
    const NAME: &'static str = "addon/manifest";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["text"], Some("objects")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        _: &Context,
        Inputs { text, values }: Inputs,
    ) -> Result<Outputs, StepError> {
        let mut objects = objects_of(text.into()).map_err(|problem| {
            StepError::failed(format!("cannot read the manifest: {problem}"))
                .help("it should hold Kubernetes objects, as `kubectl apply` takes them")
        })?;
        objects.iter_mut().try_for_each(|object| fill(object, &values)).map_err(|name| {
            StepError::failed(format!(
                "the manifest has a placeholder `{name}`, which has no value"
            ))
            .help("give it among the `values`, or fill it in")
        })?;
        Ok(Outputs { objects })
    }
}

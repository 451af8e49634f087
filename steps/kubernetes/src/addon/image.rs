//! `addon/image`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::Value;

use super::containers::{image_of, no_such_container};

/// Gives the image of a container.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// A pod or a workload, or a list of objects, of which the first with such a container counts.
    objects: Value,
    /// The container's name.
    container: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// With its repository and its tag.
    image: String,
}

pub(super) struct Image;

impl Step for Image {
    const NAME: &'static str = "addon/image";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["objects", "container"], Some("image")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        _: &Context,
        Inputs { objects, container }: Inputs,
    ) -> Result<Outputs, StepError> {
        let objects = objects.as_array().map_or(std::slice::from_ref(&objects), Vec::as_slice);
        let image = objects.iter().find_map(|object| image_of(object, &container));
        Ok(Outputs {
            image: image.ok_or_else(|| no_such_container(objects, &container))?.to_owned(),
        })
    }
}

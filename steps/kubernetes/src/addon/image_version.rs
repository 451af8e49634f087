//! `addon/image-version`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, Version};

use super::versions::version_of;

/// Gives the version in an image's tag, without what follows a hyphen. A tag such as `latest` is an error.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Such as `registry.example/calico/node:v2.6.3`.
    image: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Its version.
    version: Version,
}

pub(super) struct ImageVersion;

impl Step for ImageVersion {
    const NAME: &'static str = "addon/image-version";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["image"], Some("version")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, _: &Context, Inputs { image }: Inputs) -> Result<Outputs, StepError> {
        Ok(Outputs { version: version_of(&image)? })
    }
}

//! `kube/get`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::Value;

use super::object::ObjectName;
use crate::Kube;

/// Reads one object of any kind. A Secret's values come back as `***`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    object: ObjectName,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The object, or nothing if Kubernetes says that there is none.
    object: Value,
}

pub(super) struct Get;

impl Step for Get {
    const NAME: &'static str = "kube/get";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name"], Some("object")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { object }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let target = object.find(&kube).await?;
        let object = target.read(&kube).await?;
        Ok(Outputs { object: object.map(|it| target.kind.present(it)).unwrap_or_default() })
    }
}

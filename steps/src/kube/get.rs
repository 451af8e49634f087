//! `kube/get`.

use http::Method;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::Value;

use super::kinds::KindName;
use crate::Connection;
use crate::clients::{Kube, KubeError};

/// Reads one object of any kind. A Secret's values come back as `***`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    kind: KindName,
    /// The object's name.
    name: String,
    /// Its namespace, if its kind has them. Without it, `default`.
    namespace: Option<String>,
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
        Inputs { kind, name, namespace }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Connection::kube(context).await?;
        let kind = kind.find(&kube).await?;
        let collection = kind.path(Some(namespace.as_deref().unwrap_or("default")));
        match kube.call(Method::GET, &format!("{collection}/{}", Kube::segment(&name)), None).await
        {
            Ok(object) => Ok(Outputs { object: kind.present(object) }),
            // A path that is not served is `NotFound` too, but names no object.
            Err(KubeError::Status { status, .. })
                if status.code == 404
                    && status.details.as_ref().is_some_and(|it| !it.name.is_empty()) =>
            {
                Ok(Outputs { object: Value::Null })
            }
            Err(error) => Err(error.into()),
        }
    }
}

//! `kube/list`.

use kube::api::ListParams;
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::{Value, json};

use super::kinds::KindName;
use crate::Kube;

/// Lists the objects of any kind. A Secret's values come back as `***`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    kind: KindName,
    /// Without it, every namespace.
    namespace: Option<String>,
    /// A label selector, such as `app=shop,tier!=cache`.
    labels: Option<String>,
    /// A field selector, such as `spec.nodeName=web-0`.
    fields: Option<String>,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The objects.
    items: Vec<Value>,
}

pub(super) struct List;

impl Step for List {
    const NAME: &'static str = "kube/list";
    const EFFECT: Effect = Effect::Reads;
    const FUNCTION: Option<ScriptFunction> = Some(ScriptFunction::new(&["kind"], Some("items")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { kind, namespace, labels, fields }: Inputs,
    ) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let kind = kind.find(&kube).await?;
        let params =
            ListParams { label_selector: labels, field_selector: fields, ..Default::default() };
        let items = Kube::list_all(&kind.api(&kube, namespace.as_deref()), params).await?;
        Ok(Outputs { items: items.into_iter().map(|item| kind.present(json!(item))).collect() })
    }
}

//! `addon/note`.

use replank_engine::{Context, Effect, ScriptFunction, Step, StepError, Value};

use super::watch::HopWatcher;
use crate::Kube;

/// Keeps a value in the cluster for as long as the hop lasts. Each later call of its functions has it in `ctx.notes`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    /// Its key.
    name: String,
    /// What to keep, in place of any earlier value. Nothing removes the note.
    #[serde(default)]
    value: Value,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The same value.
    value: Value,
}

pub(super) struct Note;

impl Step for Note {
    const NAME: &'static str = "addon/note";
    const EFFECT: Effect = Effect::Changes;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["name", "value"], Some("value")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(
        &self,
        context: &Context,
        Inputs { name, value }: Inputs,
    ) -> Result<Outputs, StepError> {
        let watch = HopWatcher::over(context).filter(|it| !it.is_undoing()).ok_or_else(|| {
            StepError::failed("only a hop's `apply` can make a note").help("use `kube/remember`")
        })?;
        let mut record = watch.record.lock().await;
        match value {
            Value::Null => record.notes.remove(&name),
            _ => record.notes.insert(name, value.clone()),
        };
        record.write(&Kube::of(context).await?).await?;
        Ok(Outputs { value })
    }
}

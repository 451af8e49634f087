//! `kube/delete`.

use std::time::Duration;

use http::StatusCode;
use kube::api::{DeleteParams, Preconditions};
use replank_engine::{Check, Context, Effect, ScriptFunction, Step, StepError, TimeSpan};
use serde_json::Value;

use super::manifest::AddonMode;
use super::object::{ObjectName, Target, text};
use crate::Kube;
use crate::client::if_present;

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Deletes an object, and waits until it is gone. What depends on it goes afterwards. One that is gone already is no error.
///
/// A pod is deleted whatever its disruption budget says. For a Node, use `kube/delete-node`.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    object: ObjectName,
    /// Leave it alone unless it has this UID. Without it, a repeat deletes a successor of the same name.
    uid: Option<String>,
    /// Delete it although the addon manager reconciles it.
    #[serde(default)]
    despite_addon_manager: bool,
    /// How long it may take to go. `0s` does not wait.
    #[serde(default = "default_timeout")]
    timeout: TimeSpan,
}

fn default_timeout() -> TimeSpan {
    TimeSpan::minutes(10)
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// Whether there was anything to delete.
    deleted: bool,
}

pub(super) struct Delete;

impl Step for Delete {
    const NAME: &'static str = "kube/delete";
    const EFFECT: Effect = Effect::Changes;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name"], Some("deleted")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        let kube = Kube::of(context).await?;
        let target = inputs.object.find(&kube).await?;
        if target.kind.is("v1", "Node") {
            return Err(StepError::refused(format!("{target} may have a running kubelet"))
                .help("use `kube/delete-node`"));
        }
        let is_meant =
            |live: &Value| inputs.uid.as_ref().is_none_or(|uid| live["metadata"]["uid"] == **uid);
        let Some(live) = target.read(&kube).await?.filter(is_meant) else {
            return Ok(Outputs { deleted: false });
        };
        target.mind_addon_manager(context, &live, inputs.despite_addon_manager)?;
        if AddonMode::of(&live) == Some(AddonMode::EnsureExists) {
            context.warn(format!(
                "the addon manager will make {target} again, if the control-plane nodes have a file for it"
            ));
        }
        delete(context, &kube, &target, &live, inputs.timeout).await?;
        Ok(Outputs { deleted: true })
    }
}

/// Deletes the very object that was read as `live`, and waits until it is gone.
pub(crate) async fn delete(
    context: &Context,
    kube: &Kube,
    target: &Target,
    live: &Value,
    limit: TimeSpan,
) -> Result<(), StepError> {
    let uid = &live["metadata"]["uid"];
    if live["metadata"]["deletionTimestamp"].is_null() {
        // Without a policy, a Job or a ReplicationController leaves its pods behind.
        let this_one = Preconditions { uid: uid.as_str().map(Into::into), resource_version: None };
        let params = DeleteParams::background().preconditions(this_one);
        match if_present(target.api(kube).delete(&target.name, &params).await) {
            Err(another) if another.is(StatusCode::CONFLICT) => {}
            result => drop(result?),
        }
    }
    if limit.0.is_zero() {
        return Ok(());
    }
    let kube = kube.without_retries();
    let look = || async {
        let Some(left) = target.read(&kube).await?.filter(|it| it["metadata"]["uid"] == *uid)
        else {
            return Ok(Check::Done(()));
        };
        let finalizers = left["metadata"]["finalizers"].as_array().into_iter().flatten();
        Ok(Check::Waiting(match Vec::from_iter(finalizers.map(text)).join(", ").as_str() {
            "" => format!("{target} to go"),
            finalizers => format!("{target} to go (its finalizers: {finalizers})"),
        }))
    };
    context.wait_until(limit.0, LOOK_EVERY, look).await
}

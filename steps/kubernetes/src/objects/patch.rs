//! `kube/patch`.

use http::{Method, StatusCode};
use kube::api::DynamicObject;
use kube::api::Patch::{Merge, Strategic};
use replank_engine::{Context, Effect, ScriptFunction, Step, StepError};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::manifest::essence;
use super::object::{FIELD_MANAGER, ObjectName, Target, has_dry_runs};
use crate::{Kube, KubeError};

const PATCHED: &str = "patched";
const ATTEMPTS: usize = 10;

/// Changes a part of an object that exists.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Inputs {
    #[serde(flatten)]
    object: ObjectName,
    /// A map is merged in as `kubectl patch` does: containers, variables and volumes by name, and a null removes. A list is a
    /// JSON patch. A script that runs again from its top sends that again, so guard an `add` there with a `test`.
    patch: Value,
    /// Let a map's lists replace the object's whole, as they always do in a custom resource.
    #[serde(default)]
    replace_lists: bool,
    /// Only ask the server. It needs Kubernetes 1.13.
    #[serde(default)]
    dry_run: bool,
    /// Change it although the addon manager reconciles it.
    #[serde(default)]
    despite_addon_manager: bool,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub(super) struct Outputs {
    /// The object afterwards. A Secret's values come back as `***`.
    object: Value,
    /// Whether it differs from before.
    changed: bool,
}

pub(super) struct Patch;

impl Step for Patch {
    const NAME: &'static str = "kube/patch";
    const EFFECT: Effect = Effect::Changes;
    const FUNCTION: Option<ScriptFunction> =
        Some(ScriptFunction::new(&["kind", "name", "patch"], Some("object")));
    type Inputs = Inputs;
    type Outputs = Outputs;

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<Outputs, StepError> {
        if !inputs.patch.is_object() && !inputs.patch.is_array() {
            return Err(StepError::refused("`patch` is neither a map nor a list")
                .help("write it as YAML, or read JSON text with `parse_json`"));
        }
        let kube = Kube::of(context).await?;
        let (target, can_foresee) = (inputs.object.find(&kube).await?, has_dry_runs(&kube).await?);
        if inputs.dry_run && !can_foresee {
            return Err(StepError::refused("this API server cannot make a dry run")
                .help("it needs Kubernetes 1.13"));
        }
        let outputs =
            |object, changed| Ok(Outputs { object: target.kind.present(object), changed });
        // A JSON patch may add or remove a second time, so what it leads to is noted first. Not even a hash of a Secret is.
        let takes_note = inputs.patch.is_array() && !target.kind.is("v1", "Secret");
        for _ in 0..ATTEMPTS {
            let live = target.read(&kube).await?.ok_or_else(|| target.is_missing())?;
            if takes_note && context.recall(PATCHED)? == Some(digest(&live)) {
                return outputs(live, true);
            }
            let send = |dry_run| send(&kube, &target, &inputs, &live, dry_run);
            if can_foresee {
                let Some(foreseen) = send(true).await? else { continue };
                if essence(&foreseen) == essence(&live) {
                    return outputs(live, false);
                }
                target.mind_addon_manager(context, &live, inputs.despite_addon_manager)?;
                if inputs.dry_run {
                    return outputs(foreseen, true);
                }
                if takes_note {
                    context.remember(PATCHED, &digest(&foreseen))?;
                }
            } else {
                target.mind_addon_manager(context, &live, inputs.despite_addon_manager)?;
            }
            let Some(patched) = send(false).await? else { continue };
            let changed = essence(&patched) != essence(&live);
            return outputs(patched, changed);
        }
        Err(StepError::transient(format!(
            "{target} keeps changing, or is not at the patch's `resourceVersion`"
        )))
    }
}

/// The patched object, or `None` after a conflict.
async fn send(
    kube: &Kube,
    target: &Target,
    inputs: &Inputs,
    live: &Value,
    dry_run: bool,
) -> Result<Option<Value>, KubeError> {
    let result = match &inputs.patch {
        // Tied to the version that was read, so that sending it again after a lost reply is a conflict.
        Value::Array(operations) => {
            let version = &live["metadata"]["resourceVersion"];
            let tie =
                json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
            let operations = operations.iter().cloned().chain([tie]).collect();
            match send_operations(kube, target, &operations, dry_run).await {
                // Its operations run before the version is compared.
                Err(error) if error.is(StatusCode::UNPROCESSABLE_ENTITY) => {
                    let now = target.read(kube).await?.unwrap_or_default();
                    return if now["metadata"]["resourceVersion"] == *version {
                        Err(error)
                    } else {
                        Ok(None)
                    };
                }
                result => result,
            }
        }
        patch if inputs.replace_lists => target.patch(kube, &Merge(patch), dry_run).await,
        patch => match target.patch(kube, &Strategic(patch), dry_run).await {
            Err(custom) if custom.is(StatusCode::UNSUPPORTED_MEDIA_TYPE) => {
                target.patch(kube, &Merge(patch), dry_run).await
            }
            result => result,
        },
    };
    match result {
        Err(error) if error.is(StatusCode::CONFLICT) => Ok(None),
        result => result.map(Some),
    }
}

/// The operations go as the user wrote them, so that the server is the one to judge them.
async fn send_operations(
    kube: &Kube,
    target: &Target,
    operations: &Value,
    dry_run: bool,
) -> Result<Value, KubeError> {
    let path = format!(
        "{}/{}?fieldManager={FIELD_MANAGER}{}",
        target.api(kube).resource_url(),
        Kube::segment(&target.name),
        if dry_run { "&dryRun=All" } else { "" }
    );
    Ok(json!(kube.call::<DynamicObject>(Method::PATCH, &path, Some(operations)).await?))
}

fn digest(object: &Value) -> String {
    format!("{:x}", Sha256::digest(essence(object).to_string()))
}

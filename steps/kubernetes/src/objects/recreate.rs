//! Making way for an object that cannot be changed in place.

use http::StatusCode;
use replank_engine::{Context, StepError, TimeSpan};
use serde_json::{Value, json};

use super::delete::delete;
use super::kinds::KindName;
use super::manifest::essence;
use super::object::{Target, text};
use super::write::Writer;
use crate::{Kube, KubeError};

/// Deleting one of these loses more than a copy could bring back, or the copy would be a leak.
const PRECIOUS: [&str; 6] = [
    "Namespace",
    "Node",
    "CustomResourceDefinition",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Secret",
];

/// Whether the old object may go, and is all that stands in the new one's way.
pub(super) async fn would_help(
    dry_run: Writer<'_>,
    target: &Target,
    wanted: &Value,
) -> Result<bool, KubeError> {
    if PRECIOUS.contains(&target.kind.name()) {
        return Ok(false);
    }
    // The server validates an object before it finds that the name is taken.
    match dry_run.create(target, wanted).await {
        Err(error) if error.is_transient() => Err(error),
        Err(error) => Ok(error.is(StatusCode::CONFLICT)),
        Ok(_) => Ok(true),
    }
}

/// Keeps a copy of the live object, and deletes it.
pub(super) async fn make_way(
    context: &Context,
    kube: &Kube,
    target: &Target,
    live: &Value,
    limit: TimeSpan,
) -> Result<(), StepError> {
    let (uid, mut old) = (text(&live["metadata"]["uid"]), essence(live));
    if let Some(Value::Object(metadata)) = old.get_mut("metadata") {
        metadata.remove("uid");
    }
    let name = format!("replank-copy-{uid}");
    let copy = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
        "data": {"object.json": old.to_string()},
    });
    // It stays in the object's own namespace, where the same people can read it.
    let namespace = target.namespace.as_deref().or(crate::SYSTEM);
    let place = Target::new(KindName::of(&copy).find(kube).await?, namespace, &name);
    Writer { kube, dry_run: false, replace: true }.write(&place, &copy).await?;
    context.warn(format!("deleting {target} to make it anew; {place} holds a copy"));
    delete(context, kube, target, live, limit).await
}

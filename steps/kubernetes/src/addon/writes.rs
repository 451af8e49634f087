//! What a request to Kubernetes would write. Pure decisions.

use http::Method;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::copies::PREFIX;
use crate::Kube;

/// Kubelets and controllers keep these, so an old copy must never be put back.
/// To put a Job back would be to run it again.
const LIVE: [&str; 5] = ["nodes", "pods", "events", "leases", "jobs"];
/// The store, and the lock of an old server.
const OWN: [&str; 2] = ["configmaps/kube-system/replank", "configmaps/kube-system/replank-lock"];

/// One object in the API.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub path: String,
    /// The same under every version that serves it.
    pub identity: String,
}

/// The object that the request changes, if it is one worth saving.
pub(crate) fn written(method: &Method, url: &str, body: Option<&Value>) -> Option<Place> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    if *method == Method::GET || query.split('&').any(|pair| pair.starts_with("dryRun=")) {
        return None;
    }
    let parts = Vec::from_iter(path.split('/'));
    let (group, rest) = match &parts[..] {
        ["", "api", _, rest @ ..] => ("", rest),
        ["", "apis", group, _, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (namespace, rest) = match rest {
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", rest),
    };
    let (plural, name, path) = match rest {
        [plural] if *method == Method::POST => {
            let name = Kube::segment(body?["metadata"]["name"].as_str()?);
            (*plural, name.clone(), format!("{path}/{name}"))
        }
        [plural, name] | [plural, name, "scale"] => {
            let whole = if rest.len() == 3 { path.strip_suffix("/scale")? } else { path };
            // A name such as `system:dns` can be escaped in more than one way.
            let name = Kube::segment(&percent_decode_str(name).decode_utf8_lossy());
            (*plural, name, whole.to_owned())
        }
        _ => return None,
    };
    // Built-in kinds have moved from one group to another.
    let identity = match !group.contains('.') || group.ends_with(".k8s.io") {
        true => format!("{plural}/{namespace}/{name}"),
        false => format!("{plural}.{group}/{namespace}/{name}"),
    };
    let is_live = LIVE.iter().any(|kind| identity.split('/').next() == Some(kind));
    let is_copy =
        identity.strip_prefix("secrets/kube-system/").is_some_and(|it| it.starts_with(PREFIX));
    (!is_live && !is_copy && !OWN.contains(&&*identity)).then_some(Place { path, identity })
}

/// The object without what the server adds, so that it can be written again.
pub(crate) fn as_manifest(mut object: Value) -> Value {
    const STAMPS: [&str; 6] =
        ["uid", "resourceVersion", "creationTimestamp", "generation", "selfLink", "managedFields"];
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !STAMPS.contains(&&**key) && !key.starts_with("deletion"));
    }
    object.as_object_mut().map(|fields| fields.shift_remove("status"));
    object
}

/// As in `DaemonSet kube-system/calico-node`.
pub(crate) fn describe(object: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    match metadata["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{}", text(&metadata["name"])),
        None => format!("{kind} {}", text(&metadata["name"])),
    }
}

//! What others have changed in CoreDNS's Deployment and kube-proxy's DaemonSet, which kubeadm replaces whole.

use std::collections::BTreeSet;

use kube::api::ObjectMeta;
use serde_json::Value;

/// Neither outlasts an upgrade by design.
const PASSING: [&str; 2] = ["image", "annotations.kubectl.kubernetes.io/restartedAt"];

/// The fields of the pod template that the API server has down to a manager other than kubeadm, if that made the object.
pub(crate) fn foreign_fields(metadata: &ObjectMeta) -> BTreeSet<String> {
    let entries = metadata.managed_fields.iter().flatten();
    let (own, foreign): (Vec<_>, Vec<_>) =
        entries.partition(|it| it.manager.as_deref() == Some("kubeadm"));
    let mut found = BTreeSet::new();
    for fields in foreign.iter().filter(|_| !own.is_empty()).filter_map(|it| it.fields_v1.as_ref())
    {
        let template = &fields.0["f:spec"]["f:template"];
        for (name, below) in named(&template["f:metadata"]) {
            found.extend(named(below).map(|(key, _)| format!("{name}.{key}")));
        }
        for (name, below) in named(&template["f:spec"]) {
            match below.as_object().filter(|_| name == "containers") {
                Some(all) => found.extend(all.values().flat_map(named).map(|it| it.0.to_owned())),
                None => drop(found.insert(name.to_owned())),
            }
        }
    }
    found.retain(|name| !PASSING.contains(&name.as_str()));
    found
}

fn named(fields: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = fields.as_object().into_iter().flatten();
    members.filter_map(|(key, below)| Some((key.strip_prefix("f:")?, below)))
}

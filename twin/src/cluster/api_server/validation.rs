//! What the API server refuses to store.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::status::Status;
use crate::cluster::Kind;
use crate::cluster::store::Selector;
use crate::json::Lookup;

/// Far more than a rehearsal needs; every replica is simulated.
const MAX_REPLICAS: u64 = 5000;

pub(super) fn check(kind: Kind, name: &str, object: &Value) -> Result<(), Status> {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    for (field, map) in [
        ("labels", &metadata["labels"]),
        ("annotations", &metadata["annotations"]),
        ("data", if has_data(kind) { &object["data"] } else { &Value::Null }),
    ] {
        if !map.is_null() && (!map.is_object() || map.members().any(|(_, it)| !it.is_string())) {
            return Err(Status::bad_request(format!(
                "cannot unmarshal {field} into a map of strings"
            )));
        }
    }
    if kind != Kind::Pod && !metadata["finalizers"].items().is_empty() {
        return Err(Status::not_modelled("finalizers of anything but a pod"));
    }
    if kind == Kind::Secret
        && object["data"].members().any(|(_, it)| BASE64_STANDARD.decode(it.text()).is_err())
    {
        return Err(Status::bad_request("illegal base64 data"));
    }
    let counts = ["replicas", "parallelism", "backoffLimit"].map(|field| spec[field].as_u64());
    if kind.is_workload() && counts.into_iter().flatten().any(|it| it > MAX_REPLICAS) {
        return Err(Status::not_modelled(format!("more than {MAX_REPLICAS} replicas")));
    }
    if kind == Kind::Lease {
        for field in ["acquireTime", "renewTime"] {
            if !spec[field].is_null() && !is_micro_time(spec[field].text()) {
                return Err(Status::bad_request(format!(
                    "spec.{field} needs six fractional digits"
                )));
            }
        }
    }
    let problem = metadata_problem(kind, name, metadata).or_else(|| spec_problem(kind, object));
    problem.map_or(Ok(()), |why| Err(Status::invalid(kind, name, &why)))
}

fn has_data(kind: Kind) -> bool {
    matches!(kind, Kind::ConfigMap | Kind::Secret)
}

pub(super) fn check_change(kind: Kind, name: &str, old: &Value, new: &Value) -> Result<(), Status> {
    let changed = |field: &str| old["spec"][field] != new["spec"][field];
    let immutable =
        |field| Err(Status::invalid(kind, name, &format!("{field}: field is immutable")));
    match kind {
        Kind::Node if changed("providerID") => immutable("spec.providerID"),
        Kind::Pod if changed("nodeName") => immutable("spec.nodeName"),
        Kind::Deployment | Kind::DaemonSet | Kind::StatefulSet | Kind::ReplicaSet
            if changed("selector") =>
        {
            immutable("spec.selector")
        }
        Kind::Job if changed("template") => immutable("spec.template"),
        Kind::Service if changed("clusterIP") => immutable("spec.clusterIP"),
        Kind::Claim
            if ["volumeName", "storageClassName", "accessModes"].into_iter().any(changed) =>
        {
            immutable("spec")
        }
        Kind::Definition if changed("scope") => immutable("spec.scope"),
        Kind::RoleBinding | Kind::ClusterRoleBinding if old["roleRef"] != new["roleRef"] => {
            Err(Status::invalid(kind, name, "roleRef: cannot change roleRef"))
        }
        Kind::Secret if old["type"] != new["type"] => immutable("type"),
        _ if has_data(kind) && old["immutable"] == true && old["data"] != new["data"] => {
            immutable("data")
        }
        _ => Ok(()),
    }
}

fn metadata_problem(kind: Kind, name: &str, metadata: &Value) -> Option<String> {
    let is_free = (kind.api_version().starts_with("rbac.") || kind == Kind::ApiService)
        && !name.is_empty()
        && !name.contains('/');
    if !is_free && !is_subdomain(name) {
        return Some("metadata.name: must be a lowercase RFC 1123 subdomain".to_owned());
    }
    let bad_label =
        |(key, value): &(&String, &Value)| !is_key(key) || !is_label_value(value.text());
    if let Some((key, _)) = metadata["labels"].members().find(bad_label) {
        return Some(format!("metadata.labels: Invalid value for {key:?}"));
    }
    let (key, _) =
        metadata["annotations"].members().find(|(key, _)| !is_key(&key.to_lowercase()))?;
    Some(format!("metadata.annotations: Invalid value: {key:?}"))
}

fn spec_problem(kind: Kind, object: &Value) -> Option<String> {
    let (spec, pod) = (&object["spec"], &object["spec"]["template"]["spec"]);
    let problem = match kind {
        Kind::Node => return taint_problem(spec["taints"].items()),
        Kind::Pod if spec["containers"].items().is_empty() => "spec.containers: Required value",
        Kind::ConfigMap | Kind::Secret
            if object["data"].members().any(|(key, _)| !is_data_key(key)) =>
        {
            "data: a key must be a file's name, of up to 253 letters, digits, '-', '_' or '.'"
        }
        Kind::Lease
            if spec.get("leaseDurationSeconds").is_some_and(|it| it.as_u64().unwrap_or(0) == 0) =>
        {
            "spec.leaseDurationSeconds: must be greater than 0"
        }
        _ if kind.is_workload() && spec.get("replicas").is_some_and(|it| !it.is_u64()) => {
            "spec.replicas: must be greater than or equal to 0"
        }
        Kind::Deployment | Kind::DaemonSet | Kind::StatefulSet | Kind::ReplicaSet
            if !Selector::from_object(&spec["selector"])
                .is_some_and(|it| !it.is_empty() && it.matches(&spec["template"])) =>
        {
            "spec.selector: `selector` does not match template `labels`"
        }
        _ if kind.is_workload() && pod["containers"].items().is_empty() => {
            "spec.template.spec.containers: Required value"
        }
        _ if pod["containers"].items().iter().any(|it| it["image"].filled().is_none())
            && kind.is_workload() =>
        {
            "spec.template.spec.containers: image: Required value"
        }
        Kind::Job if !matches!(pod["restartPolicy"].text(), "Never" | "OnFailure") => {
            "spec.template.spec.restartPolicy: Required value: valid values: \"OnFailure\", \"Never\""
        }
        Kind::Service
            if spec["ports"].items().is_empty()
                && spec["clusterIP"] != "None"
                && spec["type"] != "ExternalName" =>
        {
            "spec.ports: Required value"
        }
        Kind::Definition
            if object["metadata"]["name"]
                != format!("{}.{}", spec["names"]["plural"].text(), spec["group"].text()) =>
        {
            "metadata.name: must be spec.names.plural+\".\"+spec.group"
        }
        Kind::Definition
            if spec["versions"].items().is_empty() || !spec["names"]["kind"].is_string() =>
        {
            "spec: a kind and a version are required"
        }
        Kind::Budget => match [spec.get("minAvailable"), spec.get("maxUnavailable")] {
            [Some(_), Some(_)] => "spec: minAvailable and maxUnavailable cannot be both set",
            [Some(amount), _] | [_, Some(amount)] if !is_amount(amount) => {
                "spec: must be an integer from 0, or a percentage up to 100%"
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(problem.to_owned())
}

fn taint_problem(taints: &[Value]) -> Option<String> {
    taints.iter().enumerate().find_map(|(at, taint)| {
        let same =
            |other: &Value| other["key"] == taint["key"] && other["effect"] == taint["effect"];
        let problem = if !is_key(taint["key"].text()) || !is_label_value(taint["value"].text()) {
            "Invalid value"
        } else if !["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&taint["effect"].text())
        {
            "Unsupported effect"
        } else if taints[..at].iter().any(same) {
            "Duplicate value: taints must be unique by key and effect pair"
        } else {
            return None;
        };
        Some(format!("spec.taints[{at}]: {problem}"))
    })
}

fn is_amount(amount: &Value) -> bool {
    let percent = amount.text().strip_suffix('%').and_then(|digits| digits.parse::<u8>().ok());
    amount.is_u64() || percent.is_some_and(|percent| percent <= 100)
}

fn is_micro_time(text: &str) -> bool {
    let digits =
        text.split_once('.').map(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
    digits == Some(6) && text.parse::<jiff::Timestamp>().is_ok()
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_data_key(key: &str) -> bool {
    key.len() <= 253 && is_plain(key) && key != "." && !key.starts_with("..")
}

fn has_plain_ends(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric)
}

fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_plain(text) && has_plain_ends(text))
}

fn is_subdomain(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    text.len() <= 253 && text.chars().all(allowed) && has_plain_ends(text)
}

fn is_key(key: &str) -> bool {
    let (prefix, name) =
        key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_label_value(name)
}

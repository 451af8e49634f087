//! What an API server says about itself.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::serving::{absence, served};
use crate::cluster::{Cluster, Kind};
use crate::exchange::Reply;

/// The first minor version whose Eviction is `policy/v1`.
pub(super) const EVICTION_V1: u32 = 22;
const FIRST_WITH_METRIC: u32 = 19;

pub(super) fn version(version: &str, minor: u32) -> Reply {
    let info = json!({
        "major": "1",
        "minor": minor.to_string(),
        "gitVersion": format!("v{version}"),
        "gitCommit": "0000000000000000000000000000000000000000",
        "gitTreeState": "clean",
        "buildDate": "1970-01-01T00:00:00Z",
        "goVersion": "go1",
        "compiler": "gc",
        "platform": "linux/amd64",
    });
    Reply::json(200, &info)
}

pub(super) fn health(etcd_answers: bool) -> Reply {
    if etcd_answers {
        Reply::text(200, "ok")
    } else {
        Reply::text(500, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed\n")
    }
}

pub(super) fn groups(cluster: &Cluster, minor: u32) -> Reply {
    let mut groups = Vec::<(String, Vec<Value>)>::new();
    let mut versions = Vec::from_iter(served(cluster, minor));
    // A server lists `extensions` first and custom groups last, and a group prefers its first version.
    versions.sort_by_key(|(kind, version, _)| {
        (kind.is_custom(), !version.starts_with("extensions/"), version.contains("beta"))
    });
    for (_, api_version, _) in &versions {
        let Some((name, version)) = api_version.split_once('/') else { continue };
        let entry = json!({"groupVersion": api_version, "version": version});
        match groups.iter_mut().find(|(group, _)| group == name) {
            Some((_, entries)) if entries.contains(&entry) => {}
            Some((_, entries)) => entries.push(entry),
            None => groups.push((name.to_owned(), vec![entry])),
        }
    }
    let groups = groups.into_iter().map(
        |(name, versions)| json!({"name": name, "preferredVersion": versions[0], "versions": versions}),
    );
    Reply::json(
        200,
        &json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": Vec::from_iter(groups)}),
    )
}

pub(super) fn resources(cluster: &Cluster, api_version: &str, minor: u32) -> Reply {
    let kinds = served(cluster, minor).filter(|(_, version, _)| version == api_version);
    let mut resources = Vec::from_iter(kinds.map(|(kind, _, definition)| {
        let short = definition["spec"]["names"].get("shortNames").cloned();
        json!({
            "name": kind.plural(), "singularName": kind.name().to_lowercase(), "kind": kind.name(),
            "namespaced": kind.is_namespaced(),
            "shortNames": short.unwrap_or_else(|| json!(Vec::from_iter(kind.short_name()))),
            "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
        })
    }));
    if resources.is_empty() {
        return absence(api_version, None, minor).into();
    }
    if api_version == "v1" {
        resources.push(json!({
            "name": "pods/eviction", "singularName": "", "kind": "Eviction", "namespaced": true,
            "group": "policy", "version": if minor >= EVICTION_V1 { "v1" } else { "v1beta1" },
            "verbs": ["create"],
        }));
    }
    Reply::json(
        200,
        &json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}),
    )
}

/// Of all that a server measures, only which deprecated versions were asked for.
pub(super) fn metrics(requested: &BTreeSet<(Kind, String)>, minor: u32) -> Reply {
    const NAME: &str = "apiserver_requested_deprecated_apis";
    let lines = requested.iter().filter(|_| minor >= FIRST_WITH_METRIC).filter_map(|(kind, api)| {
        let ((group, version), removed) = api.split_once('/').zip(kind.removed_in(api))?;
        let labels = format!(
            r#"group="{group}",removed_release="1.{removed}",resource="{}",subresource="",version="{version}""#,
            kind.plural()
        );
        Some(format!("{NAME}{{{labels}}} 1\n"))
    });
    Reply::text(200, &format!("# TYPE {NAME} gauge\n{}", String::from_iter(lines)))
}

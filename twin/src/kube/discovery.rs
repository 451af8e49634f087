//! What an API server says about itself.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::exchange::Reply;
use crate::world::Kind;

/// The first minor version whose Eviction is `policy/v1`.
pub(super) const EVICTION_V1: u32 = 22;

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

/// The version under which a server of this minor lists the kind, if it does.
fn listed_as(kind: Kind, minor: u32) -> Option<&'static str> {
    match kind {
        Kind::Budget if minor < 21 => Some("policy/v1beta1"),
        Kind::Lease if minor < 14 => None,
        _ => Some(kind.api_version()),
    }
}

fn entries(api_version: &str, minor: u32) -> Vec<Value> {
    let kinds = Kind::ALL.into_iter().filter(|kind| listed_as(*kind, minor) == Some(api_version));
    Vec::from_iter(kinds.map(|kind| {
        json!({
            "name": kind.plural(), "singularName": kind.name().to_lowercase(), "kind": kind.name(),
            "namespaced": kind.is_namespaced(), "shortNames": Vec::from_iter((kind == Kind::Budget).then_some("pdb")),
            "verbs": ["create", "delete", "get", "list", "patch", "update"],
        })
    }))
}

pub(super) fn groups(minor: u32) -> Reply {
    let versions =
        BTreeSet::from_iter(Kind::ALL.into_iter().filter_map(|kind| listed_as(kind, minor)));
    let groups = versions.into_iter().filter_map(|api_version| {
        let (name, version) = api_version.split_once('/')?;
        let only = json!({"groupVersion": api_version, "version": version});
        Some(json!({"name": name, "versions": [only], "preferredVersion": only}))
    });
    Reply::json(
        200,
        &json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": Vec::from_iter(groups)}),
    )
}

pub(super) fn resources(api_version: &str, minor: u32) -> Option<Reply> {
    let resources = Some(entries(api_version, minor)).filter(|entries| !entries.is_empty())?;
    Some(Reply::json(
        200,
        &json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}),
    ))
}

pub(super) fn core_resources(minor: u32) -> Reply {
    let mut resources = entries("v1", minor);
    resources.push(json!({
        "name": "pods/eviction", "singularName": "", "kind": "Eviction", "namespaced": true,
        "group": "policy", "version": if minor >= EVICTION_V1 { "v1" } else { "v1beta1" },
        "verbs": ["create"],
    }));
    Reply::json(
        200,
        &json!({ "kind": "APIResourceList", "groupVersion": "v1", "resources": resources }),
    )
}

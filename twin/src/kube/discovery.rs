//! What an API server says about itself.

use serde_json::json;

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

pub(super) fn core_resources(minor: u32) -> Reply {
    let core = Kind::ALL.into_iter().filter(|kind| kind.api_version() == "v1");
    let mut resources = Vec::from_iter(core.map(|kind| {
        json!({
            "name": kind.plural(), "singularName": kind.name().to_lowercase(), "kind": kind.name(),
            "namespaced": kind.is_namespaced(),
            "verbs": ["create", "delete", "get", "list", "patch", "update"],
        })
    }));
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

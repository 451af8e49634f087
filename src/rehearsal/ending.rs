//! How a rehearsal leaves its cluster, in facts that do not depend on the way there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use http_body_util::{BodyExt, Empty};
use serde_json::{Value, json};
use tower::ServiceExt;

use super::{BEFORE, Rehearsal};

pub(super) type Ending = BTreeMap<&'static str, Value>;

pub(super) async fn ending(rehearsal: &Rehearsal) -> Result<Ending, String> {
    let twin = rehearsal.twin();
    let sorted = |mut facts: Vec<Value>| {
        facts.sort_by_cached_key(Value::to_string);
        Value::Array(facts)
    };
    let machines = twin.machines().into_iter().map(|it| {
        json!([it.pool, it.version, it.api_server_version, it.ready, it.data_disks.len()])
    });
    let mut addons = Vec::new();
    for kind in ["daemonsets", "deployments"] {
        let all = list(rehearsal, &format!("/apis/apps/v1/namespaces/kube-system/{kind}")).await?;
        addons.extend(all.iter().map(|it| {
            let containers = &it["spec"]["template"]["spec"]["containers"];
            json!([it["metadata"]["name"], containers, it["status"]["updatedNumberScheduled"]])
        }));
    }
    let keys = |map: &Value| {
        map.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<BTreeSet<_>>()
    };
    let nodes = list(rehearsal, "/api/v1/nodes").await?;
    let nodes = nodes.iter().map(|node| {
        json!([
            keys(&node["metadata"]["labels"]),
            keys(&node["metadata"]["annotations"]),
            node["spec"]["taints"].as_array().filter(|it| !it.is_empty()),
            node["spec"]["unschedulable"] == true
        ])
    });
    let api_model = rehearsal
        .files()
        .read(&Path::new(BEFORE).join("apimodel.json"))
        .map_err(|error| error.to_string())?;
    Ok(Ending::from([
        ("machines", sorted(machines.collect())),
        ("nodes' labels, annotations, taints and cordons", sorted(nodes.collect())),
        ("workloads of kube-system", sorted(addons)),
        ("number of VMs made", json!(twin.vms_made())),
        (
            "number of reboots",
            json!(twin.commands().iter().filter(|it| it.name == "systemctl reboot").count()),
        ),
        ("number of snapshots", json!(twin.snapshots().len())),
        ("apimodel's size", json!(api_model.len())),
    ]))
}

async fn list(rehearsal: &Rehearsal, path: &str) -> Result<Vec<Value>, String> {
    let request = http::Request::get(path)
        .body(Empty::<bytes::Bytes>::new())
        .map_err(|error| error.to_string())?;
    let reply =
        rehearsal.twin().kubernetes().oneshot(request).await.map_err(|error| error.to_string())?;
    let Ok(body) = reply.into_body().collect().await;
    let list: Value =
        serde_json::from_slice(&body.to_bytes()).map_err(|error| error.to_string())?;
    Ok(list["items"].as_array().cloned().unwrap_or_default())
}

pub(super) fn difference(expected: &Ending, found: &Ending) -> Option<String> {
    let (name, found) = found.iter().find(|(name, found)| expected.get(*name) != Some(found))?;
    let expected = expected.get(name)?;
    Some(format!(
        "the {name} came out as {}, not {}",
        beyond(found, expected),
        beyond(expected, found)
    ))
}

/// Of a list, the first item that the other lacks.
fn beyond(own: &Value, other: &Value) -> String {
    let (Value::Array(own), Value::Array(other)) = (own, other) else { return own.to_string() };
    let count = |list: &[Value], item: &Value| list.iter().filter(|it| *it == item).count();
    let extra = own.iter().find(|item| count(own, item) > count(other, item));
    extra.map_or("none".to_owned(), Value::to_string)
}

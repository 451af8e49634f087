//! Following a collection from a list's revision.

use serde_json::{Value, json};

use crate::objects::*;
use crate::operator::*;

const PODS: &str = "/api/v1/namespaces/default/pods";
const MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn revision(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

async fn watch(operator: &Operator, path: &str, from: &Value, more: &str) -> Vec<Value> {
    let url = format!("{path}?watch=1&timeoutSeconds=1&resourceVersion={}&{more}", revision(from));
    let answer = operator.kube("GET", &url, NONE).await;
    assert_eq!(answer.status, 200);
    match answer.body {
        Value::String(lines) => lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect(),
        only => vec![only],
    }
}

fn types(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| text(&event["type"])).collect()
}

#[tokio::test(start_paused = true)]
async fn a_watch_gives_every_change_since_the_list_and_then_a_bookmark() {
    let operator = cluster([deployment("shop", 1)]);
    let list = operator.read(PODS).await;
    assert_eq!(watch(&operator, PODS, &list, "").await.len(), 0);
    operator.evict(&list["items"][0]).await;
    sleep(60).await;

    let events = watch(&operator, PODS, &list, "allowWatchBookmarks=true").await;
    let seen = types(&events);
    assert_eq!(
        (&seen[..2], &seen[seen.len() - 2..]),
        (&["MODIFIED", "ADDED"][..], &["DELETED", "BOOKMARK"][..])
    );
    let revisions = events.iter().map(|it| revision(&it["object"]).parse::<u64>().unwrap());
    assert!(revisions.is_sorted());
    assert_eq!(watch(&operator, PODS, &events.last().unwrap()["object"], "").await.len(), 0);
    assert_eq!(watch(&operator, "/api/v1/namespaces/kube-system/pods", &list, "").await.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_object_that_leaves_the_selector_is_deleted_to_the_watch() {
    let operator = cluster([deployment("shop", 1)]);
    let list = operator.read(PODS).await;
    for tier in [json!("front"), NONE] {
        operator
            .patch_pod(&list["items"][0], json!({ "metadata": { "labels": { "tier": tier } } }))
            .await;
    }
    assert_eq!(
        types(&watch(&operator, PODS, &list, "labelSelector=tier").await),
        ["ADDED", "DELETED"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_change_between_pages_reaches_a_watch_from_the_last_page() {
    let operator = cluster([deployment("shop", 2)]);
    let first = operator.read(&format!("{PODS}?limit=1")).await;
    operator.patch_pod(&first["items"][0], json!({ "metadata": { "labels": { "a": "b" } } })).await;
    let last =
        operator.read(&format!("{PODS}?continue={}", text(&first["metadata"]["continue"]))).await;
    assert_eq!(types(&watch(&operator, PODS, &last, "").await), ["MODIFIED"]);
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_is_too_old_gets_an_error_event() {
    let operator = cluster([]);
    let map = operator.kube("POST", MAPS, json!({ "metadata": { "name": "count" } })).await.body;
    for count in 0..1010 {
        let patch = json!({ "data": { "count": count.to_string() } });
        operator.kube("PATCH", &format!("{MAPS}/count"), patch).await;
    }
    let events = watch(&operator, MAPS, &map, "allowWatchBookmarks=true").await;
    assert_eq!((types(&events), &events[0]["object"]["code"]), (vec!["ERROR"], &json!(410)));
    assert_eq!(watch(&operator, PODS, &map, "").await.len(), 0);
}

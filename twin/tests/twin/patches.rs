//! JSON patches, where Kubernetes or the twin differs from RFC 6902.

use serde_json::{Value, json};

use crate::objects::cluster;
use crate::operator::send;

#[tokio::test(start_paused = true)]
async fn a_json_patch_applies_whole_or_not_at_all_and_takes_an_absent_member_for_null() {
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "m" }, "data": { "a": "1" } });
    let (operator, path) = (cluster([map]), "/api/v1/namespaces/default/configmaps/m");
    let patch = async |patch: Value| {
        let headers = [("content-type", "application/json-patch+json")];
        send(operator.twin.kubernetes(), "PATCH", path, &headers, patch.to_string())
            .await
            .unwrap()
            .status
    };
    let add = json!({ "op": "add", "path": "/data/b", "value": "2" });
    for refused in [
        json!({ "op": "test", "path": "/data/a", "value": null }),
        json!({ "op": "test", "path": "/data/c", "value": "" }),
        json!({ "op": "replace", "path": "/data/c", "value": "3" }),
        json!({ "op": "remove", "path": "/data/c" }),
        json!({ "op": "add", "path": "", "value": {} }),
        json!({ "op": "append", "path": "/data/c", "value": "3" }),
    ] {
        assert_eq!(patch(json!([add, refused])).await, 422, "{refused}");
    }
    assert_eq!(patch(add.clone()).await, 400);
    assert_eq!(operator.read(path).await["data"], json!({ "a": "1" }));

    assert_eq!(patch(json!([{ "op": "test", "path": "/data/b", "value": null }, add])).await, 200);
    assert_eq!(operator.read(path).await["data"], json!({ "a": "1", "b": "2" }));
}

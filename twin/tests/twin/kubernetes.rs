//! The API's protocol, partly through the real client.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use kube::api::{EvictParams, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::operator::*;

async fn count<K>(client: &Client) -> usize
where
    K: kube::Resource<DynamicType = ()> + Clone + std::fmt::Debug + serde::de::DeserializeOwned,
{
    Api::<K>::all(client.clone()).list(&ListParams::default()).await.unwrap().items.len()
}

#[tokio::test(start_paused = true)]
async fn the_real_client_reads_every_kind_and_writes() {
    let operator = Operator::of("three-masters", |_| {});
    let client = Client::new(operator.twin.kubernetes(), "default");
    assert_eq!(client.apiserver_version().await.unwrap().git_version, "v1.33.4");
    let resources = client.list_core_api_resources("v1").await.unwrap().resources;
    let eviction = resources.iter().find(|it| it.name == "pods/eviction").unwrap();
    assert_eq!(eviction.version.as_deref(), Some("v1"));
    assert_eq!(count::<Node>(&client).await, 8);
    assert_eq!(count::<Lease>(&client).await, 8);
    assert_eq!(count::<Pod>(&client).await, 30);
    assert_eq!(count::<Namespace>(&client).await, 6);
    assert_eq!(count::<Deployment>(&client).await, 6);
    assert_eq!(count::<DaemonSet>(&client).await, 1);
    assert_eq!(count::<PodDisruptionBudget>(&client).await, 4);
    assert_eq!(count::<VolumeAttachment>(&client).await, 1);

    let node = Api::<Node>::all(client.clone()).cordon(&operator.vm("web", 0)).await.unwrap();
    assert_eq!(node.labels()["shop.example/tier"], "gold");
    assert_eq!(node.spec.unwrap().unschedulable, Some(true));
    let pods = Api::<Pod>::namespaced(client.clone(), "shop");
    let ledger = pods.list(&ListParams::default().labels("app=ledger")).await.unwrap();
    pods.evict(&ledger.items[0].name_any(), &EvictParams::default()).await.unwrap();
    let deployments = Api::<Deployment>::namespaced(client, "shop");
    let patch = Patch::Merge(json!({ "spec": { "replicas": 6 } }));
    deployments.patch_scale("storefront", &PatchParams::default(), &patch).await.unwrap();
    assert_eq!(operator.pods_of("storefront").await.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn lists_select_and_page() {
    let operator = Operator::on_hub();
    assert_eq!(operator.pods("labelSelector=app+in+(ledger,checkout),!tier").await.len(), 3);
    let on_master = format!("fieldSelector=spec.nodeName%3D{}", operator.vm("master", 0));
    assert_eq!(operator.pods(&format!("{on_master}&labelSelector=tier")).await.len(), 3);
    let first = operator.read("/api/v1/nodes?limit=5").await;
    let token = text(&first["metadata"]["continue"]);
    let second = operator.read(&format!("/api/v1/nodes?limit=5&continue={token}")).await;
    assert_eq!((items(&second["items"]).len(), &second["metadata"]["continue"]), (3, &NONE));
    for (path, status) in [
        ("/api/v1/nodes?fieldSelector=spec.nodeName%3Da", 400),
        ("/api/v1/nodes?watch=true&resourceVersion=new", 400),
        ("/api/v1/events", 501),
        ("/apis/policy/v1beta1/poddisruptionbudgets", 404),
    ] {
        assert_eq!(operator.read(path).await["code"], status, "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_changes_hands_only_by_its_version() {
    let operator = Operator::on_hub();
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    let path = format!("{leases}/lock");
    let fresh = json!({ "metadata": { "name": "lock" }, "spec": { "holderIdentity": "a" } });
    let mut held = operator.kube("POST", leases, fresh.clone()).await.body;
    assert_eq!(
        operator.kube("POST", leases, fresh.clone()).await.refusal(),
        (409, "AlreadyExists")
    );
    assert_eq!(operator.kube("PUT", &path, fresh.clone()).await.refusal(), (422, "Invalid"));
    held["spec"]["holderIdentity"] = json!("b");
    assert_eq!(operator.kube("PUT", &path, held.clone()).await.status, 200);
    assert_eq!(operator.kube("PUT", &path, held.clone()).await.refusal(), (409, "Conflict"));

    let deletion = |uid| json!({ "preconditions": { "uid": uid } });
    assert_eq!(operator.kube("DELETE", &path, deletion("other")).await.status, 409);
    assert_eq!(
        operator.kube("DELETE", &path, deletion(text(&held["metadata"]["uid"]))).await.status,
        200
    );
    assert_eq!(operator.kube("PUT", &path, held).await.status, 409);
    assert_eq!(operator.kube("PUT", &path, fresh).await.status, 201);
}

#[tokio::test(start_paused = true)]
async fn bad_changes_are_refused_and_status_is_the_servers() {
    let operator = Operator::on_hub();
    let name = operator.vm("web", 0);
    let before = operator.node(&name).await;
    let taint = json!({ "key": "a", "effect": "NoSchedule" });
    for (patch, status) in [
        (json!({ "metadata": { "labels": { "a": "not valid" } } }), 422),
        (json!({ "metadata": { "annotations": { "a": 1 } } }), 400),
        (json!({ "metadata": { "resourceVersion": "1" } }), 409),
        (json!({ "metadata": 7 }), 400),
        (json!({ "spec": { "taints": [taint, taint] } }), 422),
        (json!({ "spec": { "providerID": "other" } }), 422),
        (json!({ "status": { "nodeInfo": { "kubeletVersion": "v9" } } }), 200),
    ] {
        assert_eq!(operator.patch_node(&name, patch.clone()).await.status, status, "{patch}");
    }
    assert_eq!(operator.node(&name).await, before);
    let record = json!({ "metadata": { "name": "record" } });
    let answer = operator.kube("POST", "/api/v1/namespaces/absent/configmaps", record).await;
    assert_eq!(answer.refusal(), (404, "NotFound"));
}

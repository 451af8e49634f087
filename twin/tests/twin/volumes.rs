//! Claims, their volumes, and what those allow a pod.

use serde_json::{Value, json};

use crate::objects::*;
use crate::operator::*;

const ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const ZONE: &str = "topology.kubernetes.io/zone";

fn late_class(provisioner: &str) -> Value {
    let class = object("storage.k8s.io/v1", "StorageClass", "late", NONE);
    with(class, json!({ "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer" }))
}

fn stateful_set(name: &str, replicas: u32) -> Value {
    let templates = json!([claim("data", json!({ "storageClassName": "late" }))]);
    with(
        workload("StatefulSet", name, replicas, json!({})),
        json!({ "spec": { "volumeClaimTemplates": templates } }),
    )
}

#[tokio::test(start_paused = true)]
async fn a_free_local_volume_draws_a_pod_to_its_node_and_keeps_it_there() {
    let free = volume("disk", with(local_to(WEB_1), json!({ "storageClassName": "late" })));
    let operator =
        cluster([late_class("kubernetes.io/no-provisioner"), free, stateful_set("base", 2)]);
    assert!(
        operator
            .why_pending("base")
            .await
            .contains("2 node(s) didn't find available persistent volumes")
    );
    assert_eq!(operator.read(&format!("{CLAIMS}/data-base-0")).await["spec"]["volumeName"], "disk");
    assert_eq!(operator.read(ATTACHMENTS).await["items"], json!([]));
    let first = &operator.pods_of("base").await[0];
    assert_eq!(node_of(first), WEB_1);
    operator.cordon(WEB_1).await;
    operator.evict(first).await;
    sleep(30).await;
    let again = operator.read(&pod_path(first)).await;
    assert!(
        text(&condition(&again, "PodScheduled")["message"])
            .contains("1 node(s) had volume node affinity conflict")
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_disk_stays_in_the_zone_of_its_first_pod() {
    let operator = cluster([late_class("disk.csi.azure.com")]);
    let put_in = async |node, zone| {
        operator.patch_node(node, json!({ "metadata": { "labels": { ZONE: zone } } })).await
    };
    put_in(WEB_0, "west-1").await;
    put_in(WEB_1, "west-2").await;
    operator.twin.load([stateful_set("base", 1)]).unwrap();
    operator.cordon(WEB_0).await;
    operator.evict(&operator.only_pod("base").await).await;
    sleep(30).await;
    assert!(operator.why_pending("base").await.contains("volume node affinity conflict"));
    put_in(WEB_1, "west-1").await;
    assert_eq!(node_of(&operator.only_pod("base").await), WEB_1);
}

#[tokio::test(start_paused = true)]
async fn a_successor_waits_until_its_disk_has_left_the_old_node() {
    let operator =
        cluster([claim("data", json!({})), workload("Deployment", "ledger", 1, claiming("data"))]);
    let attachment = &operator.read(ATTACHMENTS).await["items"][0]["spec"];
    let name = text(&attachment["source"]["persistentVolumeName"]);
    let volume = operator.read(&format!("/api/v1/persistentvolumes/{name}")).await;
    assert_eq!(
        [&volume["status"]["phase"], &volume["spec"]["claimRef"]["name"]],
        ["Bound", "data"]
    );
    assert_eq!(
        operator.node(WEB_0).await["status"]["volumesAttached"][0]["name"],
        format!(
            "kubernetes.io/csi/disk.csi.azure.com^{}",
            text(&volume["spec"]["csi"]["volumeHandle"])
        )
    );
    operator.drain(WEB_0).await;
    sleep(300).await;
    // It stops, the disk detaches, and its successor starts.
    assert_eq!(operator.twin.outages()[0].length.as_secs(), 30 + 30 + 15);
}

#[tokio::test(start_paused = true)]
async fn an_ephemeral_volume_goes_with_its_pod_and_nfs_attaches_nothing() {
    let ephemeral = json!({ "ephemeral": { "volumeClaimTemplate": { "spec": { "accessModes": ["ReadWriteOnce"] } } } });
    let operator = cluster([
        pod("cache", mounting(ephemeral, false)),
        volume("share", json!({ "nfs": { "server": "files.example", "path": "/" } })),
        claim("share", json!({ "volumeName": "share" })),
        pod("reader", claiming("share")),
    ]);
    assert_eq!(readiness(&operator.only_pod("reader").await), "True");
    assert_eq!(operator.read(&format!("{CLAIMS}/cache-data")).await["status"]["phase"], "Bound");
    assert_eq!(items(&operator.read(ATTACHMENTS).await["items"]).len(), 1);
    operator.evict(&operator.only_pod("cache").await).await;
    sleep(60).await;
    for (path, left) in [(ATTACHMENTS, 0), (CLAIMS, 1), ("/api/v1/persistentvolumes", 1)] {
        assert_eq!(items(&operator.read(path).await["items"]).len(), left, "{path}");
    }
}

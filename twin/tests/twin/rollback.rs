//! Snapshots, and a VM made around a kept OS disk.

use replank_twin::Fault;
use serde_json::{Value, json};

use crate::operator::*;

async fn storage(operator: &Operator, vm: &str) -> Value {
    operator.get(VMS, vm).await.body["properties"]["storageProfile"].clone()
}

async fn snapshot(operator: &Operator, name: &str, source: &Value) -> Answer {
    let body = json!({
        "location": operator.cloud.location, "tags": { "run": "1" },
        "properties": { "creationData": { "createOption": "Copy", "sourceResourceId": source } },
    });
    operator.arm("PUT", &operator.url(SNAPSHOTS, name), body).await
}

/// The slice that brings a master back on the disks that it has now.
pub async fn restoring_slice(operator: &Operator, index: usize) -> Value {
    let disk = &storage(operator, &operator.vm("master", index)).await["osDisk"];
    let mut slice = operator.master_slice(index).await;
    let properties = &mut resource(&mut slice, VMS)["properties"];
    properties["osProfile"] = NONE;
    properties["storageProfile"]["imageReference"] = NONE;
    properties["storageProfile"]["osDisk"] = json!({
        "createOption": "Attach", "osType": "Linux", "name": disk["name"],
        "managedDisk": { "id": disk["managedDisk"]["id"] },
    });
    let resources = slice["properties"]["template"]["resources"].as_array_mut().unwrap();
    resources.retain(|it| !text(&it["type"]).ends_with("/extensions"));
    slice
}

#[tokio::test(start_paused = true)]
async fn snapshots_are_made_repeated_listed_and_deleted() {
    let operator = Operator::on_azure();
    let disks = storage(&operator, &operator.vm("master", 0)).await;
    let etcd = &disks["dataDisks"][0]["managedDisk"]["id"];
    let state =
        async || operator.get(SNAPSHOTS, "a").await.body["properties"]["provisioningState"].clone();
    let first = snapshot(&operator, "A", etcd).await;
    assert_eq!(state().await, "Creating");
    assert_eq!(operator.finish(first).await.body["status"], "Succeeded");
    assert_eq!(state().await, "Succeeded");
    for name in ["A", "b", "c", "d", "e"] {
        assert_eq!(snapshot(&operator, name, etcd).await.status, 202);
    }
    let other = &disks["osDisk"]["managedDisk"]["id"];
    assert_eq!(snapshot(&operator, "a", other).await.refusal(), (409, "PropertyChangeNotAllowed"));
    let absent = json!(format!("{}x", text(etcd)));
    assert_eq!(snapshot(&operator, "f", &absent).await.refusal(), (404, "NotFound"));
    assert_eq!(
        snapshot(&operator, &"f".repeat(81), etcd).await.refusal(),
        (400, "InvalidParameter")
    );

    let page = operator.get(SNAPSHOTS, "").await.body;
    assert_eq!((items(&page["value"]).len(), &page["value"][0]["tags"]["run"]), (4, &json!("1")));
    assert_eq!(
        operator.arm("GET", text(&page["nextLink"]), NONE).await.body["value"][0]["name"],
        "e"
    );
    operator.remove(SNAPSHOTS, "b").await;
    assert_eq!(operator.delete(SNAPSHOTS, "b").await.status, 204);
    assert_eq!(operator.twin.snapshots(), ["A", "c", "d", "e"]);
    assert_eq!(operator.twin.harm(), []);
}

#[tokio::test(start_paused = true)]
async fn hub_copies_no_disk_of_a_running_vm() {
    let operator = Operator::on_hub();
    let name = operator.vm("master", 0);
    let etcd = &storage(&operator, &name).await["dataDisks"][0]["managedDisk"]["id"];
    assert_eq!(snapshot(&operator, "a", etcd).await.refusal(), (409, "OperationNotAllowed"));
    operator.remove(VMS, &name).await;
    assert_eq!(snapshot(&operator, "a", etcd).await.status, 202);
    let too_new = operator.url(SNAPSHOTS, "a").replace("2019-07-01", "2020-06-01");
    assert_eq!(operator.arm("GET", &too_new, NONE).await.refusal().1, "NoRegisteredProviderFound");
}

#[tokio::test(start_paused = true)]
async fn a2_a_kept_os_disk_brings_back_etcd_and_the_kubelet_but_no_api_server() {
    let operator = Operator::on_hub();
    let name = operator.vm("master", 0);
    let (old, old_node) = (operator.machine(&name).unwrap(), operator.node(&name).await);
    let (forward, back) = (operator.master_slice(0).await, restoring_slice(&operator, 0).await);
    operator.twin.inject(Fault::NodeNeverJoins { vm: name.clone() });
    operator.drain(&name).await;
    operator.remove(VMS, &name).await;
    operator.deploy(forward).await.unwrap();
    let failed_disk = operator.os_disk(&name).await;
    operator.remove(VMS, &name).await;
    operator.remove(DISKS, &failed_disk).await;
    operator.twin.inject(Fault::FailDeployment { vm: name.clone(), times: 1 });
    operator.deploy(back.clone()).await.unwrap();
    operator.deploy(back).await.unwrap();
    sleep(40).await;

    let new = operator.machine(&name).unwrap();
    assert_ne!(new.vm_id, old.vm_id);
    assert_eq!(replank_twin::Machine { vm_id: old.vm_id.clone(), ..new }, old);
    let boot_id = |node: &Value| node["status"]["nodeInfo"]["bootID"].clone();
    assert_ne!(boot_id(&operator.node(&name).await), boot_id(&old_node));
    assert_eq!(operator.etcd_health(&name).await.status, 200);
    let api_server = format!("/api/v1/nodes/https:{name}:443/proxy/healthz");
    assert_eq!(operator.kube("GET", &api_server, NONE).await.status, 503);
    let view = &operator.get(VMS, &name).await.body["properties"];
    assert_eq!(view["osProfile"], NONE);
    assert_eq!(view["storageProfile"]["osDisk"]["createOption"], "Attach");
    assert_eq!(operator.twin.harm(), []);
}

#[tokio::test(start_paused = true)]
async fn an_os_disk_must_be_free_and_come_alone() {
    let operator = Operator::on_hub();
    let back = restoring_slice(&operator, 0).await;
    let held = storage(&operator, &operator.vm("master", 1)).await["osDisk"].clone();
    operator.remove(VMS, &operator.vm("master", 0)).await;
    let attach = |id: &Value| json!({ "createOption": "Attach", "osType": "Linux", "managedDisk": { "id": id } });
    let id = &held["managedDisk"]["id"];
    for (pointer, value) in [
        ("/osProfile", json!({ "computerName": "a" })),
        ("/storageProfile/imageReference", json!({ "offer": "aks" })),
        ("/storageProfile/osDisk/osType", NONE),
        ("/storageProfile/osDisk", attach(id)),
        ("/storageProfile/osDisk", attach(&json!(format!("{}x", text(id))))),
    ] {
        let mut slice = back.clone();
        *resource(&mut slice, VMS)["properties"].pointer_mut(pointer).unwrap() = value;
        assert_eq!(operator.deploy(slice).await.unwrap_err(), "InvalidParameter", "{pointer}");
    }
    assert_eq!(operator.deploy(back).await, Ok(()));
}

//! Nodes and masters, as their VMs come and go.

use replank_twin::ConnectionError;
use serde_json::json;

use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn a_rebuilt_master_adopts_its_stale_node() {
    let operator = Operator::on_hub();
    let (name, slice) = (operator.vm("master", 1), operator.master_slice(1).await);
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}");
    let mirror = format!("/api/v1/namespaces/kube-system/pods/kube-apiserver-{name}");
    let image =
        async || text(&operator.read(&mirror).await["spec"]["containers"][0]["image"]).to_owned();
    let api_server = format!("/api/v1/nodes/https:{name}:443/proxy/version");
    operator.drain(&name).await;
    let (old, first_renewal) = (operator.node(&name).await, operator.read(&lease).await);
    sleep(10).await;
    assert_eq!(operator.read(&api_server).await["reason"], "Unauthorized");

    operator.remove(VMS, &name).await;
    let last_renewal = operator.read(&lease).await;
    assert_ne!(last_renewal["spec"], first_renewal["spec"]);
    sleep(100).await;
    assert_eq!(operator.read(&lease).await, last_renewal);
    assert_eq!(readiness(&operator.node(&name).await), "True");
    assert!(image().await.ends_with(":v1.33.4"));
    assert_eq!(operator.etcd_health(&name).await.status, 503);
    assert!(
        text(&operator.read(&api_server).await["message"])
            .starts_with("error trying to reach service")
    );

    operator.deploy(slice).await.unwrap();
    sleep(30).await;
    let new = operator.node(&name).await;
    assert_eq!((&new["metadata"]["uid"], readiness(&new)), (&old["metadata"]["uid"], "True"));
    assert_eq!(new["spec"]["unschedulable"], true);
    assert_ne!(new["status"]["nodeInfo"]["bootID"], old["status"]["nodeInfo"]["bootID"]);
    assert!(image().await.ends_with(":v1.34.3"));

    let mut minors = Vec::new();
    for _ in 0..3 {
        minors.push(text(&operator.read("/version").await["minor"]).to_owned());
    }
    minors.sort();
    assert_eq!(minors, ["33", "33", "34"]);
}

#[tokio::test(start_paused = true)]
async fn on_azure_the_node_of_a_deleted_vm_soon_goes() {
    let operator = Operator::on_azure();
    let name = operator.vm("web", 0);
    operator.patch_node(&name, json!({ "metadata": { "labels": { "mine": "yes" } } })).await;
    operator.delete(VMS, &name).await;
    sleep(39).await;
    assert_eq!(readiness(&operator.node(&name).await), "True");
    sleep(1).await;
    assert_eq!(readiness(&operator.node(&name).await), "Unknown");
    sleep(61).await;
    assert_eq!(operator.node(&name).await["code"], 404);
    operator.deploy(operator.slice("web", 0)).await.unwrap();
    sleep(30).await;
    let node = operator.node(&name).await;
    assert_eq!((readiness(&node), &node["metadata"]["labels"]["mine"]), ("True", &NONE));
}

#[tokio::test(start_paused = true)]
async fn a_kubelet_registers_only_once() {
    let operator = Operator::on_azure();
    let name = operator.vm("web", 0);
    operator.kube("DELETE", &format!("/api/v1/nodes/{name}"), NONE).await;
    sleep(3000).await;
    assert_eq!(operator.node(&name).await["code"], 404);
    assert!(!operator.machine(&name).unwrap().ready);
}

#[tokio::test(start_paused = true)]
async fn a_master_on_a_blank_disk_is_ready_and_no_member() {
    let operator = Operator::on_hub();
    let (name, mut slice) = (operator.vm("master", 0), operator.slice("master", 0));
    etcd_disk(&mut slice)["name"] = json!("blank");
    operator.remove(VMS, &name).await;
    operator.deploy(slice).await.unwrap();
    sleep(30).await;
    assert!(operator.machine(&name).unwrap().ready);
    assert_eq!(operator.etcd_health(&name).await.status, 503);
}

#[tokio::test(start_paused = true)]
async fn the_api_goes_with_a_lone_master() {
    let operator = Operator::on_azure();
    operator.delete(VMS, &operator.vm("master", 0)).await;
    assert_eq!(
        operator.try_kube("GET", "/version", NONE).await.unwrap_err(),
        ConnectionError::Refused
    );
    assert_eq!(operator.twin.requests().pop().unwrap().status, None);
    assert_eq!(operator.twin.harm(), []);
}

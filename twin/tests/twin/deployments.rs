//! What a deployment does, and what stops it.

use serde_json::json;

use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn a_vm_appears_long_before_it_boots_what_its_template_says() {
    let operator = Operator::on_hub();
    let (vm, mut slice) = (operator.vm("web", 3), operator.slice("web", 3));
    resource(&mut slice, VMS)["tags"]["orchestrator"] = json!("Kubernetes:9.9.9");
    let started = operator.put_deployment("Surge", slice.clone()).await;
    assert_eq!(operator.get(NICS, &operator.nic("web", 3)).await.status, 200);
    sleep(200).await;
    assert_eq!(operator.get(VMS, &vm).await.body["properties"]["provisioningState"], "Creating");
    assert_eq!(operator.put_deployment("surge", slice).await.refusal(), (409, "DeploymentActive"));
    assert_eq!(operator.delete(DEPLOYMENTS, "surge").await.refusal(), (409, "DeploymentActive"));
    assert_eq!(operator.finish(started).await.body["status"], "Succeeded");
    sleep(30).await;
    assert_eq!(operator.node(&vm).await["status"]["nodeInfo"]["kubeletVersion"], "v1.34.3");
    assert_eq!(items(&operator.get(DEPLOYMENTS, "surge/operations").await.body["value"]).len(), 3);
    operator.remove(DEPLOYMENTS, "surge").await;
    assert!(operator.machine(&vm).unwrap().ready);
}

#[tokio::test(start_paused = true)]
async fn an_existing_vm_can_be_deployed_again_only_unchanged() {
    let operator = Operator::on_hub();
    let before = operator.twin.machines();
    for pool in ["master", "web"] {
        let same = Operator::slice_of(&operator.cloud.generated, pool, 0);
        assert_eq!(operator.deploy(same).await, Ok(()));
        assert_eq!(
            operator.deploy(operator.slice(pool, 0)).await.unwrap_err(),
            "PropertyChangeNotAllowed"
        );
    }
    assert_eq!(operator.twin.machines(), before);
}

#[tokio::test(start_paused = true)]
async fn an_etcd_disk_must_be_attached_exactly() {
    let operator = Operator::on_hub();
    let (right, mut neighbours) = (operator.master_slice(0).await, operator.master_slice(1).await);
    operator.remove(VMS, &operator.vm("master", 0)).await;
    assert_eq!(
        operator.deploy(operator.slice("master", 0)).await.unwrap_err(),
        "ConflictingUserInput"
    );

    let mut wrong = right.clone();
    etcd_disk(&mut wrong)["name"] = json!("another-name");
    assert_eq!(operator.deploy(wrong.clone()).await.unwrap_err(), "InvalidParameter");
    *etcd_disk(&mut wrong) = etcd_disk(&mut neighbours).clone();
    assert_eq!(operator.deploy(wrong).await.unwrap_err(), "OperationNotAllowed");
    assert_eq!(operator.deploy(right).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_nic_is_kept_for_the_vm_that_had_it() {
    let operator = Operator::on_hub();
    let mut slice = operator.slice("web", 3);
    let nic = operator.get(NICS, &operator.nic("web", 0)).await.body;
    resource(&mut slice, VMS)["properties"]["networkProfile"]["networkInterfaces"][0]["id"] =
        nic["id"].clone();
    assert_eq!(operator.deploy(slice.clone()).await.unwrap_err(), "NicInUse");
    operator.remove(VMS, &operator.vm("web", 0)).await;
    assert_eq!(operator.deploy(slice.clone()).await.unwrap_err(), "NicReservedForAnotherVm");
    sleep(180).await;
    assert_eq!(operator.deploy(slice).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_quota_counts_every_core_in_the_group() {
    let operator = Operator::of("three-masters", |it| {
        (it.azure_mut().unwrap().core_quota, it.autoscaler) = (20, None)
    });
    assert_eq!(operator.deploy(operator.slice("web", 3)).await, Ok(()));
    assert_eq!(operator.deploy(operator.slice("web", 4)).await.unwrap_err(), "OperationNotAllowed");
}

#[tokio::test(start_paused = true)]
async fn deleting_a_vm_fails_its_deployment() {
    let operator = Operator::on_hub();
    let started = operator.put_deployment("surge", operator.slice("web", 3)).await;
    sleep(60).await;
    operator.remove(VMS, &operator.vm("web", 3)).await;
    assert!(operator.finish(started).await.body.to_string().contains("OperationPreempted"));
    assert_eq!(operator.machine(&operator.vm("web", 3)), None);
}

//! Each kind of harm, done on purpose.

use replank_twin::{Fault, Harm, ResourceKind};
use serde_json::json;

use crate::operator::*;

async fn scale_autoscaler(operator: &Operator, replicas: u32) {
    let patch = json!({ "spec": { "replicas": replicas } });
    assert_eq!(operator.kube("PATCH", &format!("{AUTOSCALER}/scale"), patch).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_second_master_down_loses_quorum() {
    let operator = Operator::of("minimal", |description| description.autoscaler = None);
    operator.delete(VMS, &operator.vm("master", 0)).await;
    assert_eq!((operator.twin.harm(), operator.read("/readyz").await), (vec![], json!("ok")));
    operator.delete(VMS, &operator.vm("master", 1)).await;
    let harm = operator.twin.harm();
    assert_eq!(harm, [Harm::QuorumLost { healthy: 1, members: 3 }]);
    assert_eq!(harm[0].to_string(), "etcd lost quorum: 1 of 3 members were healthy");
    assert_eq!(json!(harm[0]), json!({ "harm": "quorum_lost", "healthy": 1, "members": 3 }));
    assert_eq!(operator.kube("GET", "/readyz", NONE).await.status, 500);
    assert_eq!(operator.kube("GET", "/api/v1/nodes", NONE).await.status, 500);
}

#[tokio::test(start_paused = true)]
async fn deleting_pods_kills_them_and_breaks_their_budget() {
    let operator = Operator::on_hub();
    operator.kube("DELETE", &pod_path(&operator.pods_of("kube-proxy").await[0]), NONE).await;
    let mut expected = Vec::new();
    for pod in &operator.pods_of("storefront").await[..2] {
        operator.kube("DELETE", &pod_path(pod), NONE).await;
        let node = text(&pod["spec"]["nodeName"]).to_owned();
        expected.push(Harm::PodKilled {
            pod: format!("shop/{}", text(&pod["metadata"]["name"])),
            node,
        });
    }
    expected.push(Harm::BudgetBroken { budget: "shop/storefront".into(), healthy: 2, desired: 3 });
    assert_eq!(operator.twin.harm(), expected);
}

#[tokio::test(start_paused = true)]
async fn only_a_running_vm_kills_its_pods() {
    let operator = Operator::on_hub();
    operator.twin.inject(Fault::PowerOff { vm: operator.vm("web", 0) });
    operator.delete(VMS, &operator.vm("web", 0)).await;
    assert_eq!(operator.twin.harm(), []);
    operator.delete(VMS, &operator.vm("web", 1)).await;
    let harm = operator.twin.harm();
    assert!(matches!(&harm[0], Harm::PodKilled { node, .. } if *node == operator.vm("web", 1)));
    assert!(harm.contains(&Harm::BudgetBroken {
        budget: "shop/search".into(),
        healthy: 1,
        desired: 2
    }));
}

#[tokio::test(start_paused = true)]
async fn what_a_vm_leaves_is_leaked_and_its_data_can_be_lost() {
    let operator = Operator::on_hub();
    let (vm, nic) = (operator.vm("master", 0), operator.nic("master", 0));
    let (os_disk, disk) = (operator.os_disk(&vm).await, format!("{vm}-etcddisk"));
    operator.drain(&vm).await;
    operator.remove(VMS, &vm).await;
    let leaks =
        [(ResourceKind::Nic, &nic), (ResourceKind::OsDisk, &os_disk), (ResourceKind::Node, &vm)];
    let leaks = leaks.map(|(kind, name)| Harm::ResourceLeaked { kind, name: name.clone() });
    assert_eq!(operator.twin.harm(), leaks);
    sleep(300).await;
    for (resource_type, name) in [(NICS, &nic), (DISKS, &os_disk), (DISKS, &disk)] {
        operator.remove(resource_type, name).await;
    }
    assert_eq!(operator.twin.harm(), [Harm::DataDiskLost { disk }]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_on_a_blank_disk_is_an_empty_cluster() {
    let operator = Operator::on_azure();
    let name = operator.vm("master", 0);
    let disk = text(&etcd_disk(&mut operator.master_slice(0).await)["name"]).to_owned();
    assert!(!disk.ends_with("-etcddisk"));
    operator.remove(VMS, &name).await;
    operator.deploy(operator.slice("master", 0)).await.unwrap();
    sleep(30).await;
    assert_eq!(operator.etcd_health(&name).await.status, 200);
    assert_eq!(operator.pods_of("storefront").await.len(), 0);
    assert_eq!(operator.twin.harm()[0], Harm::DataDiskLost { disk });
}

#[tokio::test(start_paused = true)]
async fn shared_and_foreign_resources_are_off_limits() {
    let operator = Operator::on_hub();
    let mut slice = operator.slice("web", 0);
    let all = items(&operator.after.template["resources"]).iter();
    slice["properties"]["template"]["resources"] =
        all.filter(|it| it["type"] == "Microsoft.Network/routeTables").cloned().collect();
    operator.deploy(slice).await.unwrap();
    let foreign = operator.cloud.foreign_vms[0].name.clone();
    operator.arm("PATCH", &operator.url(VMS, &foreign), json!({ "tags": { "a": "b" } })).await;
    let route_table = "Microsoft.Network/routeTables/k8s-master-31415926-routetable".to_owned();
    assert_eq!(
        operator.twin.harm(),
        [
            Harm::SharedResourceWritten { resource: route_table },
            Harm::ForeignResourceChanged { resource: foreign }
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn the_autoscaler_removes_an_unprotected_surge_node() {
    let operator = Operator::of("three-masters", |_| {});
    let (protected, exposed) = (operator.vm("web", 3), operator.vm("web", 4));
    operator.deploy(operator.slice("web", 3)).await.unwrap();
    sleep(20).await;
    let annotations = json!({ "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" });
    operator.patch_node(&protected, json!({ "metadata": { "annotations": annotations } })).await;
    operator.deploy(operator.slice("web", 4)).await.unwrap();
    sleep(1200).await;
    assert_eq!(operator.machine(&exposed), None);
    assert_eq!(operator.twin.harm(), [Harm::NodeRemovedByAutoscaler { node: exposed }]);
}

#[tokio::test(start_paused = true)]
async fn an_autoscaler_under_another_name_removes_a_surge_node_too() {
    let labels = json!({ "app": "scaler" });
    let container =
        json!({ "name": "c", "image": "mirror.example:5000/cluster-autoscaler:v1.33.0" });
    let scaler = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "scaler", "namespace": "scaling" },
        "spec": {
            "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": { "containers": [container] } },
        },
    });
    let operator =
        Operator::of("three-masters", |it| (it.autoscaler, it.objects) = (None, vec![scaler]));
    operator.deploy(operator.slice("web", 3)).await.unwrap();
    sleep(1200).await;
    assert_eq!(
        operator.twin.harm(),
        [Harm::NodeRemovedByAutoscaler { node: operator.vm("web", 3) }]
    );
}

#[tokio::test(start_paused = true)]
async fn a_paused_autoscaler_removes_nothing_until_it_has_run_again() {
    let operator = Operator::of("three-masters", |_| {});
    scale_autoscaler(&operator, 0).await;
    operator.deploy(operator.slice("web", 3)).await.unwrap();
    sleep(1200).await;
    assert_eq!(operator.twin.harm(), [Harm::AutoscalerLeftPaused { replicas: 0, expected: 1 }]);
    scale_autoscaler(&operator, 1).await;
    sleep(599).await;
    assert_eq!(operator.twin.harm(), []);
    sleep(1).await;
    assert_eq!(
        operator.twin.harm(),
        [Harm::NodeRemovedByAutoscaler { node: operator.vm("web", 3) }]
    );
}

#[tokio::test(start_paused = true)]
async fn reconcile_undoes_a_pause_and_keeps_annotations() {
    let operator = Operator::of("one-master", |_| {});
    let patch = json!({ "metadata": { "annotations": { "was": "1" } }, "spec": { "replicas": 0 } });
    operator.kube("PATCH", AUTOSCALER, patch).await;
    sleep(59).await;
    assert_eq!(operator.pods_of("cluster-autoscaler").await.len(), 0);
    sleep(1).await;
    assert_eq!(operator.twin.harm(), []);
    assert_eq!(operator.read(AUTOSCALER).await["metadata"]["annotations"]["was"], "1");
}

//! etcd's versions, and Kubernetes before Leases.

use replank_twin::samples;
use serde_json::{Value, json};

use crate::operator::*;
use crate::rollback::restoring_slice;

async fn replace_master(operator: &Operator, index: usize, slice: Value) {
    operator.remove(VMS, &operator.vm("master", index)).await;
    operator.deploy(slice).await.unwrap();
    sleep(40).await;
}

#[tokio::test(start_paused = true)]
async fn etcd_can_go_back_until_its_last_member_is_upgraded() {
    let mut operator = Operator::on_hub();
    operator.after.parameters["parameters"]["etcdVersion"]["value"] = json!("3.4.37");
    let first = operator.vm("master", 0);
    let expect = async |server: &str, cluster: &str| {
        let metrics = operator.read(&format!("/api/v1/nodes/{first}:2480/proxy/metrics")).await;
        for line in [
            format!(r#"etcd_server_version{{server_version="{server}"}} 1"#),
            format!(r#"etcd_cluster_version{{cluster_version="{cluster}"}} 1"#),
        ] {
            assert!(text(&metrics).lines().any(|it| it == line), "{line} in {metrics}");
        }
    };
    let back = restoring_slice(&operator, 0).await;
    replace_master(&operator, 0, operator.master_slice(0).await).await;
    expect("3.4.37", "3.3").await;
    replace_master(&operator, 0, back.clone()).await;
    expect("3.3.25", "3.3").await;
    for (index, cluster) in ["3.3", "3.3", "3.4"].into_iter().enumerate() {
        replace_master(&operator, index, operator.master_slice(index).await).await;
        expect("3.4.37", cluster).await;
    }
    replace_master(&operator, 0, back).await;
    assert_eq!(operator.etcd_health(&first).await.status, 503);
}

#[tokio::test(start_paused = true)]
async fn old_kubelets_beat_on_their_nodes_and_new_ones_on_leases() {
    let sample = samples::get_at("one-master", "1.13.11", "1.14.7").unwrap();
    let operator = Operator::new(sample.description, sample.templates.unwrap().after);
    let (master, agent) = (operator.vm("master", 0), operator.vm("web", 0));
    let beat = async |name: &str| -> jiff::Timestamp {
        let node = operator.node(name).await;
        text(&node["status"]["conditions"][0]["lastHeartbeatTime"]).parse().unwrap()
    };
    let progress = async |name: &str| {
        let before = beat(name).await;
        sleep(30).await;
        beat(name).await.duration_since(before).as_secs()
    };
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    assert_eq!(operator.read("/version").await["gitVersion"], "v1.13.11");
    assert_eq!(operator.kube("GET", leases, NONE).await.status, 404);
    assert_eq!(progress(&master).await, 30);

    replace_master(&operator, 0, operator.master_slice(0).await).await;
    assert_eq!((progress(&master).await, progress(&agent).await), (0, 30));
    let held = operator.read(leases).await;
    assert_eq!(
        Vec::from_iter(items(&held["items"]).iter().map(|it| text(&it["metadata"]["name"]))),
        [&master]
    );
    assert!(samples::get_at("one-master", "1.13", "1.14.7").is_none());
}

//! Counting nodes, etcd members and replicas in the background.

use replank_engine::Value;
use serde_json::json;

use crate::kube_steps::harness::*;

on_both!(in_namespace: it_follows_nodes_and_members, it_tells_a_lost_replica_from_a_scale_to_zero);

async fn it_follows_nodes_and_members(cluster: &impl Cluster) {
    let (step, operator) = ("kube/monitor", Operator::new(cluster, "ann"));
    let steps =
        json!({"count": {"uses": step, "with": {"every": "1s"}}, "gate": {"uses": "test/gate"}});
    let run = operator.run_to_gate(&json!({"steps": steps}).to_string()).await;
    let sees = async |name: &str, count: i64| {
        until(name, async || operator.readings(name).last() == Some(&Value::Int(count))).await;
    };
    sees("ready_nodes", 8).await;
    sees("healthy_etcd_members", 3).await;
    cluster.power_off(AGENTS[0]).await;
    cluster.api().delete_node(AGENTS[0]).await;
    sees("ready_nodes", 7).await;
    cluster.stop_etcd(MASTERS[2]).await;
    sees("healthy_etcd_members", 2).await;
    succeeded(&run.go_on().await);
}

async fn it_tells_a_lost_replica_from_a_scale_to_zero(cluster: &impl Cluster) {
    let (api, operator) = (cluster.api(), Operator::new(cluster, "ann"));
    let spec = json!({"selector": {"matchLabels": {"app": "solo"}}, "template": template("solo")});
    let solo = json!({"metadata": {"name": "solo"}, "spec": spec});
    api.create(DEPLOYMENTS, solo).await;
    let ready = async || {
        api.list(&format!("{SYSTEM_PODS}?labelSelector=app%3Dsolo"))
            .await
            .into_iter()
            .find(|it| is_ready(it) && !is_terminating(it))
    };
    until("its pod is ready", async || ready().await.is_some()).await;
    let steps = json!({"count": {"uses": "kube/monitor"}, "gate": {"uses": "test/gate"}});
    let run = operator.run_to_gate(&json!({"steps": steps}).to_string()).await;
    let counts = || {
        let readings = operator.readings("ready_replicas").into_iter().map(|it| it.to_plain_json());
        let rows = readings.flat_map(|it| [items(&it["all"]), items(&it["changed"])].concat());
        json!(Vec::from_iter(rows.filter(|row| row[2] == "solo").map(|row| row[3].clone())))
    };
    until("it is counted", async || counts() == json!([1])).await;
    api.delete(&format!("{SYSTEM_PODS}/{}", name(&ready().await.unwrap()))).await;
    until("its loss is counted", async || counts() == json!([1, 0, 1])).await;
    api.patch(&format!("{DEPLOYMENTS}/solo"), json!({"spec": {"replicas": 0}})).await;
    until("it wants no pod", async || counts() == json!([1, 0, 1, null])).await;
    succeeded(&run.go_on().await);
}

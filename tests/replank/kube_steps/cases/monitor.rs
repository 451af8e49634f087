//! Counting nodes and etcd members in the background.

use replank_engine::Value;
use serde_json::json;

use crate::kube_steps::harness::*;

on_both!(in_namespace: it_follows_nodes_and_members);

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

//! The objects of `upgrade-test`, which a real API server has to accept too.

use http::Method;
use serde_json::json;

use crate::kube_steps::harness::*;

on_both!(shared: the_upgrade_tests_objects_are_accepted);

const CREATE: &str = include_str!("../../../../workflows/parts/upgrade-test/create.yaml");
const INPUTS: &str = "
inputs:
  namespace: { type: string, default: tested }
  image: { type: string, default: busybox }
  load_balancer: { type: bool, default: true }
  volume: { type: bool, default: true }
  storage_class: { type: string, optional: true }
  workload_timeout: { type: duration, default: 5m }
";

async fn the_upgrade_tests_objects_are_accepted(cluster: &impl Cluster) {
    let (api, time) = (cluster.api(), "2026-01-01T00:00:00Z");
    let ends = ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
    let statuses = [
        (
            "/api/v1/namespaces/tested/services/load-balancer/status",
            json!({"loadBalancer": {"ingress": [{"ip": "203.0.113.10"}]}}),
        ),
        ("/api/v1/namespaces/tested/persistentvolumeclaims/data/status", json!({"phase": "Bound"})),
        (
            "/apis/batch/v1/namespaces/tested/jobs/write/status",
            json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": ends}),
        ),
    ];
    // The twin refuses these, and has controllers of its own.
    let play_controllers = until("the run ends", async || {
        for (path, status) in &statuses {
            api.send(Method::PATCH, path, json!({"status": status})).await.ok();
        }
        false
    });
    let workflow = format!("{INPUTS}{}", &CREATE[CREATE.find("\nsequence:").unwrap()..]);
    let operator = Operator::new(cluster, "ada");
    let outcome = tokio::select! {
        outcome = operator.run(&workflow) => outcome,
        () = play_controllers => unreachable!(),
    };
    succeeded(&outcome);
    assert_eq!(outcome.outputs.to_plain_json()["url"], "http://203.0.113.10/");
    assert_eq!(api.list("/api/v1/namespaces/tested/services").await.len(), 5);
    succeeded(&operator.run(&workflow).await);
}

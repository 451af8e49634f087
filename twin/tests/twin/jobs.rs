//! Jobs that take time, and pods that finalizers hold.

use serde_json::{Value, json};

use crate::objects::*;
use crate::operator::*;

async fn report(operator: &Operator) -> Value {
    operator.read("/apis/batch/v1/namespaces/default/jobs/report").await
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_for_its_time_from_the_twins_start() {
    let operator = cluster([job("report", json!({}))]);
    sleep(599).await;
    assert_eq!(report(&operator).await["status"], json!({ "active": 1 }));
    sleep(1).await;
    assert_eq!(condition(&report(&operator).await, "Complete")["status"], "True");
}

#[tokio::test(start_paused = true)]
async fn each_eviction_costs_a_retry_and_the_last_is_harm() {
    let operator = cluster([job("report", json!({ "backoffLimit": 1 }))]);
    operator.evict(&operator.only_pod("report").await).await;
    sleep(60).await;
    assert_eq!(
        (&report(&operator).await["status"]["failed"], operator.harm().len()),
        (&json!(1), 0)
    );
    operator.evict(&operator.only_pod("report").await).await;
    assert_eq!(condition(&report(&operator).await, "Failed")["reason"], "BackoffLimitExceeded");
    assert!(
        matches!(&operator.harm()[..], [only] if only.starts_with("Job default/report failed for good"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_policy_can_forgive_an_eviction_or_make_it_final() {
    for (action, limit, pods_and_harm) in [("Ignore", 0, (1, 0)), ("FailJob", 6, (0, 1))] {
        let rules =
            json!([{ "action": action, "onPodConditions": [{ "type": "DisruptionTarget" }] }]);
        let operator = cluster([job(
            "report",
            json!({ "backoffLimit": limit, "podFailurePolicy": { "rules": rules } }),
        )]);
        operator.evict(&operator.only_pod("report").await).await;
        assert_eq!(
            (operator.live_pods("report").await.len(), operator.harm().len()),
            pods_and_harm
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_pod_stays_until_its_finalizer_is_gone() {
    let operator = cluster([job("report", json!({}))]);
    let pod = operator.only_pod("report").await;
    let path = pod_path(&pod);
    operator.patch_pod(&pod, json!({ "metadata": { "finalizers": ["acme.example/keep"] } })).await;
    operator
        .kube("PATCH", &format!("{path}/status"), json!({ "status": { "phase": "Succeeded" } }))
        .await;
    assert_eq!(operator.evict(&pod).await.status, 201);
    sleep(900).await;
    assert_eq!(report(&operator).await["status"]["succeeded"], 1);
    assert!(operator.read(&path).await["metadata"]["deletionTimestamp"].is_string());
    operator.patch_pod(&pod, json!({ "metadata": { "finalizers": null } })).await;
    assert_eq!(operator.read(&path).await["code"], 404);
}

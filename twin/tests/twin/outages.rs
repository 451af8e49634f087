//! The twin's record of workloads that had no ready pod.

use replank_twin::Fault;
use serde_json::json;

use crate::objects::*;
use crate::operator::*;

/// Each one's workload, seconds, and whether a drain caused it.
pub fn outages(operator: &Operator) -> Vec<(String, u64, bool)> {
    let all = operator.twin.outages().into_iter();
    all.map(|it| (it.workload.to_string(), it.length.as_secs(), it.by_drain)).collect()
}

#[tokio::test(start_paused = true)]
async fn an_outage_lasts_from_the_last_eviction_until_a_successor_is_ready() {
    let operator = cluster([deployment("shop", 2), workload("StatefulSet", "base", 1, json!({}))]);
    let pods = operator.pods_of("shop").await;
    operator.evict(&pods[0]).await;
    sleep(5).await;
    assert_eq!(outages(&operator), []);
    operator.evict(&pods[1]).await;
    operator.evict(&operator.only_pod("base").await).await;
    sleep(20).await;
    let seen = operator.twin.outages();
    assert_eq!((seen[0].start.as_secs(), seen[0].ongoing, seen[1].ongoing), (5, false, true));
    sleep(60).await;
    let expected = [
        ("Deployment default/shop".into(), 10, true),
        ("StatefulSet default/base".into(), 45, true),
    ];
    assert_eq!(outages(&operator), expected);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_machine_is_an_outage_at_once_and_a_drains_only_if_it_was_deleted() {
    for is_deleted in [false, true] {
        let operator = cluster([deployment("shop", 1)]);
        let vm = node_of(&operator.only_pod("shop").await).to_owned();
        match is_deleted {
            true => drop(operator.delete(VMS, &vm).await),
            false => operator.twin.inject(Fault::PowerOff { vm }),
        }
        sleep(10).await;
        assert_eq!(outages(&operator), [("Deployment default/shop".into(), 10, is_deleted)]);
    }
}

#[tokio::test(start_paused = true)]
async fn scaling_to_zero_and_back_is_no_outage() {
    let operator = cluster([deployment("shop", 1)]);
    for replicas in [0, 1] {
        let patch = json!({ "spec": { "replicas": replicas } });
        operator.kube("PATCH", "/apis/apps/v1/namespaces/default/deployments/shop", patch).await;
        sleep(60).await;
    }
    assert_eq!(outages(&operator), []);
}

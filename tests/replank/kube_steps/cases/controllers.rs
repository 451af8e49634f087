//! A drain waits until someone would replace what it evicts.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

on_both!(shared:
    a_drain_evicts_nothing_while_the_controller_manager_is_silent,
    a_drain_waits_until_a_new_leader_has_started_its_work,
    a_leader_from_before_leases_is_waited_for_too,
);

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const ENDPOINTS: &str = "/api/v1/namespaces/kube-system/endpoints";
const MANAGER: &str = "kube-controller-manager";

fn term(renewed: u32) -> Value {
    let time = |second: u32| format!("2026-01-10T22:{:02}:{:02}.000000Z", second / 60, second % 60);
    json!({"holderIdentity": "m0", "leaseDurationSeconds": 600, "acquireTime": time(0), "renewTime": time(renewed)})
}

/// Runs a drain that never has long to wait, and says whether it got as far as evicting.
async fn drains(cluster: &impl Cluster, node: &str, awaited: &str) -> bool {
    let with = json!({"node": node, "controller_timeout": a_while(cluster)});
    let outcome = once(cluster, "kube/drain", with).await;
    if outcome.status != Status::Succeeded {
        ended(&outcome, Status::Failed, &[awaited, "would not be replaced"]);
        assert_eq!(cluster.api().node(node).await["spec"]["unschedulable"], Value::Null);
    }
    outcome.status == Status::Succeeded
}

async fn a_drain_evicts_nothing_while_the_controller_manager_is_silent(cluster: &impl Cluster) {
    let api = cluster.api();
    api.create(LEASES, json!({"metadata": {"name": MANAGER}, "spec": term(100)})).await;
    assert!(!drains(cluster, AGENTS[0], "a kube-controller-manager to renew its lease").await);
    // Rebuilding a master may be the cure.
    assert!(drains(cluster, MASTERS[0], "").await);
    api.delete(&format!("{LEASES}/{MANAGER}")).await;
}

async fn a_drain_waits_until_a_new_leader_has_started_its_work(cluster: &impl Cluster) {
    let (api, path) = (cluster.api(), format!("{LEASES}/{MANAGER}"));
    api.create(LEASES, json!({"metadata": {"name": MANAGER}, "spec": term(0)})).await;
    let renewed = std::cell::Cell::new(0);
    let renew = async {
        loop {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            renewed.set(renewed.get() + 1);
            api.patch(&path, json!({"spec": term(renewed.get())})).await;
        }
    };
    tokio::select! {
        outcome = once(cluster, "kube/drain", json!({"node": AGENTS[0]})) => drop(succeeded(&outcome)),
        () = renew => {}
    }
    assert!(renewed.get() >= 15, "it began after {} s of the term", renewed.get());
    api.delete(&path).await;
}

async fn a_leader_from_before_leases_is_waited_for_too(cluster: &impl Cluster) {
    let record = json!({"control-plane.alpha.kubernetes.io/leader": term(100).to_string()});
    cluster
        .api()
        .create(ENDPOINTS, json!({"metadata": {"name": "kube-scheduler", "annotations": record}}))
        .await;
    assert!(!drains(cluster, AGENTS[0], "a kube-scheduler to renew its lease").await);
    cluster.api().delete(&format!("{ENDPOINTS}/kube-scheduler")).await;
}

//! Plays the kubelets of a site. A pod takes a while to start, and does not start without its ConfigMaps.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::kube_steps::harness::*;

const STARTING_TAKES: Duration = Duration::from_secs(1);

pub async fn register(api: &Api, node: &str) {
    let room = json!({"cpu": "4", "memory": "16Gi", "pods": "30"});
    let metadata = json!({
        "name": node,
        "labels": {"kubernetes.io/hostname": node},
        "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
    });
    let status = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": format!("v{VERSION}")},
        "capacity": room,
        "allocatable": room,
    });
    api.create(NODES, json!({"metadata": metadata, "status": status})).await;
}

/// What fails, such as by a conflict, is tried again.
pub async fn run_pods(api: Api, pods: PodRecord) {
    let (mut due, mut stopped) = (BTreeMap::new(), BTreeSet::new());
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        for pod in pods.last_seen().iter().filter(|pod| !node_of(pod).is_empty()) {
            let uid = text(&pod["metadata"]["uid"]).to_owned();
            if is_terminating(pod) {
                if !stopped.contains(&uid) && stop(&api, pod).await.is_ok() {
                    stopped.insert(uid);
                }
            } else if pod["status"]["phase"] == "Pending" {
                let address = Ipv4Addr::from_bits(0x0af4_0001 + u32::try_from(due.len()).unwrap());
                let (at, address) =
                    due.entry(uid).or_insert((Instant::now() + STARTING_TAKES, address));
                if *at <= Instant::now() {
                    *at = Instant::now() + STARTING_TAKES / 2;
                    start(&api, pod, *address).await.ok();
                }
            }
        }
    }
}

async fn start(api: &Api, pod: &Value, address: Ipv4Addr) -> Result<(), String> {
    let (namespace, volumes) =
        (text(&pod["metadata"]["namespace"]), items(&pod["spec"]["volumes"]));
    for map in volumes.iter().filter_map(|volume| volume["configMap"]["name"].as_str()) {
        if api.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{map}")).await.is_null() {
            return Err(format!("there is no ConfigMap {map}"));
        }
    }
    let now = format!("{:.0}", Timestamp::now());
    let holds = |condition| json!({"type": condition, "status": "True", "lastTransitionTime": now});
    let conditions = [holds("PodScheduled"), holds("Ready")];
    let status =
        json!({"phase": "Running", "startTime": now, "podIP": address, "conditions": conditions});
    report(api, pod, status).await
}

async fn stop(api: &Api, pod: &Value) -> Result<(), String> {
    if pod["status"]["phase"] != "Succeeded" {
        let conditions = [json!({"type": "Ready", "status": "False"})];
        report(api, pod, json!({"phase": "Failed", "conditions": conditions})).await?;
    }
    let now = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
    api.send(Method::DELETE, &path_of(pod), now).await.map(drop)
}

/// It takes effect only on the pod as it was seen.
async fn report(api: &Api, pod: &Value, status: Value) -> Result<(), String> {
    let metadata = json!({"resourceVersion": pod["metadata"]["resourceVersion"]});
    let patch = json!({"metadata": metadata, "status": status});
    api.send(Method::PATCH, &format!("{}/status", path_of(pod)), patch).await.map(drop)
}

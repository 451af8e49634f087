//! Each fault, and its end.

use std::time::Duration;

use replank_twin::{ConnectionError, Fault, Outcome};
use serde_json::json;

use crate::operator::*;

#[tokio::test(start_paused = true)]
async fn templates_are_rejected_until_the_fault_is_cleared() {
    let operator = Operator::on_hub();
    operator.twin.inject(Fault::RejectTemplate { message: "no such image".into() });
    let slice = operator.slice("web", 3);
    assert_eq!(operator.validate(slice.clone()).await.body["error"]["message"], "no such image");
    assert_eq!(
        operator.put_deployment("a", slice.clone()).await.refusal(),
        (400, "InvalidTemplate")
    );
    operator.twin.clear_faults();
    assert_eq!(operator.validate(slice).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_failed_deployment_leaves_a_failed_vm() {
    let operator = Operator::on_hub();
    let vm = operator.vm("web", 3);
    operator.twin.inject(Fault::FailDeployment { vm: "-web-".into(), times: 1 });
    assert_eq!(operator.deploy(operator.slice("web2", 2)).await, Ok(()));
    assert_eq!(
        operator.deploy(operator.slice("web", 3)).await.unwrap_err(),
        "VMExtensionProvisioningError"
    );
    assert_eq!(operator.get(VMS, &vm).await.body["properties"]["provisioningState"], "Failed");
    assert_eq!(
        operator.get(DEPLOYMENTS, "slice").await.body["properties"]["provisioningState"],
        "Failed"
    );
    operator.remove(VMS, &vm).await;
    assert_eq!(operator.deploy(operator.slice("web", 3)).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_good_deployment_proves_nothing_about_the_node() {
    let operator = Operator::on_hub();
    let (absent, old) = (operator.vm("web", 3), operator.vm("web", 4));
    operator.twin.inject(Fault::NodeNeverJoins { vm: absent.clone() });
    operator.twin.inject(Fault::BootsOldVersion { vm: old.clone() });
    operator.deploy(operator.slice("web", 3)).await.unwrap();
    operator.deploy(operator.slice("web", 4)).await.unwrap();
    sleep(600).await;
    assert_eq!(operator.node(&absent).await["code"], 404);
    assert_eq!(operator.get(VMS, &old).await.body["tags"]["orchestrator"], "Kubernetes:1.34.3");
    assert_eq!(operator.node(&old).await["status"]["nodeInfo"]["kubeletVersion"], "v1.33.4");
}

#[tokio::test(start_paused = true)]
async fn a_stopped_member_hides_behind_a_ready_node_until_a_new_boot() {
    let operator = Operator::on_hub();
    let (name, slice) = (operator.vm("master", 2), operator.master_slice(2).await);
    operator.twin.inject(Fault::EtcdMemberDown { vm: name.clone() });
    sleep(900).await;
    assert_eq!(readiness(&operator.node(&name).await), "True");
    assert_eq!(
        (operator.etcd_health(&name).await.status, operator.twin.fewest_ready("master")),
        (503, 2)
    );
    operator.remove(VMS, &name).await;
    operator.deploy(slice).await.unwrap();
    assert_eq!(operator.etcd_health(&name).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_vm_keeps_its_node_and_loses_its_pods() {
    let operator = Operator::on_hub();
    let name = operator.vm("web", 0);
    operator.twin.inject(Fault::PowerOff { vm: name.clone() });
    let view = operator.get(VMS, &format!("{name}/instanceView")).await.body;
    assert_eq!(view["statuses"][1]["code"], "PowerState/stopped");
    assert_eq!(operator.twin.fewest_ready("web"), 2);
    sleep(700).await;
    assert_eq!(readiness(&operator.node(&name).await), "Unknown");
    let pods = operator.pods_of("search").await;
    assert_eq!((pods.len(), pods.iter().filter(|pod| readiness(pod) == "True").count()), (4, 3));
}

#[tokio::test(start_paused = true)]
async fn throttling_and_outages_end_by_themselves() {
    let operator = Operator::on_hub();
    let duration = Duration::from_secs(120);
    operator.twin.inject(Fault::Throttle { duration });
    operator.twin.inject(Fault::ApiOutage { duration });
    sleep(20).await;
    let throttled = operator.get(VMS, "").await;
    assert_eq!((throttled.status, throttled.header("retry-after")), (429, Some("100")));
    assert_eq!(
        operator.try_kube("GET", "/readyz", NONE).await.unwrap_err(),
        ConnectionError::Unreachable
    );
    sleep(100).await;
    assert_eq!(
        (operator.get(VMS, "").await.status, operator.read("/readyz").await),
        (200, json!("ok"))
    );
}

#[tokio::test(start_paused = true)]
async fn expired_tokens_give_way_to_new_ones() {
    let operator = Operator::on_hub();
    let token = operator.token().await;
    operator.twin.inject(Fault::ExpireTokens);
    let answer = operator.arm_as(&token, "GET", &operator.url(VMS, ""), NONE).await.unwrap();
    assert_eq!(answer.refusal(), (401, "ExpiredAuthenticationToken"));
    assert_eq!(operator.get(VMS, "").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn chosen_requests_fail_or_lose_their_reply() {
    let operator = Operator::on_hub();
    let fault = |method: &str, path: &str, skip, times, outcome| {
        let (method, path_contains) = (method.to_owned(), path.to_owned());
        operator.twin.inject(Fault::Request { method, path_contains, skip, times, outcome });
    };
    fault("GET", "/virtualmachines", 1, 2, Outcome::Status(503));
    for status in [200, 503, 503, 200] {
        assert_eq!(operator.get(VMS, "").await.status, status);
    }

    let name = operator.vm("web", 0);
    let (path, cordon) =
        (format!("/api/v1/nodes/{name}"), json!({ "spec": { "unschedulable": true } }));
    fault("PATCH", "/nodes/", 0, 1, Outcome::Status(429));
    fault("PATCH", "/nodes/", 0, 1, Outcome::LostReply);
    assert!(operator.kube("PATCH", &path, cordon.clone()).await.body.is_string());
    assert_eq!(operator.node(&name).await["spec"]["unschedulable"], NONE);
    assert_eq!(
        operator.try_kube("PATCH", &path, cordon).await.unwrap_err(),
        ConnectionError::ReplyLost
    );
    assert_eq!(operator.node(&name).await["spec"]["unschedulable"], true);
}

#[tokio::test(start_paused = true)]
async fn a_dead_cluster_refuses_and_a_dead_link_times_out() {
    let operator = Operator::on_azure();
    let kind = async || {
        let error = operator.try_kube("GET", "/readyz", NONE).await.unwrap_err();
        std::error::Error::source(&error).unwrap().downcast_ref::<std::io::Error>().unwrap().kind()
    };
    operator.twin.inject(Fault::PowerOff { vm: "master".into() });
    assert_eq!(kind().await, std::io::ErrorKind::ConnectionRefused);
    operator.twin.inject(Fault::ApiOutage { duration: Duration::from_secs(5) });
    assert_eq!(kind().await, std::io::ErrorKind::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn an_api_server_dies_late_beside_a_healthy_member() {
    let operator = Operator::on_hub();
    let (name, slice) = (operator.vm("master", 0), operator.master_slice(0).await);
    let after = Duration::from_secs(200);
    operator.twin.inject(Fault::UnhealthyAfter { vm: "master".into(), after });
    operator.remove(VMS, &name).await;
    operator.deploy(slice).await.unwrap();
    let probe = format!("/api/v1/nodes/https:{name}:443/proxy/readyz");
    let pod = format!("/api/v1/namespaces/kube-system/pods/kube-apiserver-{name}");
    for (status, ready) in [(401, "True"), (503, "False")] {
        sleep(120).await;
        assert_eq!(operator.kube("GET", &probe, NONE).await.status, status);
        assert_eq!(readiness(&operator.read(&pod).await), ready);
        assert_eq!(operator.etcd_health(&name).await.status, 200);
        operator.twin.clear_faults();
    }
}

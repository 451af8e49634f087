//! Evictions, budgets, and where the pods go.

use replank_twin::{Fault, Workload};
use serde_json::json;

use crate::operator::*;

const BUDGETS: &str = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";

#[tokio::test(start_paused = true)]
async fn a_spent_budget_refuses_until_the_replacement_is_ready() {
    let operator = Operator::on_hub();
    let pods = operator.pods_of("storefront").await;
    assert_eq!(operator.evict_with(&pods[1], json!({ "dryRun": ["All"] })).await.status, 201);
    let stranger = json!({ "preconditions": { "uid": "other" } });
    assert_eq!(operator.evict_with(&pods[0], stranger).await.status, 409);
    assert_eq!(operator.evict(&pods[0]).await.status, 201);
    assert_eq!(operator.evict(&pods[0]).await.status, 201);
    let refused = operator.evict(&pods[1]).await;
    assert_eq!((refused.status, refused.header("retry-after")), (429, None));
    assert_eq!(refused.body["details"]["causes"][0]["reason"], "DisruptionBudget");
    sleep(29).await;
    assert_eq!(operator.evict(&pods[1]).await.status, 201);
    assert!(operator.read(&pod_path(&pods[0])).await["metadata"]["deletionTimestamp"].is_string());
    sleep(1).await;
    assert_eq!(operator.evict(&pods[0]).await.status, 404);
    assert_eq!(operator.twin.harm(), []);
}

#[tokio::test(start_paused = true)]
async fn percentages_round_up_and_two_budgets_are_an_error() {
    let operator = Operator::on_hub();
    let status = &operator.read(&format!("{BUDGETS}/search")).await["status"];
    assert_eq!((&status["desiredHealthy"], &status["disruptionsAllowed"]), (&json!(2), &json!(1)));
    let everything =
        json!({ "metadata": { "name": "all" }, "spec": { "maxUnavailable": 5, "selector": {} } });
    assert_eq!(operator.kube("POST", BUDGETS, everything).await.status, 201);
    let answer = operator.evict(&operator.pods_of("search").await[0]).await;
    assert_eq!(answer.status, 500);
    assert!(text(&answer.body["message"]).contains("more than one PodDisruptionBudget"));
}

#[tokio::test(start_paused = true)]
async fn an_old_server_knows_only_the_beta_eviction() {
    let operator = Operator::of("one-master", |description| {
        // The manifest of a 1.21 API server, gzipped.
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut packer, b"image: kube-apiserver:v1.21.2").unwrap();
        let packed =
            base64::Engine::encode(&base64::prelude::BASE64_STANDARD, packer.finish().unwrap());
        let resources = description.azure_mut().unwrap().generated.template["resources"]
            .as_array_mut()
            .unwrap();
        let master = resources.iter_mut().rfind(|it| it["type"] == VMS).unwrap();
        master["properties"]["osProfile"]["customData"] = json!(format!(
            "[base64('- path: /etc/kubernetes/manifests/kube-apiserver.yaml\n  content: !!binary |\n    {packed}')]"
        ));
    });
    assert_eq!(
        items(&operator.read("/api/v1").await["resources"]).last().unwrap()["version"],
        "v1beta1"
    );
    let pod = &operator.pods_of("storefront").await[0];
    assert_eq!(operator.evict(pod).await.status, 400);
    let beta =
        json!({ "apiVersion": "policy/v1beta1", "metadata": { "name": pod["metadata"]["name"] } });
    assert_eq!(
        operator.kube("POST", &format!("{}/eviction", pod_path(pod)), beta).await.status,
        201
    );
}

#[tokio::test(start_paused = true)]
async fn the_scheduler_spreads_and_minds_cordons_taints_and_pools() {
    let operator = Operator::on_hub();
    let nodes = async || {
        let pods = operator.pods_of("search").await;
        let mut nodes = Vec::from_iter(
            pods.iter().map(|it| it["spec"]["nodeName"].as_str().map(str::to_owned)),
        );
        nodes.sort();
        nodes
    };
    let web = |index| Some(operator.vm("web", index));
    assert_eq!(nodes().await, [web(0), web(1), web(2)]);
    let taint = |effect| json!({ "spec": { "taints": [{ "key": "old", "effect": effect }] } });
    operator.patch_node(&operator.vm("web", 1), taint("PreferNoSchedule")).await;
    operator.drain(&operator.vm("web", 0)).await;
    assert_eq!(nodes().await, [web(1), web(2), web(2)]);

    operator.patch_node(&operator.vm("web", 2), taint("NoSchedule")).await;
    operator.drain(&operator.vm("web", 1)).await;
    assert_eq!(nodes().await, [None, web(2), web(2)]);
}

#[tokio::test(start_paused = true)]
async fn a_volume_stays_attached_after_its_pod() {
    let operator = Operator::on_hub();
    let pod = &operator.pods_of("ledger").await[0];
    let node = text(&pod["spec"]["nodeName"]);
    operator.drain(node).await;
    assert_eq!(items(&operator.node(node).await["status"]["volumesAttached"]).len(), 1);
    sleep(30).await;
    assert_eq!(operator.node(node).await["status"]["volumesAttached"], NONE);
    let attachments = operator.read("/apis/storage.k8s.io/v1/volumeattachments").await;
    assert!(matches!(items(&attachments["items"]), [only] if only["spec"]["nodeName"] != node));
}

#[tokio::test(start_paused = true)]
async fn a_pod_on_a_dead_node_stays_terminating() {
    let operator = Operator::of("one-master", |description| {
        description.workloads = vec![Workload { empty_dir: true, ..Workload::bare_pod("debug") }];
    });
    let pod = &operator.pods_of("debug").await[0];
    assert!(pod["spec"]["volumes"][0]["emptyDir"].is_object());
    let node = text(&pod["spec"]["nodeName"]);
    operator.twin.inject(Fault::PowerOff { vm: node.to_owned() });
    assert_eq!(operator.evict(pod).await.status, 201);
    sleep(3000).await;
    assert_eq!(operator.pods_of("debug").await.len(), 1);
    operator.kube("DELETE", &format!("/api/v1/nodes/{node}"), NONE).await;
    sleep(40).await;
    assert_eq!(operator.pods_of("debug").await.len(), 0);
    let lost = format!("Pod default/debug lost its data in the emptyDir scratch on {node}");
    assert_eq!(operator.harm(), [lost]);
}

#[tokio::test(start_paused = true)]
async fn draining_a_master_moves_its_pod_to_another_master() {
    let operator = Operator::on_hub();
    let hosts = async || {
        let pods = operator.pods_of("gatekeeper").await;
        let mut hosts =
            Vec::from_iter(pods.iter().map(|pod| text(&pod["spec"]["nodeName"]).to_owned()));
        hosts.sort();
        hosts
    };
    assert_eq!(hosts().await, [0, 1].map(|index| operator.vm("master", index)));
    operator.drain(&operator.vm("master", 0)).await;
    assert_eq!(hosts().await, [1, 2].map(|index| operator.vm("master", index)));
}

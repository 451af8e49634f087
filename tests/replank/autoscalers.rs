//! A cluster autoscaler that is not aks-engine's own, in whole pipelines.

use replank::engine::Status;
use serde_json::{Value, json};

use crate::fixture::{Fixture, said};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/scaling/deployments";
const PLANNED: &str = "the autoscaler scaling/by-image is paused meanwhile";

fn deployment(name: &str, app: &str, image: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": app});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": image}]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "scaling"},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": pod}})
}

fn fixture(sample: &str) -> Fixture {
    Fixture::with(sample, |sample| {
        sample.description.autoscaler = None;
        sample.description.objects = vec![
            deployment(
                "by-image",
                "scaler",
                "mirror.example:5000/autoscaling/cluster-autoscaler:v1.33.0",
            ),
            deployment("by-label", "azure-cluster-autoscaler", "mirror.example/scaler:1"),
            deployment("dns", "dns-autoscaler", "mirror.example/cluster-proportional-autoscaler:1"),
            deployment(
                "operator",
                "cluster-autoscaler-operator",
                "mirror.example/cluster-autoscaler/operator:1",
            ),
        ];
    })
}

async fn replicas(fixture: &Fixture) -> Value {
    let listed = fixture.kube("GET", DEPLOYMENTS, Value::Null).await;
    listed["items"].as_array().unwrap().iter().map(|it| it["spec"]["replicas"].clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_autoscaler_is_found_by_its_image_or_its_labels_and_resumed_from_any_machine() {
    let fixture = fixture("minimal");
    tokio::select! {
        () = fixture.until(|fixture| fixture.has_started("/create")) => {}
        outcome = fixture.run("node-refresh", &[]) => panic!("{}", said(&outcome)),
    }
    assert!(fixture.said(PLANNED));
    assert_eq!(replicas(&fixture).await, json!([0, 0, 2, 2]));

    let colleague = fixture.elsewhere();
    let verified = said(&colleague.run("verify", &[("workload_timeout", "0s")]).await);
    assert!(verified.contains("it is paused (Deployment scaling/by-label)"), "{verified}");
    colleague.assert_stopped(&colleague.run("node-refresh", &[]).await, Status::Succeeded, &[]);
    assert_eq!(replicas(&fixture).await, json!([2, 2, 2, 2]));
}

#[tokio::test(start_paused = true)]
async fn every_plan_says_what_will_be_paused() {
    for (sample, pipeline) in
        [("minimal", "preflight"), ("kubeadm", "kubeadm-upgrade"), ("kubeadm", "rolling-reboot")]
    {
        let fixture = fixture(sample);
        fixture.prepare(pipeline, &[]).preview().await.unwrap();
        assert!(fixture.said(PLANNED) && !fixture.said("scaling/operator is paused"), "{pipeline}");
    }
}

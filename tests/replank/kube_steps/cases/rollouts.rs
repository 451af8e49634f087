//! Rolling out workloads. Only the twin has the controllers of Deployments, StatefulSets and Jobs.

use replank_engine::Status;
use serde_json::{Value, json};

use crate::kube_steps::harness::{self, *};

on_both!(shared: an_on_delete_daemon_set_is_rolled, a_roll_stops_at_the_first_pod_that_stays_down);

fn workload(kind: &str, image: &str) -> Value {
    let mut template = template("rolled");
    template["spec"]["containers"][0]["image"] = json!(format!("registry.example/main:{image}"));
    template["spec"]["nodeSelector"] = json!({"kubernetes.azure.com/role": "agent"});
    let mut spec = json!({"selector": {"matchLabels": {"app": "rolled"}}, "template": template});
    match kind {
        "DaemonSet" => spec["updateStrategy"] = json!({"type": "OnDelete"}),
        _ => spec["replicas"] = json!(4),
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "rolled"}, "spec": spec})
}

fn broken(mut workload: Value) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "absent"}}]);
    workload
}

/// Applies it, and runs `kube/rollout` with these further inputs.
async fn roll(cluster: &impl Cluster, object: Value, mut with: Value) -> replank_engine::Outcome {
    (with["kind"], with["name"]) = (object["kind"].clone(), json!("rolled"));
    succeeded(&once(cluster, "kube/apply", json!({"objects": object})).await);
    once(cluster, "kube/rollout", with).await
}

async fn ready_pods_at(cluster: &impl Cluster, image: &str) -> usize {
    let pods = cluster.api().list(PODS).await;
    let runs = |pod: &&Value| text(&pod["spec"]["containers"][0]["image"]).ends_with(image);
    pods.iter().filter(runs).filter(|pod| is_ready(pod) && !is_terminating(pod)).count()
}

async fn an_on_delete_daemon_set_is_rolled(cluster: &impl Cluster) {
    let first = succeeded(&roll(cluster, workload("DaemonSet", "1"), json!({})).await);
    assert_eq!(first, json!({"ready": 5, "deleted": []}));
    let watch = async {
        loop {
            let pods = cluster.api().list(PODS).await;
            assert!(pods.iter().filter(|pod| is_ready(pod) && !is_terminating(pod)).count() >= 4);
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    let outcome = tokio::select! {
        outcome = roll(cluster, workload("DaemonSet", "2"), json!({"cordon": true})) => outcome,
        () = watch => unreachable!(),
    };
    assert_eq!(items(&succeeded(&outcome)["deleted"]).len(), 5);
    assert_eq!(ready_pods_at(cluster, ":2").await, 5);
    assert_eq!(cluster.api().settings(AGENTS[4]).await["cordoned"], false);
    assert_eq!(succeeded(&roll(cluster, workload("DaemonSet", "2"), json!({})).await), first);
}

async fn a_roll_stops_at_the_first_pod_that_stays_down(cluster: &impl Cluster) {
    succeeded(&roll(cluster, workload("DaemonSet", "1"), json!({})).await);
    cluster.power_off(AGENTS[0]).await;
    for _ in 0..2 {
        let with = json!({"timeout": a_while(cluster), "cordon": true});
        ended(
            &roll(cluster, workload("DaemonSet", "2"), with).await,
            Status::Failed,
            &["gave up", AGENTS[0]],
        );
        assert_eq!(ready_pods_at(cluster, ":1").await, 4);
        assert_eq!(cluster.api().settings(AGENTS[0]).await["cordoned"], false);
    }
}

#[test]
fn going_back_replaces_only_the_broken_daemon() {
    harness::twin::run(async |cluster| {
        let good = workload("DaemonSet", "1");
        succeeded(&roll(cluster, good.clone(), json!({})).await);
        let outcome = roll(cluster, broken(workload("DaemonSet", "2")), json!({})).await;
        ended(&outcome, Status::Failed, &["CreateContainerConfigError", "\"absent\" not found"]);
        assert_eq!(items(&succeeded(&roll(cluster, good, json!({})).await)["deleted"]).len(), 1);
    });
}

#[test]
fn workloads_that_roll_by_themselves_are_followed() {
    for (kind, pods) in [("Deployment", 4), ("StatefulSet", 4), ("DaemonSet", 5)] {
        harness::twin::run(async |cluster| {
            let at = |image| {
                let mut object = workload(kind, image);
                object["spec"].as_object_mut().unwrap().remove("updateStrategy");
                object
            };
            // The whole roll takes longer than this, and each pod does not.
            for image in ["1", "2"] {
                let outcome = roll(cluster, at(image), json!({"timeout": "45s"})).await;
                assert_eq!(succeeded(&outcome), json!({"ready": pods, "deleted": []}), "{kind}");
            }
            assert_eq!(ready_pods_at(cluster, ":2").await, pods, "{kind}");
            let outcome = roll(cluster, broken(at("3")), json!({"timeout": "20m"})).await;
            let why = if kind == "Deployment" { "progressDeadlineSeconds" } else { "gave up" };
            ended(&outcome, Status::Failed, &[why, "CreateContainerConfigError"]);
            assert_eq!(ready_pods_at(cluster, ":2").await, pods - 1, "{kind}");
        });
    }
}

#[test]
fn a_wait_for_a_job_ends_with_the_job() {
    harness::twin::run(async |cluster| {
        let run = async |command: &str| {
            let container =
                json!({"name": "main", "image": "registry.example/main:1", "command": [command]});
            let job = json!({
                "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": command},
                "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
            });
            let source = r#"kube::apply(args.job); kube::wait("Job", args.job.metadata.name, #{ condition: "Complete" }).status"#;
            once(cluster, "core/script", json!({"source": source, "args": {"job": job}})).await
        };
        assert_eq!(succeeded(&run("migrate").await)["value"]["succeeded"], 1);
        ended(&run("false").await, Status::Failed, &["has failed (BackoffLimitExceeded"]);
    });
}

//! What the drains are going to do to the workloads, in each pipeline's plan.

use replank::engine::Status;
use replank::rehearsal::twin::{Amount, Budget, Workload};
use serde_json::{Value, json};

use super::{forbid, found_with, passes, trips};
use crate::samples::SampleParts;
use crate::stage::{OLD, Stage, resize, said, sleep};

fn empty(sample: &str) -> Stage {
    Stage::with(sample, |sample| sample.description.workloads.clear())
}

/// Its pod has these keys, and is running by the end.
async fn start(stage: &Stage, kind: &str, name: &str, mut spec: Value, mut pod: Value) {
    let labels = json!({"app": name});
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    pod["containers"] = json!([{"name": "c", "image": "registry.example/c:1", "volumeMounts": pod.get("volumes").map(|_| mounts)}]);
    spec["template"] = json!({"metadata": {"labels": labels, "annotations": spec["annotations"].take()}, "spec": pod});
    spec["selector"] = json!({"matchLabels": labels});
    spec.as_object_mut().unwrap().remove("annotations");
    let object = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec});
    stage.twin().load([object]).unwrap();
    sleep(60).await;
}

fn recreated() -> Value {
    json!({"replicas": 1, "strategy": {"type": "Recreate"}})
}

fn on(node: &str) -> Value {
    json!({"nodeSelector": {"kubernetes.io/hostname": node}})
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_named_in_the_plan_and_in_the_question() {
    let stage = empty("one-master");
    start(&stage, "Deployment", "ledger", recreated(), json!({})).await;
    let line = "[outages] Deployment default/ledger: will be down for about 1m, since its strategy";
    let outcome = stage.run("preflight", &[]).await;
    assert!(
        outcome.outputs.get("plan").unwrap().to_string().contains(line),
        "{:?}",
        outcome.outputs
    );
    assert!(stage.said(line));

    let questions = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let heard = questions.clone();
    let run = stage.prepare("upgrade", &[("confirm", "true")]).on_event(move |event| {
        if event.path.as_str() == "confirm" {
            *heard.lock().unwrap() += &event.to_plain_json().to_string();
        }
    });
    tokio::select! {
        _ = run.execute() => {}
        () = stage.until(|_| questions.lock().unwrap().contains(line)) => {}
    }
    assert!(questions.lock().unwrap().contains(line), "{questions:?}");
}

#[tokio::test(start_paused = true)]
async fn a_drain_with_nowhere_to_go_under_a_budget_blocks_every_pipeline_that_goes_in_place() {
    let one_worker = |sample, pool| {
        Stage::with(sample, |sample| {
            match sample.templates {
                Some(_) => resize(sample, pool, 1),
                None => sample.machines_mut().retain(|it| it.pool != pool || it.name == "worker-0"),
            }
            let budget = Budget::MinAvailable(Amount::Count(1));
            sample.description.workloads =
                vec![Workload::deployment("gateway", 2).with_budget(budget)];
        })
    };
    let words = [
        "[budgets] budget default/gateway",
        "anywhere to go",
        "--skip-check budgets:default/gateway",
    ];
    for (sample, pool, pipeline, inputs) in [
        ("kubeadm", "worker", "kubeadm-upgrade", &[][..]),
        ("kubeadm", "worker", "rolling-reboot", &[]),
        ("minimal", "web", "upgrade", &[("max_surge", "0")]),
        ("minimal", "web", "node-refresh", &[("max_surge", "0")]),
    ] {
        let stage = one_worker(sample, pool);
        stage.assert_refused_untouched(&stage.run(pipeline, inputs).await, &words);
    }
    passes(&one_worker("minimal", "web"), "budgets").await;
}

#[tokio::test(start_paused = true)]
async fn rollback_forecasts_too() {
    let stage = empty("minimal");
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    let scratch = json!({"volumes": [{"name": "data", "emptyDir": {}}]});
    start(&stage, "StatefulSet", "gauges", json!({"replicas": 1}), scratch).await;
    let outcome = stage.run("rollback", &[("version", OLD), ("template_dir", "before")]).await;
    stage.assert_stopped(&outcome, Status::Refused, &["[local_data] StatefulSet default/gauges"]);
    assert!(stage.said("[outages] StatefulSet default/gauges: will be down"));
}

#[tokio::test(start_paused = true)]
async fn local_data_blocks_until_its_own_workload_is_waived() {
    let stage = empty("one-master");
    for name in ["archive", "index"] {
        let folder =
            json!({"volumes": [{"name": "data", "hostPath": {"path": format!("/srv/{name}")}}]});
        start(&stage, "StatefulSet", name, json!({"replicas": 2}), folder).await;
    }
    let found = found_with(
        &stage,
        "local_data",
        &[("skip_checks", "local_data:default/archive,local_data:default/indx")],
    )
    .await;
    let expected = [
        "waived blocker [local_data] StatefulSet default/archive",
        "blocker [local_data] StatefulSet default/index",
    ];
    assert!(
        found.len() == 2 && found.iter().zip(expected).all(|(it, words)| it.starts_with(words)),
        "{found:?}"
    );
    assert!(
        stage.said("`local_data:default/indx` matches no finding; did you mean `default/index`?")
    );
    assert_eq!(found_with(&stage, "local_data", &[("control_plane_only", "true")]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_cannot_be_read_is_not_taken_for_no_local_data() {
    let stage = Stage::of("one-master");
    forbid(&stage, "/persistentvolumes");
    let said = said(&stage.run("preflight", &[]).await);
    assert!(
        said.contains("[local_data]") && said.contains("list and watch persistentvolumes in"),
        "{said}"
    );

    let stage = Stage::of("one-master");
    forbid(&stage, "/resourcequotas");
    trips(&stage, "outages", "warning", "the quotas: the check could not run").await;
}

#[tokio::test(start_paused = true)]
async fn a_node_that_a_pod_is_tied_to_is_rebuilt_under_its_name() {
    let stage = empty("one-master");
    start(&stage, "Deployment", "keeper", json!({"replicas": 1}), on(&stage.vm("web-1"))).await;
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert_eq!((stage.machine("web-0").is_some(), stage.machine("web-1").is_some()), (false, true));
    assert!(stage.said("is rebuilt under its name, since Deployment default/keeper"));
    assert!(stage.said("[outages] Deployment default/keeper: will be down for about 9m"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_tied_to_an_instance_of_a_scale_set_blocks() {
    let stage = empty("scale-set");
    start(&stage, "Deployment", "keeper", json!({"replicas": 1}), on(&stage.pool("web")[0].name))
        .await;
    trips(&stage, "outages", "blocker", "Deployment default/keeper: will lose pods for good").await;
}

#[tokio::test(start_paused = true)]
async fn the_node_of_a_marked_pod_goes_last() {
    for (sample, pipeline, first, order) in [
        ("three-masters", "preflight", "web-0", &["web-1", "web-2", "web-0"]),
        ("kubeadm", "kubeadm-upgrade", "worker-0", &["worker-1", "worker-2", "worker-0"]),
        ("kubeadm", "rolling-reboot", "worker-0", &["worker-1", "worker-2", "worker-0"]),
    ] {
        let stage = empty(sample);
        let metadata = json!({"name": "render", "namespace": "default", "annotations": {"karpenter.sh/do-not-disrupt": "true"}});
        let spec = json!({"nodeName": stage.vm(first), "restartPolicy": "Never", "containers": [{"name": "c", "image": "c:1"}]});
        stage
            .twin()
            .load([json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})])
            .unwrap();
        sleep(60).await;
        stage.prepare(pipeline, &[]).preview().await.unwrap();
        assert!(stage.said(&order.map(|short| stage.vm(short)).join(", ")), "{pipeline}");
        assert!(stage.said("[do_not_evict] Pod default/render: the drain waits"), "{pipeline}");
    }
}

#[tokio::test(start_paused = true)]
async fn local_data_keeps_no_half_built_machine_down_and_still_stops_the_next_drain() {
    let stage = empty("minimal");
    stage.crash_when(&[], |stage| stage.machine("master-1").is_none()).await;
    let folder = json!({"volumes": [{"name": "data", "hostPath": {"path": "/srv/archive"}}]});
    start(&stage, "StatefulSet", "archive", json!({"replicas": 1}), folder).await;
    let outcome = stage.upgrade(&[]).await;
    stage.assert_stopped(
        &outcome,
        Status::Failed,
        &["would lose the data of StatefulSet default/archive"],
    );
    assert!(
        stage.machine("master-1").is_some_and(|it| it.ready) && stage.machine("web-0").is_some()
    );
}

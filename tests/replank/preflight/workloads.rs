//! What the drains are going to do to the workloads, in each pipeline's plan.

use replank::engine::Status;
use replank::rehearsal::twin::{Amount, Budget, Workload};
use serde_json::{Value, json};

use super::{forbid, found_with, passes, trips};
use crate::fixture::{Fixture, OLD, resize, said, sleep};
use crate::samples::SampleParts;

fn empty(sample: &str) -> Fixture {
    Fixture::with(sample, |sample| sample.description.workloads.clear())
}

/// Its pod has these keys, and is running by the end.
async fn start(fixture: &Fixture, kind: &str, name: &str, mut spec: Value, mut pod: Value) {
    let labels = json!({"app": name});
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    pod["containers"] = json!([{"name": "c", "image": "registry.example/c:1", "volumeMounts": pod.get("volumes").map(|_| mounts)}]);
    spec["template"] = json!({"metadata": {"labels": labels, "annotations": spec["annotations"].take()}, "spec": pod});
    spec["selector"] = json!({"matchLabels": labels});
    spec.as_object_mut().unwrap().remove("annotations");
    let object = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec});
    fixture.twin().load([object]).unwrap();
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
    let fixture = empty("one-master");
    start(&fixture, "Deployment", "ledger", recreated(), json!({})).await;
    let line = "[outages] Deployment default/ledger: will be down for about 1m, since its strategy";
    let outcome = fixture.run("preflight", &[]).await;
    assert!(
        outcome.outputs.get("plan").unwrap().to_string().contains(line),
        "{:?}",
        outcome.outputs
    );
    assert!(fixture.said(line));

    let questions = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let heard = questions.clone();
    let run = fixture.prepare("upgrade", &[("confirm", "true")]).on_event(move |event| {
        if event.path.as_str() == "confirm" {
            *heard.lock().unwrap() += &event.to_plain_json().to_string();
        }
    });
    tokio::select! {
        _ = run.execute() => {}
        () = fixture.until(|_| questions.lock().unwrap().contains(line)) => {}
    }
    assert!(questions.lock().unwrap().contains(line), "{questions:?}");
}

#[tokio::test(start_paused = true)]
async fn a_drain_with_nowhere_to_go_under_a_budget_blocks_every_pipeline_that_goes_in_place() {
    let one_worker = |sample, pool| {
        Fixture::with(sample, |sample| {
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
        let fixture = one_worker(sample, pool);
        fixture.assert_refused_untouched(&fixture.run(pipeline, inputs).await, &words);
    }
    passes(&one_worker("minimal", "web"), "budgets").await;
}

#[tokio::test(start_paused = true)]
async fn rollback_forecasts_too() {
    let fixture = empty("minimal");
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    let scratch = json!({"volumes": [{"name": "data", "emptyDir": {}}]});
    start(&fixture, "StatefulSet", "gauges", json!({"replicas": 1}), scratch).await;
    let outcome = fixture.run("rollback", &[("version", OLD), ("template_dir", "before")]).await;
    fixture.assert_stopped(&outcome, Status::Refused, &["[local_data] StatefulSet default/gauges"]);
    assert!(fixture.said("[outages] StatefulSet default/gauges: will be down"));
}

#[tokio::test(start_paused = true)]
async fn local_data_blocks_until_its_own_workload_is_waived() {
    let fixture = empty("one-master");
    for name in ["archive", "index"] {
        let folder =
            json!({"volumes": [{"name": "data", "hostPath": {"path": format!("/srv/{name}")}}]});
        start(&fixture, "StatefulSet", name, json!({"replicas": 2}), folder).await;
    }
    let found = found_with(
        &fixture,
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
        fixture.said("`local_data:default/indx` matches no finding; did you mean `default/index`?")
    );
    assert_eq!(
        found_with(&fixture, "local_data", &[("control_plane_only", "true")]).await,
        [""; 0]
    );
}

#[tokio::test(start_paused = true)]
async fn a_list_that_cannot_be_read_is_not_taken_for_no_local_data() {
    let fixture = Fixture::of("one-master");
    forbid(&fixture, "/persistentvolumes");
    let said = said(&fixture.run("preflight", &[]).await);
    assert!(
        said.contains("[local_data]") && said.contains("list and watch persistentvolumes in"),
        "{said}"
    );

    let fixture = Fixture::of("one-master");
    forbid(&fixture, "/resourcequotas");
    trips(&fixture, "outages", "warning", "the quotas: the check could not run").await;
}

#[tokio::test(start_paused = true)]
async fn a_node_that_a_pod_is_tied_to_is_rebuilt_under_its_name() {
    let fixture = empty("one-master");
    start(&fixture, "Deployment", "keeper", json!({"replicas": 1}), on(&fixture.vm("web-1"))).await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(
        (fixture.machine("web-0").is_some(), fixture.machine("web-1").is_some()),
        (false, true)
    );
    assert!(fixture.said("is rebuilt under its name, since Deployment default/keeper"));
    assert!(fixture.said("[outages] Deployment default/keeper: will be down for about 9m"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_tied_to_an_instance_of_a_scale_set_blocks() {
    let fixture = empty("scale-set");
    start(
        &fixture,
        "Deployment",
        "keeper",
        json!({"replicas": 1}),
        on(&fixture.pool("web")[0].name),
    )
    .await;
    trips(&fixture, "outages", "blocker", "Deployment default/keeper: will lose pods for good")
        .await;
}

#[tokio::test(start_paused = true)]
async fn the_node_of_a_marked_pod_goes_last() {
    for (sample, pipeline, first, order) in [
        ("three-masters", "preflight", "web-0", &["web-1", "web-2", "web-0"]),
        ("kubeadm", "kubeadm-upgrade", "worker-0", &["worker-1", "worker-2", "worker-0"]),
        ("kubeadm", "rolling-reboot", "worker-0", &["worker-1", "worker-2", "worker-0"]),
    ] {
        let fixture = empty(sample);
        let metadata = json!({"name": "render", "namespace": "default", "annotations": {"karpenter.sh/do-not-disrupt": "true"}});
        let spec = json!({"nodeName": fixture.vm(first), "restartPolicy": "Never", "containers": [{"name": "c", "image": "c:1"}]});
        fixture
            .twin()
            .load([json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})])
            .unwrap();
        sleep(60).await;
        fixture.prepare(pipeline, &[]).preview().await.unwrap();
        assert!(fixture.said(&order.map(|short| fixture.vm(short)).join(", ")), "{pipeline}");
        assert!(fixture.said("[do_not_evict] Pod default/render: the drain waits"), "{pipeline}");
    }
}

#[tokio::test(start_paused = true)]
async fn local_data_keeps_no_half_built_machine_down_and_still_stops_the_next_drain() {
    let fixture = empty("minimal");
    fixture.crash_when(&[], |fixture| fixture.machine("master-1").is_none()).await;
    let folder = json!({"volumes": [{"name": "data", "hostPath": {"path": "/srv/archive"}}]});
    start(&fixture, "StatefulSet", "archive", json!({"replicas": 1}), folder).await;
    let outcome = fixture.upgrade(&[]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["would lose the data of StatefulSet default/archive"],
    );
    assert!(
        fixture.machine("master-1").is_some_and(|it| it.ready)
            && fixture.machine("web-0").is_some()
    );
}

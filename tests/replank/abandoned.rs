//! What a run that nobody finished has left in the ConfigMap `kube-system/replank`.

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, samples};
use serde_json::{Value, json};

use crate::stage::{Inputs, NEW, OLD, Stage, said, sleep};

const STORE: &str = "/api/v1/namespaces/kube-system/configmaps/replank";

/// Kills a pipeline, and gives the cluster as the next operator finds it.
async fn abandon(
    stage: &Stage,
    pipeline: &str,
    inputs: Inputs<'_>,
    when: impl Fn(&Stage) -> bool,
) -> Stage {
    tokio::select! {
        () = stage.until(when) => stage.elsewhere(),
        outcome = stage.run(pipeline, inputs) => panic!("it ended first: {}", said(&outcome)),
    }
}

fn leave(stage: &Stage, key: &str, value: Value) {
    let metadata = json!({"name": "replank", "namespace": "kube-system"});
    let data = json!({key: value.to_string()});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    stage.twin().load([map]).unwrap();
}

async fn succeeds(stage: &Stage, pipeline: &str, inputs: Inputs<'_>) {
    stage.assert_stopped(&stage.run(pipeline, inputs).await, Status::Succeeded, &[]);
}

async fn keys(stage: &Stage) -> Vec<String> {
    let store = stage.kube("GET", STORE, Value::Null).await;
    store["data"].as_object().into_iter().flat_map(|data| data.keys().cloned()).collect()
}

fn commands(stage: &Stage, name: &str) -> usize {
    stage.twin().commands().iter().filter(|it| it.name.starts_with(name)).count()
}

#[tokio::test(start_paused = true)]
async fn a_refresh_does_not_go_by_an_abandoned_force() {
    let inputs =
        [("version", OLD), ("template_dir", "before"), ("force", "true"), ("pools", "web")];
    let stage =
        abandon(&Stage::of("minimal"), "upgrade", &inputs, |it| it.has_started("tidy")).await;
    succeeds(&stage, "node-refresh", &[]).await;
    assert_eq!((stage.twin().vms_made(), keys(&stage).await), (2, vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_does_not_go_by_the_baseline_of_an_abandoned_rollback() {
    let stage = Stage::of("minimal");
    succeeds(&stage, "upgrade", &[]).await;
    let back = [("version", OLD), ("max_surge", "0")];
    let stage = stage.elsewhere();
    let stage = abandon(&stage, "rollback", &back, |it| it.has_started("pause_autoscaler")).await;
    assert!(keys(&stage).await.contains(&"baseline".to_owned()));
    stage.run("verify", &[("version", NEW)]).await;
    assert!(stage.findings().iter().all(|it| !it.contains("new_boots")));
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_list_that_names_no_operation_is_not_used_and_is_removed() {
    let stage = Stage::of("minimal");
    leave(&stage, &format!("forced-{OLD}"), json!(["a-vm-long-gone"]));
    succeeds(&stage, "node-refresh", &[]).await;
    assert_eq!((stage.twin().vms_made(), keys(&stage).await), (1, vec![]));

    leave(&stage, "old-boots", json!({stage.vm("master-0"): "a-boot-long-gone"}));
    succeeds(&stage, "rolling-reboot", &[("nodes", &stage.vm("master-0"))]).await;
    assert_eq!((commands(&stage, "systemctl reboot"), keys(&stage).await), (1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_forced_upgrade_goes_on_from_the_list_of_an_earlier_release() {
    let (stage, inputs) = (Stage::of("minimal"), [("force", "true")]);
    let old = Vec::from_iter(stage.twin().machines().into_iter().map(|it| it.vm_id));
    let stage =
        abandon(&stage, "upgrade", &inputs, |it| it.has_started("after_control_plane")).await;
    let data = json!({format!("forced-{NEW}"): json!(old).to_string()});
    stage.kube("PATCH", STORE, json!({ "data": data })).await;
    let stage = abandon(&stage, "upgrade", &inputs, |it| it.has_started("pause_autoscaler")).await;
    stage.assert_upgraded(&stage.upgrade(&inputs).await).await;
    assert_eq!((stage.twin().vms_made(), keys(&stage).await), (4, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_reboot_leaves_an_unfinished_upgrade_its_baseline() {
    let stage =
        abandon(&Stage::of("minimal"), "upgrade", &[], |it| it.has_started("pause_autoscaler"))
            .await;
    let kept = async || stage.kube("GET", STORE, Value::Null).await["data"]["baseline"].take();
    let before = kept().await;
    succeeds(&stage, "rolling-reboot", &[("nodes", &stage.vm("web-0"))]).await;
    assert!(before.is_string() && kept().await == before);
}

#[tokio::test(start_paused = true)]
async fn a_baseline_that_names_no_operation_holds_its_own_version_to_its_workloads() {
    let stage = Stage::of("minimal");
    let nowhere =
        json!({"spec": {"replicas": 2, "template": {"spec": {"nodeSelector": {"no": "where"}}}}});
    stage.kube("PATCH", "/apis/apps/v1/namespaces/shop/deployments/storefront", nowhere).await;
    sleep(60).await;
    let system = stage.kube("GET", "/api/v1/namespaces/kube-system", Value::Null).await;
    let boot = stage.node("web-0").await["status"]["nodeInfo"]["bootID"].take();
    let inputs = [("version", OLD), ("template_dir", "before"), ("workload_timeout", "1m")];
    for (version, status) in [(NEW, Status::Succeeded), (OLD, Status::Failed)] {
        let baseline = json!({"version": version, "cluster_uid": system["metadata"]["uid"],
            "old_boots": [boot], "workloads": ["Deployment shop/storefront"]});
        leave(&stage, "baseline", baseline);
        assert_eq!(stage.upgrade(&inputs).await.status, status);
        assert!(matches!(&stage.findings()[..], [only] if only.contains("[workloads]")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reboot_of_one_node_does_not_go_by_an_abandoned_reboot_of_all() {
    let is_at_workers = |stage: &Stage| stage.has_started("service/exclude");
    let stage = abandon(&Stage::of("kubeadm"), "rolling-reboot", &[], is_at_workers).await;
    succeeds(&stage, "rolling-reboot", &[("nodes", "control-plane-0")]).await;
    assert_eq!(commands(&stage, "systemctl reboot"), 4);
}

#[tokio::test(start_paused = true)]
async fn kubeadm_is_not_run_for_what_another_operation_noted() {
    let stage = Stage::of("kubeadm");
    let (master, worker) = (stage.vm("control-plane-1"), stage.vm("worker-0"));
    let other = json!({"operation": {"name": "rolling-reboot"}, "run": "ada", "at": stage.sample.description.start});
    let uid = stage.node("worker-0").await["metadata"]["uid"].take();
    for (key, value) in [
        ("kubeadm".to_owned(), json!({"node": master, "applies": true, "version": "1.33.1"})),
        (
            format!("displaced.{worker}"),
            json!({"node_uid": "of-a-namesake", "workloads": {}, "down_before": []}),
        ),
        (
            format!("displaced.{worker}"),
            json!({"owner": other, "node_uid": uid, "workloads": {}, "down_before": []}),
        ),
    ] {
        leave(&stage, &key, value);
        succeeds(&stage, "kubeadm-upgrade", &[("version", OLD)]).await;
        assert!(stage.twin().commands().iter().all(|it| !it.changes), "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_does_not_get_what_an_abandoned_rebuild_saved() {
    let stage = Stage::of("minimal");
    let node = stage.vm("web-0");
    let properties =
        json!({"labels": {"stale": "yes"}, "annotations": {}, "taints": [], "cordoned": true});
    leave(
        &stage,
        &format!("node.{node}"),
        json!({"rebuild": "long-ago", "uid": "gone", "properties": properties}),
    );
    stage.inject(Fault::PowerOff { vm: node.clone() });
    stage.kube("DELETE", &format!("/api/v1/nodes/{node}"), Value::Null).await;
    succeeds(&stage, "node-refresh", &[("max_surge", "0")]).await;
    let node = stage.node("web-0").await;
    assert_eq!(
        [&node["metadata"]["labels"]["stale"], &node["spec"]["unschedulable"]],
        [&Value::Null; 2]
    );
}

#[tokio::test(start_paused = true)]
async fn a_rollback_does_not_take_an_abandoned_upgrades_instance_for_its_successor() {
    let stage = Stage::with("scale-set", |sample| {
        *sample = samples::get_at("scale-set", OLD, "1.33.10").unwrap()
    });
    let stage = abandon(&stage, "upgrade", &[], |it| it.has_started("retire/exclude")).await;
    succeeds(&stage, "rollback", &[("version", OLD)]).await;
    let versions = stage.pool("web").into_iter().map(|it| it.version.unwrap());
    assert_eq!(Vec::from_iter(versions), [OLD; 3]);
}

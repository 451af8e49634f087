//! What whole pipelines do for the workloads. The drain's own cases are in `kube_steps`.

use std::cell::Cell;

use replank::engine::{Outcome, Status};
use replank::rehearsal::twin::{self, Fault, samples};
use serde_json::{Value, json};

use crate::stage::{OLD, Stage, resize, said, sleep};

fn workload(kind: &str, name: &str, replicas: u32, mut pod: Value) -> Value {
    let labels = json!({"app": name});
    if pod["containers"].is_null() {
        pod["containers"] = json!([{"name": "main", "image": "registry.example/main:1"}]);
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}})
}

fn deployment(name: &str, replicas: u32) -> Value {
    workload("Deployment", name, replicas, json!({}))
}

fn writing_to(path: &str) -> Value {
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    json!({"volumes": [{"name": "data", "hostPath": {"path": path}}],
        "containers": [{"name": "main", "image": "registry.example/main:1", "volumeMounts": mounts}]})
}

fn forbidden(method: &str, path: &str) -> Fault {
    let (method, path_contains) = (method.to_owned(), path.to_owned());
    let outcome = twin::Outcome::Status(403);
    Fault::Request { method, path_contains, skip: 0, times: u32::MAX, outcome }
}

/// Of a pod that shares no node with another of `app`.
fn apart(app: &str) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

impl Stage {
    async fn create(&self, workload: Value) {
        let plural = workload["kind"].as_str().unwrap().to_lowercase();
        self.kube("POST", &format!("/apis/apps/v1/namespaces/default/{plural}s"), workload).await;
        sleep(60).await;
    }

    async fn pods_of(&self, app: &str) -> Vec<Value> {
        let path = format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{app}");
        let pods = self.kube("GET", &path, Value::Null).await["items"].as_array().unwrap().clone();
        pods.into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect()
    }

    async fn ready_pods_of(&self, app: &str) -> usize {
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        let conditions =
            |pod: &Value| pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
        self.pods_of(app).await.iter().filter(|pod| conditions(pod).iter().any(is_ready)).count()
    }

    /// How the run ends, and the fewest ready pods that `app` has meanwhile.
    async fn watching(&self, app: &str, run: impl Future<Output = Outcome>) -> (Outcome, usize) {
        let fewest = Cell::new(usize::MAX);
        let watch = async {
            loop {
                fewest.set(fewest.get().min(self.ready_pods_of(app).await));
                sleep(3).await;
            }
        };
        tokio::select! {
            outcome = run => (outcome, fewest.get()),
            never = watch => never,
        }
    }

    fn was_down(&self, name: &str) -> bool {
        self.twin().outages().iter().any(|outage| outage.workload.name == name)
    }

    async fn assert_as_deployed(&self, app: &str, replicas: usize) {
        sleep(60).await;
        let pods = self.pods_of(app).await;
        assert_eq!(pods.len(), replicas, "{pods:#?}");
        for pod in pods {
            assert_eq!(pod["metadata"]["ownerReferences"][0]["kind"], "ReplicaSet");
            assert!(!pod.to_string().contains("replank"), "{pod}");
        }
        self.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn every_pipeline_keeps_a_lone_pod_and_a_pair_serving() {
    let within_a_minor = Stage::with("minimal", |sample| {
        *sample = samples::get_at("minimal", OLD, "1.33.10").unwrap()
    });
    for (stage, pipelines) in [
        (within_a_minor, &["node-refresh", "upgrade", "rollback"][..]),
        (Stage::of("kubeadm"), &["kubeadm-upgrade", "rolling-reboot"]),
    ] {
        stage.create(deployment("solo", 1)).await;
        stage.create(deployment("pair", 2)).await;
        for pipeline in pipelines {
            let before = stage.pods_of("solo").await[0]["metadata"]["uid"].clone();
            let inputs = if *pipeline == "rollback" { &[("version", OLD)][..] } else { &[] };
            stage.assert_stopped(&stage.run(pipeline, inputs).await, Status::Succeeded, &[]);
            assert!(!stage.was_down("solo") && !stage.was_down("pair"), "{pipeline}");
            assert_ne!(stage.pods_of("solo").await[0]["metadata"]["uid"], before, "{pipeline}");
            stage.assert_as_deployed("solo", 1).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn replicas_that_fit_only_on_their_own_nodes_wait_for_those_to_return() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 4));
    stage.create(workload("Deployment", "spread", 4, apart("spread"))).await;
    let inputs = [
        ("max_surge", "0"),
        ("max_unavailable", "3"),
        ("canary", "false"),
        ("drain_timeout", "2m"),
    ];
    let (outcome, fewest) = stage.watching("spread", stage.upgrade(&inputs)).await;
    stage.assert_upgraded(&outcome).await;
    assert_eq!(fewest, 2);
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_the_plan_did_not_name_stops_the_run() {
    let stage = Stage::of("kubeadm");
    stage.create(deployment("solo", 1)).await;
    let leave_no_room = async {
        stage.until(|stage| stage.has_started("/exclude")).await;
        for worker in ["worker-0", "worker-1", "worker-2"] {
            let taints = json!({"spec": {"taints": [{"key": "full", "effect": "NoSchedule"}]}});
            stage.kube("PATCH", &format!("/api/v1/nodes/{}", stage.vm(worker)), taints).await;
        }
    };
    let inputs = [("drain_timeout", "3m"), ("workload_timeout", "0s")];
    let node = stage.pods_of("solo").await[0]["spec"]["nodeName"].clone();
    let inputs = [inputs[0], inputs[1], ("nodes", node.as_str().unwrap())];
    let (outcome, ()) = tokio::join!(stage.run("kubeadm-upgrade", &inputs), leave_no_room);
    stage.assert_stopped(&outcome, Status::Failed, &["pod default/solo-", "which is to take over"]);
    assert!(!stage.was_down("solo"));
    stage.assert_as_deployed("solo", 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_from_elsewhere_leaves_no_extra_pod_of_one_that_was_killed() {
    let stage = Stage::of("minimal");
    stage.create(deployment("solo", 1)).await;
    stage.crash_when(&[], |stage| stage.said("starting the successor of pod default/solo-")).await;
    sleep(120).await;
    assert_eq!(stage.pods_of("solo").await.len(), 2);
    // It drains nothing, so only its tidying up can find the pod.
    let outcome = stage.elsewhere().upgrade(&[("control_plane_only", "true")]).await;
    stage.assert_stopped(&outcome, Status::Succeeded, &[]);
    stage.assert_as_deployed("solo", 1).await;
    assert!(!stage.was_down("solo"));
}

#[tokio::test(start_paused = true)]
async fn reruns_do_not_wear_down_replicas_that_cannot_be_replaced() {
    let stage = Stage::of("minimal");
    stage.create(deployment("catalogue", 3)).await;
    let freeze = async {
        stage.until(|stage| stage.has_started("/exclude")).await;
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        stage.kube("POST", "/api/v1/namespaces/default/resourcequotas", quota).await;
    };
    let inputs = [("drain_timeout", "2m")];
    let (outcome, ()) = tokio::join!(stage.upgrade(&inputs), freeze);
    stage.assert_stopped(&outcome, Status::Failed, &["default/catalogue", "exceeded quota"]);
    stage.assert_stopped(
        &stage.elsewhere().upgrade(&inputs).await,
        Status::Refused,
        &["quota none"],
    );
    // The drain has to hold by itself where preflight cannot see the quota.
    stage.inject(forbidden("GET", "/resourcequotas"));
    stage.assert_stopped(
        &stage.elsewhere().upgrade(&inputs).await,
        Status::Failed,
        &["default/catalogue"],
    );
    assert_eq!(stage.ready_pods_of("catalogue").await, 2);
}

#[tokio::test(start_paused = true)]
async fn no_workflow_deletes_a_machine_with_a_workloads_data() {
    let stage = Stage::of("minimal");
    stage.create(workload("StatefulSet", "archive", 1, writing_to("/srv/archive"))).await;
    let (name, id) = (stage.vm("web-0"), stage.machine("web-0").unwrap().vm_id);
    let steps = |more: &str| {
        format!(
            "  drain: {{ uses: kube/drain, with: {{ node: {name}{more} }} }}
  delete: {{ uses: aks-engine/delete-vm, needs: [drain], with: {{ name: {name}, vm_id: {id} }} }}"
        )
    };
    let words =
        ["StatefulSet default/archive", "/srv/archive", "--skip-check local_data:default/archive"];

    stage.assert_stopped(
        &stage.steps(&steps(", deletes_machine: true")).await,
        Status::Failed,
        &words,
    );
    assert_eq!(stage.ready_pods_of("archive").await, 1);

    let outcome =
        stage.elsewhere().steps(&steps(", skip_checks: [local_data:default/other]")).await;
    assert!(words.iter().all(|word| said(&outcome).contains(word)), "{}", said(&outcome));
    assert!(stage.machine("web-0").is_some());
}

#[tokio::test(start_paused = true)]
async fn data_that_arrives_after_preflight_stops_the_run_until_it_is_waived() {
    let stage = Stage::of("minimal");
    let arrive = async {
        stage.until(|stage| stage.has_started("/masters")).await;
        stage.create(workload("StatefulSet", "archive", 1, writing_to("/srv/archive"))).await;
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[]), arrive);
    stage.assert_stopped(&outcome, Status::Failed, &["--skip-check local_data:default/archive"]);
    assert!(!stage.was_down("archive"));
    let outcome = stage.upgrade(&[("skip_checks", "local_data:default/archive")]).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_keeps_coming_back_is_evicted_twice_and_the_run_goes_on() {
    let stage = Stage::of("kubeadm");
    let node = stage.vm("worker-0");
    let pod = json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"kubernetes.io/hostname": node}});
    stage.create(workload("Deployment", "sticky", 1, pod)).await;
    let outcome = stage.run("rolling-reboot", &[("nodes", &node)]).await;
    stage.assert_stopped(&outcome, Status::Succeeded, &[]);
    let evictions = stage
        .changes()
        .into_iter()
        .filter(|it| it.contains("/sticky-") && it.ends_with("/eviction"));
    assert_eq!(evictions.count(), 2);
    assert!(stage.said("has come back to the cordoned node"));
    stage.assert_as_deployed("sticky", 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_had_no_room_before_the_run_is_not_waited_for() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 2));
    stage.create(workload("Deployment", "spread", 3, apart("spread"))).await;
    assert_eq!(stage.ready_pods_of("spread").await, 2);
    let (outcome, fewest) = stage.watching("spread", stage.upgrade(&[])).await;
    stage.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert!(fewest >= 1 && stage.ready_pods_of("spread").await == 2);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_is_off_is_not_deleted_with_a_workloads_data() {
    let stage = Stage::of("minimal");
    stage.create(workload("StatefulSet", "archive", 1, writing_to("/srv/archive"))).await;
    let name = stage.pods_of("archive").await[0]["spec"]["nodeName"].as_str().unwrap().to_owned();
    let id = stage.pool("web").into_iter().find(|it| it.name == name).unwrap().vm_id;
    stage.inject(Fault::PowerOff { vm: name.clone() });
    let delete = format!(
        "  delete: {{ uses: aks-engine/delete-vm, with: {{ name: {name}, vm_id: {id} }} }}"
    );
    let outcome = stage.steps(&delete).await;
    assert!(said(&outcome).contains("--skip-check local_data:default/archive"), "{outcome:?}");
    assert!(stage.pool("web").iter().any(|it| it.name == name));
}

#[tokio::test(start_paused = true)]
async fn a_waiver_holds_for_the_failed_attempt_that_an_earlier_run_left() {
    let stage = Stage::of("minimal");
    let here =
        json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [stage.vm("web-0")]});
    let spec = json!({"local": {"path": "/srv/old"}, "claimRef": {"namespace": "default", "name": "old"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}});
    let volume = json!({"metadata": {"name": "old"}, "spec": spec});
    stage.kube("POST", "/api/v1/persistentvolumes", volume).await;
    stage.inject(Fault::FailDeployment { vm: "web".into(), times: 1 });
    let inputs = [("max_surge", "0"), ("skip_checks", "local_data:default/old")];
    stage.crash_when(&inputs, |stage| stage.said("removing the failed attempt")).await;
    let outcome = stage.elsewhere().upgrade(&inputs).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_rebuild_that_takes_two_attempts_still_waits_for_its_evicted_pods() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 2));
    stage.create(deployment("catalogue", 2)).await;
    stage.inject(Fault::FailDeployment { vm: "web".into(), times: 1 });
    let freeze = async {
        stage.until(|stage| stage.has_started("/exclude")).await;
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        stage.kube("POST", "/api/v1/namespaces/default/resourcequotas", quota).await;
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[("max_surge", "0")]), freeze);
    assert!(stage.said("removing the failed attempt"), "{outcome:?}");
    stage.assert_stopped(&outcome, Status::Failed, &["default/catalogue", "`workload_timeout`"]);
}

#[tokio::test(start_paused = true)]
async fn a_pod_whose_labels_may_not_change_stays_until_its_outage_is_waived() {
    let stage = Stage::of("minimal");
    stage.create(deployment("solo", 1)).await;
    stage.inject(forbidden("PATCH", "/pods/solo-"));
    let words = ["cannot start the successor", "--skip-check outages:default/solo"];
    stage.assert_stopped(&stage.upgrade(&[]).await, Status::Failed, &words);
    assert!(!stage.was_down("solo"));
    let outcome = stage.upgrade(&[("skip_checks", "outages:default/solo")]).await;
    stage.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert!(stage.was_down("solo"));
}

const TWO_IN_PLACE: [(&str, &str); 3] =
    [("max_surge", "0"), ("max_unavailable", "2"), ("canary", "false")];

#[tokio::test(start_paused = true)]
async fn a_short_denial_does_not_make_two_drains_wait_for_each_other() {
    let stage = Stage::with("minimal", |sample| {
        resize(sample, "web", 2);
        sample.description.workloads.clear();
    });
    for app in ["first", "second"] {
        stage.create(workload("Deployment", app, 2, apart(app))).await;
    }
    let duration = std::time::Duration::from_secs(30);
    stage.inject(Fault::EvictionsDenied { pod: "default/first".into(), duration });
    stage.assert_stopped(&stage.upgrade(&TWO_IN_PLACE).await, Status::Succeeded, &[]);
    assert!(!stage.was_down("first") && !stage.was_down("second"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_a_killed_run_evicted_is_not_taken_for_one_that_never_had_room() {
    let stage = Stage::with("minimal", |sample| resize(sample, "web", 3));
    stage.create(workload("Deployment", "spread", 3, apart("spread"))).await;
    let inputs = [("max_surge", "0")];
    let first = format!("[{}]/in_place/rebuild/recreate", stage.vm("web-0"));
    stage.crash_when(&inputs, |stage| stage.has_started(&first)).await;
    assert_eq!(stage.ready_pods_of("spread").await, 2);
    let stage = stage.elsewhere();
    let freeze = async {
        let second = format!("[{}]/in_place/exclude", stage.vm("web-1"));
        stage.until(|stage| stage.has_started(&second)).await;
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        stage.kube("POST", "/api/v1/namespaces/default/resourcequotas", quota).await;
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&inputs), freeze);
    stage.assert_stopped(&outcome, Status::Failed, &["default/spread", "`workload_timeout`"]);
    assert_eq!(stage.version_of("web-2").as_deref(), Some(OLD));
}

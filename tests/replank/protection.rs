//! What whole pipelines do for the workloads. The drain's own cases are in `kube_steps`.

use std::cell::Cell;

use replank::engine::{Outcome, Status};
use replank::rehearsal::twin::{self, Fault, samples};
use serde_json::{Value, json};

use crate::fixture::{Fixture, OLD, resize, said, sleep};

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

impl Fixture {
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
    let within_a_minor = Fixture::with("minimal", |sample| {
        *sample = samples::get_at("minimal", OLD, "1.33.10").unwrap()
    });
    for (fixture, pipelines) in [
        (within_a_minor, &["node-refresh", "upgrade", "rollback"][..]),
        (Fixture::of("kubeadm"), &["kubeadm-upgrade", "rolling-reboot"]),
    ] {
        fixture.create(deployment("solo", 1)).await;
        fixture.create(deployment("pair", 2)).await;
        for pipeline in pipelines {
            let before = fixture.pods_of("solo").await[0]["metadata"]["uid"].clone();
            let inputs = if *pipeline == "rollback" { &[("version", OLD)][..] } else { &[] };
            fixture.assert_stopped(&fixture.run(pipeline, inputs).await, Status::Succeeded, &[]);
            assert!(!fixture.was_down("solo") && !fixture.was_down("pair"), "{pipeline}");
            assert_ne!(fixture.pods_of("solo").await[0]["metadata"]["uid"], before, "{pipeline}");
            fixture.assert_as_deployed("solo", 1).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn replicas_that_fit_only_on_their_own_nodes_wait_for_those_to_return() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 4));
    fixture.create(workload("Deployment", "spread", 4, apart("spread"))).await;
    let inputs = [
        ("max_surge", "0"),
        ("max_unavailable", "3"),
        ("canary", "false"),
        ("drain_timeout", "2m"),
    ];
    let (outcome, fewest) = fixture.watching("spread", fixture.upgrade(&inputs)).await;
    fixture.assert_upgraded(&outcome).await;
    assert_eq!(fewest, 2);
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_the_plan_did_not_name_stops_the_run() {
    let fixture = Fixture::of("kubeadm");
    fixture.create(deployment("solo", 1)).await;
    let leave_no_room = async {
        fixture.until(|fixture| fixture.has_started("/exclude")).await;
        for worker in ["worker-0", "worker-1", "worker-2"] {
            let taints = json!({"spec": {"taints": [{"key": "full", "effect": "NoSchedule"}]}});
            fixture.kube("PATCH", &format!("/api/v1/nodes/{}", fixture.vm(worker)), taints).await;
        }
    };
    let inputs = [("drain_timeout", "3m"), ("workload_timeout", "0s")];
    let node = fixture.pods_of("solo").await[0]["spec"]["nodeName"].clone();
    let inputs = [inputs[0], inputs[1], ("nodes", node.as_str().unwrap())];
    let (outcome, ()) = tokio::join!(fixture.run("kubeadm-upgrade", &inputs), leave_no_room);
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["pod default/solo-", "which is to take over"],
    );
    assert!(!fixture.was_down("solo"));
    fixture.assert_as_deployed("solo", 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_from_elsewhere_leaves_no_extra_pod_of_one_that_was_killed() {
    let fixture = Fixture::of("minimal");
    fixture.create(deployment("solo", 1)).await;
    fixture
        .crash_when(&[], |fixture| fixture.said("starting the successor of pod default/solo-"))
        .await;
    sleep(120).await;
    assert_eq!(fixture.pods_of("solo").await.len(), 2);
    // It drains nothing, so only its tidying up can find the pod.
    let outcome = fixture.elsewhere().upgrade(&[("control_plane_only", "true")]).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    fixture.assert_as_deployed("solo", 1).await;
    assert!(!fixture.was_down("solo"));
}

#[tokio::test(start_paused = true)]
async fn reruns_do_not_wear_down_replicas_that_cannot_be_replaced() {
    let fixture = Fixture::of("minimal");
    fixture.create(deployment("catalogue", 3)).await;
    let freeze = async {
        fixture.until(|fixture| fixture.has_started("/exclude")).await;
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        fixture.kube("POST", "/api/v1/namespaces/default/resourcequotas", quota).await;
    };
    let inputs = [("drain_timeout", "2m")];
    let (outcome, ()) = tokio::join!(fixture.upgrade(&inputs), freeze);
    fixture.assert_stopped(&outcome, Status::Failed, &["default/catalogue", "exceeded quota"]);
    fixture.assert_stopped(
        &fixture.elsewhere().upgrade(&inputs).await,
        Status::Refused,
        &["quota none"],
    );
    // The drain has to hold by itself where preflight cannot see the quota.
    fixture.inject(forbidden("GET", "/resourcequotas"));
    fixture.assert_stopped(
        &fixture.elsewhere().upgrade(&inputs).await,
        Status::Failed,
        &["default/catalogue"],
    );
    assert_eq!(fixture.ready_pods_of("catalogue").await, 2);
}

#[tokio::test(start_paused = true)]
async fn no_workflow_deletes_a_machine_with_a_workloads_data() {
    let fixture = Fixture::of("minimal");
    fixture.create(workload("StatefulSet", "archive", 1, writing_to("/srv/archive"))).await;
    let (name, id) = (fixture.vm("web-0"), fixture.machine("web-0").unwrap().vm_id);
    let steps = |more: &str| {
        format!(
            "  drain: {{ uses: kube/drain, with: {{ node: {name}{more} }} }}
  delete: {{ uses: aks-engine/delete-vm, needs: [drain], with: {{ name: {name}, vm_id: {id} }} }}"
        )
    };
    let words =
        ["StatefulSet default/archive", "/srv/archive", "--skip-check local_data:default/archive"];

    fixture.assert_stopped(
        &fixture.steps(&steps(", deletes_machine: true")).await,
        Status::Failed,
        &words,
    );
    assert_eq!(fixture.ready_pods_of("archive").await, 1);

    let outcome =
        fixture.elsewhere().steps(&steps(", skip_checks: [local_data:default/other]")).await;
    assert!(words.iter().all(|word| said(&outcome).contains(word)), "{}", said(&outcome));
    assert!(fixture.machine("web-0").is_some());
}

#[tokio::test(start_paused = true)]
async fn data_that_arrives_after_preflight_stops_the_run_until_it_is_waived() {
    let fixture = Fixture::of("minimal");
    let arrive = async {
        fixture.until(|fixture| fixture.has_started("/masters")).await;
        fixture.create(workload("StatefulSet", "archive", 1, writing_to("/srv/archive"))).await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), arrive);
    fixture.assert_stopped(&outcome, Status::Failed, &["--skip-check local_data:default/archive"]);
    assert!(!fixture.was_down("archive"));
    let outcome = fixture.upgrade(&[("skip_checks", "local_data:default/archive")]).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_keeps_coming_back_is_evicted_twice_and_the_run_goes_on() {
    let fixture = Fixture::of("kubeadm");
    let node = fixture.vm("worker-0");
    let pod = json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"kubernetes.io/hostname": node}});
    fixture.create(workload("Deployment", "sticky", 1, pod)).await;
    let outcome = fixture.run("rolling-reboot", &[("nodes", &node)]).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    let evictions = fixture
        .changes()
        .into_iter()
        .filter(|it| it.contains("/sticky-") && it.ends_with("/eviction"));
    assert_eq!(evictions.count(), 2);
    assert!(fixture.said("has come back to the cordoned node"));
    fixture.assert_as_deployed("sticky", 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_had_no_room_before_the_run_is_not_waited_for() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 2));
    fixture.create(workload("Deployment", "spread", 3, apart("spread"))).await;
    assert_eq!(fixture.ready_pods_of("spread").await, 2);
    let (outcome, fewest) = fixture.watching("spread", fixture.upgrade(&[])).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert!(fewest >= 1 && fixture.ready_pods_of("spread").await == 2);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_is_off_is_not_deleted_with_a_workloads_data() {
    let fixture = Fixture::of("minimal");
    fixture.create(workload("StatefulSet", "archive", 1, writing_to("/srv/archive"))).await;
    let name = fixture.pods_of("archive").await[0]["spec"]["nodeName"].as_str().unwrap().to_owned();
    let id = fixture.pool("web").into_iter().find(|it| it.name == name).unwrap().vm_id;
    fixture.inject(Fault::PowerOff { vm: name.clone() });
    let delete = format!(
        "  delete: {{ uses: aks-engine/delete-vm, with: {{ name: {name}, vm_id: {id} }} }}"
    );
    let outcome = fixture.steps(&delete).await;
    assert!(said(&outcome).contains("--skip-check local_data:default/archive"), "{outcome:?}");
    assert!(fixture.pool("web").iter().any(|it| it.name == name));
}

#[tokio::test(start_paused = true)]
async fn a_waiver_holds_for_the_failed_attempt_that_an_earlier_run_left() {
    let fixture = Fixture::of("minimal");
    let here =
        json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [fixture.vm("web-0")]});
    let spec = json!({"local": {"path": "/srv/old"}, "claimRef": {"namespace": "default", "name": "old"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}});
    let volume = json!({"metadata": {"name": "old"}, "spec": spec});
    fixture.kube("POST", "/api/v1/persistentvolumes", volume).await;
    fixture.inject(Fault::FailDeployment { vm: "web".into(), times: 1 });
    let inputs = [("max_surge", "0"), ("skip_checks", "local_data:default/old")];
    fixture.crash_when(&inputs, |fixture| fixture.said("removing the failed attempt")).await;
    let outcome = fixture.elsewhere().upgrade(&inputs).await;
    assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
}

#[tokio::test(start_paused = true)]
async fn a_rebuild_that_takes_two_attempts_still_waits_for_its_evicted_pods() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 2));
    fixture.create(deployment("catalogue", 2)).await;
    fixture.inject(Fault::FailDeployment { vm: "web".into(), times: 1 });
    let freeze = async {
        fixture.until(|fixture| fixture.has_started("/exclude")).await;
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        fixture.kube("POST", "/api/v1/namespaces/default/resourcequotas", quota).await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[("max_surge", "0")]), freeze);
    assert!(fixture.said("removing the failed attempt"), "{outcome:?}");
    fixture.assert_stopped(&outcome, Status::Failed, &["default/catalogue", "`workload_timeout`"]);
}

#[tokio::test(start_paused = true)]
async fn a_pod_whose_labels_may_not_change_stays_until_its_outage_is_waived() {
    let fixture = Fixture::of("minimal");
    fixture.create(deployment("solo", 1)).await;
    fixture.inject(forbidden("PATCH", "/pods/solo-"));
    let words = ["cannot start the successor", "--skip-check outages:default/solo"];
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Failed, &words);
    assert!(!fixture.was_down("solo"));
    let outcome = fixture.upgrade(&[("skip_checks", "outages:default/solo")]).await;
    fixture.assert_stopped(&outcome, Status::Succeeded, &[]);
    assert!(fixture.was_down("solo"));
}

const TWO_IN_PLACE: [(&str, &str); 3] =
    [("max_surge", "0"), ("max_unavailable", "2"), ("canary", "false")];

#[tokio::test(start_paused = true)]
async fn a_short_denial_does_not_make_two_drains_wait_for_each_other() {
    let fixture = Fixture::with("minimal", |sample| {
        resize(sample, "web", 2);
        sample.description.workloads.clear();
    });
    for app in ["first", "second"] {
        fixture.create(workload("Deployment", app, 2, apart(app))).await;
    }
    let duration = std::time::Duration::from_secs(30);
    fixture.inject(Fault::EvictionsDenied { pod: "default/first".into(), duration });
    fixture.assert_stopped(&fixture.upgrade(&TWO_IN_PLACE).await, Status::Succeeded, &[]);
    assert!(!fixture.was_down("first") && !fixture.was_down("second"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_a_killed_run_evicted_is_not_taken_for_one_that_never_had_room() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 3));
    fixture.create(workload("Deployment", "spread", 3, apart("spread"))).await;
    let inputs = [("max_surge", "0")];
    let first = format!("[{}]/in_place/rebuild/recreate", fixture.vm("web-0"));
    fixture.crash_when(&inputs, |fixture| fixture.has_started(&first)).await;
    assert_eq!(fixture.ready_pods_of("spread").await, 2);
    let fixture = fixture.elsewhere();
    let freeze = async {
        let second = format!("[{}]/in_place/exclude", fixture.vm("web-1"));
        fixture.until(|fixture| fixture.has_started(&second)).await;
        let quota = json!({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}});
        fixture.kube("POST", "/api/v1/namespaces/default/resourcequotas", quota).await;
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&inputs), freeze);
    fixture.assert_stopped(&outcome, Status::Failed, &["default/spread", "`workload_timeout`"]);
    assert_eq!(fixture.version_of("web-2").as_deref(), Some(OLD));
}

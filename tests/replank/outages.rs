//! Ready replicas as `kube/monitor` records them, and outages as reports and rehearsals count them.

use std::time::Duration;

use replank::engine::{Journal, Status};
use replank::rehearsal::twin::{Fault, Harm};
use serde_json::{Value, json};

use crate::fixture::{Fixture, sleep};
use crate::workdir::Workdir;

const APPS: &str = "/apis/apps/v1/namespaces/default";
const PODS: &str = "/api/v1/namespaces/default/pods";
const WATCH: &str = "
  monitor: { uses: kube/monitor }
  rest: { uses: core/sleep, with: { duration: 20m } }
";

fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "c", "image": "registry.example/c:1"}]});
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "default"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

/// A cluster whose runs keep their journal in a folder, where the binary reads it as it would a real run's.
struct Watched {
    fixture: Fixture,
    workdir: Workdir,
}

impl Watched {
    fn new(objects: impl IntoIterator<Item = Value>, steps: &str) -> Self {
        let mut fixture = Fixture::with("minimal", |it| it.description.objects.extend(objects));
        let workdir = Workdir::new().file("w.yaml", format!("steps:{steps}"));
        fixture
            .rehearsal
            .use_journal(Journal::open(&workdir.path().join("journal.sqlite")).unwrap());
        Self { fixture, workdir }
    }

    async fn run(&self) {
        let file = self.workdir.path().join("w.yaml");
        let outcome = self.fixture.run(file.to_str().unwrap(), &[]).await;
        assert_eq!(outcome.status, Status::Succeeded, "{outcome:?}");
    }

    /// Runs, and does `meanwhile` from the second minute on.
    async fn run_beside(&self, meanwhile: impl Future<Output = ()>) {
        tokio::join!(self.run(), async {
            sleep(60).await;
            meanwhile.await;
        });
    }

    async fn evict(&self, app: &str) {
        let pods = format!("{PODS}?labelSelector=app%3D{app}");
        let pods = self.fixture.kube("GET", &pods, Value::Null).await;
        let name = pods["items"][0]["metadata"]["name"].as_str().unwrap();
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        self.fixture.kube("POST", &format!("{PODS}/{name}/eviction"), eviction).await;
    }

    async fn scale(&self, path: &str, replicas: u32) {
        let patch = json!({"spec": {"replicas": replicas}});
        self.fixture.kube("PATCH", &format!("{APPS}/{path}"), patch).await;
    }

    fn ask(&self, line: &str, words: &[&str]) -> String {
        self.workdir.run(&format!("{line} --state-dir .")).expect(0, words).stdout
    }

    fn workloads(&self) -> Value {
        let status: Value = serde_json::from_str(&self.ask("status 1 --output json", &[])).unwrap();
        status["workloads"].clone()
    }

    fn only_outage(&self) -> Value {
        let outages = self.workloads()["outages"].clone();
        assert_eq!(outages.as_array().unwrap().len(), 1, "{outages}");
        outages[0].clone()
    }
}

/// The names of the workloads that a page draws, in order.
fn drawn(page: &str) -> Vec<&str> {
    let rows = page.split("class=\"row reading workload").skip(1);
    rows.map(|row| row.split(['<', '>']).nth(3).unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_counted_by_status_the_page_and_junit_and_the_worst_is_drawn_first() {
    let objects = [workload("Deployment", "pair", 2), workload("StatefulSet", "solo", 1)];
    let watched = Watched::new(objects, WATCH);
    let evictions = async {
        watched.evict("pair").await;
        watched.evict("solo").await;
    };
    watched.run_beside(evictions).await;

    let (seen, truth) = (watched.only_outage(), &watched.fixture.twin().outages()[0]);
    let facts = ["kind", "name", "named", "at_least", "ongoing"].map(|key| &seen[key]);
    assert_eq!(json!(facts), json!(["StatefulSet", "solo", false, false, false]));
    assert!(seen["seconds"].as_u64().unwrap().abs_diff(truth.length.as_secs()) <= 6, "{seen}");
    let words =
        ["1 in 1 workload", "1 not in the plan", "StatefulSet default/solo had no ready pod"];
    assert!(!watched.ask("status 1", &words).contains("Nothing is known"));
    watched.ask("report --format junit", &words);
    let page = watched.ask("report", &words);
    assert_eq!(drawn(&page)[..2], ["solo", "pair"]);
    assert_eq!(page.matches("class=\"outage failed\"").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_workload_that_wants_no_pod_or_was_never_ready_has_no_outage() {
    let mut unplaced = workload("Deployment", "unplaced", 1);
    unplaced["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "none-has-it"});
    let others = [("Deployment", "paused"), ("StatefulSet", "deleted"), ("ReplicaSet", "bare")];
    let objects = others.map(|(kind, name)| workload(kind, name, 1)).into_iter().chain([unplaced]);
    let watched = Watched::new(objects, WATCH);
    let changes = async {
        watched.scale("deployments/paused", 0).await;
        watched.scale("replicasets/bare", 0).await;
        watched.fixture.kube("DELETE", &format!("{APPS}/statefulsets/deleted"), Value::Null).await;
        sleep(300).await;
        watched.scale("deployments/paused", 1).await;
    };
    watched.run_beside(changes).await;
    assert_eq!(watched.workloads(), json!({"outages": [], "unknown_seconds": 0}));
    let page = watched.ask("report", &["<b>Outages</b>: none."]);
    assert_eq!(drawn(&page)[0], "paused");
    assert!(["deleted", "bare", "unplaced"].iter().all(|name| drawn(&page).contains(name)));
}

#[tokio::test(start_paused = true)]
async fn time_without_an_answer_is_neither_fine_nor_an_outage() {
    let watched = Watched::new([workload("Deployment", "solo", 1)], WATCH);
    let silence = Fault::ApiOutage { duration: Duration::from_secs(300) };
    watched.run_beside(async { _ = watched.fixture.inject(silence) }).await;
    let workloads = watched.workloads();
    assert_eq!(workloads["outages"], json!([]));
    assert!((300..345).contains(&workloads["unknown_seconds"].as_u64().unwrap()), "{workloads}");
    watched.ask("report", &["none seen. Nothing is known of 5m", "title=\"unknown\""]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_outlasts_a_crash_is_one_outage_without_the_time_between() {
    let objects = [workload("Deployment", "solo", 1), workload("Deployment", "gone", 1)];
    let watched = Watched::new(objects, WATCH);
    let cordon = async |on: bool| {
        let node = format!("/api/v1/nodes/{}", watched.fixture.vm("web-0"));
        watched.fixture.kube("PATCH", &node, json!({"spec": {"unschedulable": on}})).await;
    };
    let until_the_crash = async {
        sleep(60).await;
        cordon(true).await;
        watched.evict("solo").await;
        sleep(60).await;
    };
    tokio::select! {
        () = until_the_crash => {}
        () = watched.run() => panic!("it ended before the crash"),
    }
    assert_eq!(watched.only_outage()["ongoing"], true);
    watched.scale("deployments/gone", 0).await;
    sleep(600).await;
    watched.run_beside(cordon(false)).await;

    let outage = watched.only_outage();
    assert_eq!((&outage["at_least"], &outage["ongoing"]), (&json!(true), &json!(false)));
    assert!((60..240).contains(&outage["seconds"].as_u64().unwrap()), "{outage}");
    watched.ask("status 1", &["at least", "Nothing is known of the time before it was resumed"]);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_cluster_is_listed_once_and_a_large_one_is_drawn_in_part() {
    let objects = (0..45).map(|number| workload("Deployment", &format!("w{number}"), 1));
    let watched = Watched::new(objects, WATCH);
    watched.run().await;
    let events =
        Journal::open(&watched.workdir.path().join("journal.sqlite")).unwrap().events(1).unwrap();
    let readings = events.iter().map(|it| it.to_plain_json());
    let readings = Vec::from_iter(readings.filter(|it| it["name"] == "ready_replicas"));
    let [first, last] = &readings[..] else { panic!("{readings:?}") };
    let all = first["value"]["all"].as_array().unwrap();
    assert!(all.contains(&json!(["default", "Deployment", "w7", 1, 0])), "{first}");
    assert_eq!(last["value"], json!({"unknown": {"ms_ago": 0}}));
    let cap = format!("the 40 worst of {} workloads", all.len());
    assert_eq!(drawn(&watched.ask("report", &[&cap])).len(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_did_not_watch_says_so() {
    let steps = "\n  mark: { uses: kube/remember, with: { key: note, value: 1 } }";
    let watched = Watched::new([], steps);
    watched.run().await;
    assert_eq!(watched.workloads(), Value::Null);
    for line in ["status 1", "report", "report --format junit"] {
        watched.ask(line, &["unknown, since this run did not watch the workloads"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_eviction_that_takes_a_workload_down_unannounced_is_harm() {
    let watched = Watched::new([workload("StatefulSet", "solo", 1)], WATCH);
    watched.run_beside(watched.evict("solo")).await;
    let harm = watched.fixture.harm();
    assert!(matches!(&harm[..], [Harm::UnnamedOutage { workload, .. }] if workload.name == "solo"));
}

#[tokio::test(start_paused = true)]
async fn a_drain_alone_records_the_outage_that_it_announces_and_nothing_after_its_end() {
    let steps = "
  drain: { uses: kube/drain, with: { node: k8s-web-14142135-0, workload_timeout: 10m } }
  rest: { uses: core/sleep, needs: drain, with: { duration: 10m } }
";
    let watched = Watched::new([workload("StatefulSet", "solo", 1)], steps);
    // Its successor needs somewhere to go.
    let master = format!("/api/v1/nodes/{}", watched.fixture.vm("master-0"));
    watched.fixture.kube("PATCH", &master, json!({"spec": {"taints": null}})).await;
    watched.run().await;
    let workloads = watched.workloads();
    let solo = workloads["outages"].as_array().unwrap().iter().find(|it| it["name"] == "solo");
    let facts = ["named", "ongoing", "at_least"].map(|key| &solo.unwrap()[key]);
    assert_eq!(json!(facts), json!([true, false, false]));
    assert!((600..610).contains(&workloads["unknown_seconds"].as_u64().unwrap()), "{workloads}");
    assert_eq!(watched.fixture.harm(), []);
    watched.ask("report", &["all named in the plan", "class=\"outage suspended\""]);
}

fn described(objects: &[Value]) -> Workdir {
    let pools = json!([{"name": "master", "count": 1}, {"name": "web", "count": 1}]);
    let cluster = json!({"format": 1, "version": "1.33.4", "name_suffix": "12345678", "pools": pools, "objects": objects});
    Workdir::new().file("c.yaml", cluster.to_string())
}

#[test]
fn a_rehearsal_reports_an_outage_that_a_fault_caused_and_counts_no_harm() {
    let workdir =
        described(&[workload("Deployment", "solo", 1)]).file("w.yaml", format!("steps:{WATCH}"));
    let line = "rehearse w.yaml --cluster c.yaml --fault power-off:vm=web-0,at=1m --report r.html";
    let words = ["Deployment default/solo had no ready pod", "no drain caused it", "Harm: none"];
    workdir.run(line).expect(0, &words);
    assert!(workdir.read("r.html").contains("still down when last seen. No drain caused it."));
    let end = workdir.run(&format!("{line} --output json")).events().pop().unwrap();
    let mut outages = end["rehearsal"]["outages"].as_array().unwrap().iter();
    let solo = outages.find(|it| it["name"] == "solo").unwrap();
    let facts = ["namespace", "kind", "named", "by_drain", "ongoing"].map(|key| &solo[key]);
    assert_eq!(json!(facts), json!(["default", "Deployment", false, false, true]));
    assert!(solo["seconds"].as_u64().unwrap() > 1000, "{solo}");
}

#[test]
fn an_outage_that_the_run_named_before_a_crash_is_no_harm() {
    let workdir = described(&[workload("StatefulSet", "solo", 1)]);
    let crash = "crash:method=POST,path=solo-0/eviction,journal=lost";
    workdir.run(&format!("rehearse upgrade --cluster c.yaml --fault {crash}")).expect(
        0,
        &["StatefulSet default/solo had no ready pod", "all named in the plan", "Harm: none"],
    );
}

#[test]
fn data_that_is_lost_under_a_waiver_or_with_consent_is_listed_and_is_no_harm() {
    for (source, flags, words) in [
        (
            json!({"hostPath": {"path": "/srv/archive"}}),
            "--skip-check local_data:default/archive",
            "the folder /srv/archive",
        ),
        (json!({"emptyDir": {}}), "--set delete_emptydir_data=true", "the emptyDir data"),
    ] {
        let mut archive = workload("StatefulSet", "archive", 1);
        let pod = &mut archive["spec"]["template"]["spec"];
        pod["volumes"] = json!([source]);
        pod["volumes"][0]["name"] = json!("data");
        pod["containers"][0]["volumeMounts"] = json!([{"name": "data", "mountPath": "/data"}]);
        let line = format!("rehearse upgrade --cluster c.yaml {flags}");
        let lost = format!("accepts:\n  StatefulSet default/archive lost its data in {words}");
        described(&[archive]).run(&line).expect(0, &[&lost, "Harm: none"]);
    }
}

#[test]
fn a_rolling_reboot_is_watched() {
    let workdir = Workdir::new();
    workdir.run("rehearse rolling-reboot --report r.html").expect(0, &["Outages: "]);
    let page = workdir.read("r.html");
    assert!(!drawn(&page).is_empty() && page.contains(r#"data-name="ready_nodes""#));
}

//! Pausing, skipping and approving through the cluster, and leaving nodes out on resume, on the twin.

use std::io::Write;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use replank::engine::{Context, Effect, Outcome, Status, Step, StepError};
use replank::rehearsal::twin::Fault;
use replank::steps::kubernetes::Kube;
use replank::steps::kubernetes::steering::{self, SkipAnswer};
use serde_json::{Value, json};

use crate::fixture::{Fixture, Inputs, NEW, OLD, said, sleep};
use crate::manifests::{controller, plain};

type Work = Box<dyn FnOnce(Kube) -> BoxFuture<'static, ()> + Send>;

struct Ask(Mutex<Option<Work>>);

impl Step for Ask {
    const NAME: &'static str = "test/ask";
    const EFFECT: Effect = Effect::Reads;
    type Inputs = ();
    type Outputs = ();

    async fn run(&self, context: &Context, (): ()) -> Result<(), StepError> {
        let work = self.0.lock().unwrap().take().unwrap();
        work(Kube::of(context).await?).await;
        // To a rehearsal, a run that succeeds is the end of the outages that the plan has named.
        Err(StepError::refused("it only steers"))
    }
}

impl Fixture {
    /// As a colleague, who has only the kubeconfig.
    async fn steer<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: impl FnOnce(Kube) -> F + Send + 'static,
    ) -> T {
        let answer = Arc::new(Mutex::new(None));
        let place = answer.clone();
        let work: Work = Box::new(|kube| {
            Box::pin(async move {
                let result = work(kube).await;
                *place.lock().unwrap() = Some(result);
            })
        });
        let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        write!(file, "steps: {{ ask: {{ uses: test/ask }} }}").unwrap();
        let (app, name) =
            (replank::App::new().step(Ask(Some(work).into())), file.path().to_str().unwrap());
        let scenario =
            replank::rehearsal::Play::load(name, Default::default(), &self.sample, app.registry());
        self.elsewhere().rehearsal.prepare(&scenario.unwrap()).execute().await.unwrap();
        answer.lock().unwrap().take().unwrap()
    }

    async fn skip(&self, node: &str) -> Result<SkipAnswer, String> {
        let node = node.to_owned();
        let answer = self.steer(async move |kube| steering::skip(&kube, &node).await).await;
        answer.map(|(_, answer)| answer).map_err(|error| error.message)
    }

    async fn pause(&self) -> Result<(), String> {
        let answer = self.steer(async |kube| steering::pause(&kube).await).await;
        answer.map(drop).map_err(|error| error.message)
    }

    /// Gives the node, on which a pod never stops.
    async fn with_stuck_pod_on(&self, position: usize) -> String {
        let workers = self
            .twin()
            .machines()
            .into_iter()
            .filter(|it| it.api_server_version.is_none() && !it.foreign);
        let node = workers.map(|it| it.name).nth(position).unwrap();
        let mut pod = plain("clingy");
        pod["spec"]["affinity"] = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 100, "preference": {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}}
        ]}});
        self.twin().load([controller("Deployment", 1, &pod)]).unwrap();
        sleep(120).await;
        let pods = self.twin().objects("pods").unwrap();
        let pod = pods.iter().find(|it| it["metadata"]["labels"]["app"] == "clingy").unwrap();
        self.inject(Fault::StuckPod { pod: pod["metadata"]["name"].as_str().unwrap().to_owned() });
        pod["spec"]["nodeName"].as_str().unwrap().to_owned()
    }

    /// Every machine but `node` is upgraded, there are as many as `before`, and nothing is left switched off.
    async fn assert_left_only(&self, node: &str, before: usize, outcome: &Outcome) {
        self.assert_stopped(outcome, Status::Succeeded, &[]);
        assert_eq!(outcome.outputs.to_plain_json()["left_outdated"], json!([node]));
        let own = Vec::from_iter(self.twin().machines().into_iter().filter(|it| !it.foreign));
        for machine in &own {
            let expected = if machine.name == node { OLD } else { NEW };
            assert_eq!(
                (machine.version.as_deref(), machine.ready),
                (Some(expected), true),
                "{machine:?}"
            );
        }
        assert_eq!(own.len(), before);
        self.assert_unmarked().await;
    }

    fn machine_count(&self) -> usize {
        self.twin().machines().iter().filter(|it| !it.foreign).count()
    }
}

/// Each way in which a worker is replaced or upgraded.
const WAYS: [(&str, Inputs<'_>); 4] = [
    ("kubeadm", &[]),
    ("one-master", &[]),
    ("one-master", &[("max_surge", "0")]),
    ("scale-set", &[]),
];

#[tokio::test(start_paused = true)]
async fn a_stuck_node_is_skipped_and_left_as_it_was() {
    for (sample, inputs) in WAYS {
        let fixture = Fixture::of(sample);
        let (node, before) = (fixture.with_stuck_pod_on(0).await, fixture.machine_count());
        let colleague = async {
            fixture.until(|it| it.said("pod default/clingy")).await;
            sleep(180).await;
            fixture.skip(&node).await
        };
        let (outcome, answer) = tokio::join!(fixture.upgrade(inputs), colleague);
        assert_eq!(answer, Ok(SkipAnswer::Accepted), "{sample}");
        fixture.assert_left_only(&node, before, &outcome).await;
        assert_eq!((&*outcome.skipped[0].item, &*outcome.skipped[0].by), (&*node, "a colleague"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_node_that_a_run_has_failed_on_can_be_left_out_as_it_resumes() {
    for (sample, inputs) in WAYS {
        let fixture = Fixture::of(sample);
        let (node, before) = (fixture.with_stuck_pod_on(1).await, fixture.machine_count());
        fixture.assert_stopped(&fixture.upgrade(inputs).await, Status::Failed, &["clingy"]);
        let outcome = fixture.upgrade(&[inputs, &[("except", &node)]].concat()).await;
        fixture.assert_left_only(&node, before, &outcome).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_skip_between_two_commands_holds_on_another_machine_and_ends_with_its_run() {
    let fixture = Fixture::of("kubeadm");
    let node = fixture.with_stuck_pod_on(1).await;
    fixture.assert_stopped(&fixture.upgrade(&[]).await, Status::Failed, &["clingy"]);
    assert_eq!(fixture.skip(&node).await, Ok(SkipAnswer::Recorded));
    fixture.assert_left_only(&node, 6, &fixture.elsewhere().upgrade(&[]).await).await;

    assert_eq!(fixture.skip(&node).await, Err("this cluster has no unfinished run".into()));
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.elsewhere().upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_skip_that_cannot_be_kept_is_refused() {
    let fixture = Fixture::of("minimal");
    let (master, worker) = (fixture.vm("master-0"), fixture.vm("web-0"));
    let colleague = async {
        fixture.until(|it| it.has_started("surge/delete_vm")).await;
        [fixture.skip(&worker).await, fixture.skip(&master).await, fixture.skip("web-9").await]
    };
    let (outcome, answers) = tokio::join!(fixture.upgrade(&[]), colleague);
    for (answer, words) in
        answers.into_iter().zip(["too late", "control plane", "there is no node"])
    {
        assert!(answer.as_ref().is_err_and(|it| it.contains(words)), "{answer:?}");
    }
    fixture.assert_upgraded(&outcome).await;
}

#[tokio::test(start_paused = true)]
async fn a_pause_finishes_the_machine_under_way_and_leaves_the_cluster_as_normal() {
    for (sample, step, upgraded) in
        [("kubeadm", "[worker-0]/service/drain", 4), ("one-master", "successor/create", 2)]
    {
        let fixture = Fixture::of(sample);
        let (replicas, before) = (fixture.autoscaler_replicas().await, fixture.machine_count());
        let colleague = async {
            fixture.until(|it| it.has_started(step)).await;
            fixture.pause().await.unwrap();
        };
        let inputs: Inputs<'_> =
            if sample == "kubeadm" { &[] } else { &[("side_by_side", "false")] };
        let (outcome, ()) = tokio::join!(fixture.upgrade(inputs), colleague);
        fixture.assert_stopped(&outcome, Status::Suspended, &["paused by a colleague"]);
        let new =
            fixture.twin().machines().into_iter().filter(|it| it.version.as_deref() == Some(NEW));
        assert_eq!((new.count(), fixture.machine_count()), (upgraded, before), "{sample}");
        assert_eq!(fixture.autoscaler_replicas().await, replicas);
        fixture.assert_unmarked().await;

        assert!(fixture.pause().await.unwrap_err().contains("no run is at work"));
        fixture.assert_upgraded(&fixture.upgrade(inputs).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_that_a_crash_came_before_still_happens_once_the_machine_is_back() {
    let fixture = Fixture::of("three-masters");
    fixture.crash_when(&[], |it| it.machine("master-0").is_none()).await;
    fixture.pause().await.unwrap();
    // The request is no sign that the dead run is alive.
    let later = async {
        sleep(30).await;
        fixture.skip(&fixture.vm("web-0")).await.ok();
    };
    let elsewhere = fixture.elsewhere();
    let (outcome, ()) = tokio::join!(elsewhere.upgrade(&[]), later);
    fixture.assert_stopped(&outcome, Status::Suspended, &["paused by a colleague"]);
    let versions = ["master-0", "master-1"].map(|it| fixture.version_of(it).unwrap());
    assert_eq!(versions, [NEW, OLD]);
}

#[tokio::test(start_paused = true)]
async fn an_approval_through_the_cluster_holds_for_the_same_question_from_any_machine() {
    let mut fixture = Fixture::of("kubeadm");
    fixture.rehearsal.change_host(|mut host| {
        host.approver = Arc::new(replank::engine::host::Decision::NotNow);
        host
    });
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let workflow = "inputs: { question: { type: string } }
sequence: { lock: { uses: kube/lock }, ask: { uses: core/approve, with: { message: '${{ inputs.question }}' } } }";
    write!(file, "{workflow}").unwrap();
    let ask = async |question| {
        // A run is named after its start.
        sleep(2).await;
        fixture.elsewhere().run(file.path().to_str().unwrap(), &[("question", question)]).await
    };
    let approve = async || {
        let first = async |kube| steering::approve(&kube, |run| Ok(run.questions[0].clone())).await;
        fixture.steer(first).await.unwrap().1.message
    };
    assert!(said(&ask("Go?").await).contains("needs an approval"));
    assert_eq!(approve().await, "Go?");
    assert_eq!(ask("Delete all?").await.status, Status::Suspended);
    assert_eq!(ask("Go?").await.status, Status::Succeeded);
    assert_eq!(ask("Go?").await.status, Status::Suspended);
}

#[tokio::test(start_paused = true)]
async fn the_cluster_shows_who_runs_what_how_far_it_is_and_that_it_has_died() {
    let mut fixture = Fixture::of("kubeadm");
    fixture.rehearsal.cluster_settings().progress = Some(replank::Overview::progress);
    let look = async || fixture.steer(async |kube| steering::look(&kube).await).await.unwrap();
    assert_eq!(look().await, None);
    fixture.crash_when(&[], |it| it.has_started("[worker-1]/service/drain")).await;

    let sighting = look().await.unwrap();
    let run = serde_json::to_value(sighting.record.as_ref().unwrap()).unwrap();
    assert_eq!(
        (sighting.status(), &run["operator"], &run["version"]),
        ("running".into(), &json!("the rehearsal"), &json!(NEW))
    );
    let pools =
        json!([{"name": "master", "done": 3, "all": 3}, {"name": "workers", "done": 1, "all": 3}]);
    assert_eq!(run["progress"]["pools"], pools);
    assert_ne!(run["progress"]["seconds_left"], Value::Null);
    assert!(run["progress"]["steps"][0]["step"].as_str().unwrap().starts_with("worker-1"), "{run}");
    sleep(180).await;
    assert_eq!(look().await.unwrap().status(), "silent");
}

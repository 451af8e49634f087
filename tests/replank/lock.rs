//! The lock, as a step of a user's own meets it, and as a rerun meets it during an outage.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::PostParams;
use replank::engine::{Context, Effect, Outcome, Status, Step, StepError};
use replank::rehearsal::twin::Fault;
use replank::steps::Connection;
use replank::steps::kubernetes::KubeError;
use serde_json::{Value, json};

use crate::fixture::{Fixture, said, sleep};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/replank-lock";
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const HOLD: &str = "
  lock: { uses: kube/lock }
  nap: { uses: core/sleep, needs: [lock], with: { duration: 10m } }";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Inputs {
    /// `kubernetes`, `kube_api`, `azure`, `repair`, or anything else for a way that replank does not see.
    through: String,
    /// How many seconds it takes to get to its write.
    after: u64,
}

/// Knows nothing of the lock. Its flag shows that its change was made.
struct Change(Arc<AtomicBool>);

impl Step for Change {
    const NAME: &'static str = "acme/change";
    const EFFECT: Effect = Effect::Changes;
    type Inputs = Inputs;
    type Outputs = ();

    async fn run(&self, context: &Context, inputs: Inputs) -> Result<(), StepError> {
        context.clock().sleep(Duration::from_secs(inputs.after)).await;
        if inputs.through == "repair" {
            Connection::allow_changes_without_api(context)?;
        }
        match inputs.through.as_str() {
            "kubernetes" => {
                let (maps, map) =
                    ("/api/v1/namespaces/default/configmaps", json!({"metadata": {"name": "a"}}));
                Connection::kube(context)
                    .await?
                    .call::<Value>(Method::POST, maps, Some(&map))
                    .await?;
            }
            "kube_api" => {
                let map = serde_json::from_value(json!({"metadata": {"name": "a"}})).unwrap();
                let maps = Connection::kube(context).await?.api::<ConfigMap>(Some("default"));
                maps.create(&PostParams::default(), &map).await.map_err(KubeError::from)?;
            }
            "azure" | "repair" => {
                Connection::arm(context)
                    .await?
                    .delete_vm("spare", Duration::from_secs(600))
                    .await?;
            }
            _ => {}
        }
        self.0.store(true, Ordering::Relaxed);
        Ok(())
    }
}

fn change(through: &str, after: u64) -> String {
    format!("\n  change: {{ uses: acme/change, with: {{ through: {through}, after: {after} }} }}")
}

/// Gives the outcome, and whether [`Change`] made its change.
async fn run(fixture: &Fixture, steps: &str) -> (Outcome, bool) {
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    write!(file, "name: own\nsteps:{steps}").unwrap();
    let changed = Arc::new(AtomicBool::new(false));
    let app = replank::App::new().step(Change(changed.clone()));
    let scenario = replank::rehearsal::Play::load(
        file.path().to_str().unwrap(),
        Default::default(),
        &fixture.sample,
        app.registry(),
    );
    let outcome = fixture.rehearsal.prepare(&scenario.unwrap()).execute().await.unwrap();
    (outcome, changed.load(Ordering::Relaxed))
}

fn outage(fixture: &Fixture, seconds: u64) {
    fixture.inject(Fault::ApiOutage { duration: Duration::from_secs(seconds) });
}

#[tokio::test(start_paused = true)]
async fn no_changing_step_starts_while_another_run_has_the_lock() {
    let fixture = Fixture::of("minimal");
    let others = async {
        sleep(5).await;
        let exec = "\n  a: { uses: core/exec, with: { command: [helm, upgrade] } }";
        for steps in [&change("elsewhere", 0), exec] {
            let (outcome, changed) = run(&fixture.elsewhere(), steps).await;
            assert_eq!((outcome.status, changed), (Status::Locked, false), "{}", said(&outcome));
        }
        let reading = "\n  a: { uses: core/script, with: { source: 'kube::list(\"Node\").len' } }";
        assert_eq!(run(&fixture.elsewhere(), reading).await.0.status, Status::Succeeded);
    };
    let ((holder, _), ()) = tokio::join!(run(&fixture, HOLD), others);
    assert_eq!(holder.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_step_under_way_writes_nothing_once_another_run_has_the_lock() {
    for through in ["kubernetes", "kube_api", "azure", "repair"] {
        let fixture = Fixture::of("minimal");
        let (colleague, steps) = (fixture.elsewhere(), change(through, 60));
        let overtake = async {
            sleep(5).await;
            run(&colleague, HOLD).await
        };
        let ((outcome, changed), _) = tokio::join!(run(&fixture, &steps), overtake);
        assert_eq!((outcome.status, changed), (Status::Locked, false), "{}", said(&outcome));
        assert_eq!(fixture.changes(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_that_waits_for_its_node_is_not_sent_once_another_run_has_the_lock() {
    for (is_overtaken, status) in [(false, Status::Succeeded), (true, Status::Locked)] {
        let fixture = Fixture::of("minimal");
        let (node, colleague) = (fixture.vm("web-0"), fixture.elsewhere());
        fixture.inject(Fault::PowerOff { vm: node.clone() });
        let steps = format!(
            "\n  a: {{ uses: ssh/run, with: {{ node: {node}, command: [cat, {BOOT_ID}] }} }}"
        );
        let overtake = async {
            sleep(5).await;
            if is_overtaken {
                run(&colleague, HOLD).await;
            }
        };
        let boot = async {
            sleep(40).await;
            fixture.twin().reboot(&node);
        };
        let ((outcome, _), (), ()) = tokio::join!(run(&fixture, &steps), overtake, boot);
        assert_eq!(outcome.status, status, "{}", said(&outcome));
        assert_eq!(fixture.twin().commands().is_empty(), is_overtaken);
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_api_only_a_step_that_says_so_writes_to_azure() {
    for (through, goes_on) in [("azure", false), ("repair", true), ("elsewhere", true)] {
        let fixture = Fixture::of("minimal");
        outage(&fixture, 3600);
        let (outcome, changed) = run(&fixture, &change(through, 0)).await;
        assert_eq!((outcome.status == Status::Succeeded, changed), (goes_on, goes_on), "{through}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rerun_waits_out_an_outage_that_a_first_run_takes_for_a_wrong_address() {
    let fixture = Fixture::of("minimal");
    assert!(tokio::time::timeout(Duration::from_secs(30), run(&fixture, HOLD)).await.is_err());
    outage(&fixture, 240);
    let (stranger, _) = run(&fixture.elsewhere(), HOLD).await;
    assert_eq!(stranger.status, Status::Failed, "{}", said(&stranger));

    let (outcome, _) = run(&fixture, HOLD).await;
    assert_eq!(outcome.status, Status::Succeeded, "{}", said(&outcome));
    assert_eq!(fixture.kube("GET", LEASE, Value::Null).await["spec"]["holderIdentity"], "");
}

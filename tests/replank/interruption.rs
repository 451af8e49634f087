//! Crashes, signals and second operators.

use std::time::Duration;

use replank::engine::{Status, Stopper};
use replank::rehearsal::twin::Fault;
use serde_json::{Value, json};

use crate::fixture::{AUTOSCALER, Fixture, NEW, OLD, resize, said, sleep};

const LOCK: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/replank-lock";

fn deployments(fixture: &Fixture) -> usize {
    fixture
        .changes()
        .iter()
        .filter(|change| change.starts_with("PUT") && change.contains("/deployments/"))
        .count()
}

#[tokio::test(start_paused = true)]
async fn a_missing_master_is_rebuilt_first_and_a_running_deployment_is_joined() {
    let moments: [fn(&Fixture) -> bool; 2] =
        [|it| it.machine("master-1").is_none(), |it| it.twin().vms_made() == 2];
    for (moment, keeps_journal) in
        moments.into_iter().flat_map(|moment| [(moment, true), (moment, false)])
    {
        let fixture = Fixture::of("minimal");
        fixture.crash_when(&[], moment).await;
        let rerun = if keeps_journal { fixture.clone() } else { fixture.elsewhere() };
        rerun.assert_upgraded(&rerun.upgrade(&[("vm_timeout", "30m")]).await).await;
        assert_eq!(
            (
                fixture.twin().vms_made(),
                deployments(&fixture),
                fixture.twin().fewest_ready("master")
            ),
            (4, 4, 2)
        );
        assert_eq!(
            rerun.said("has expired"),
            !keeps_journal,
            "the same run takes its lock back at once"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_that_is_gone_is_rebuilt_with_no_api_and_no_journal() {
    let fixture = Fixture::of("one-master");
    fixture.crash_when(&[], |fixture| fixture.machine("master-0").is_none()).await;
    sleep(3600).await;
    fixture.assert_upgraded(&fixture.elsewhere().upgrade(&[]).await).await;
    assert_eq!(fixture.twin().vms_made(), 3);
}

#[tokio::test(start_paused = true)]
async fn laptop_a_then_b_then_a_again() {
    let a = Fixture::of("three-masters");
    a.crash_when(&[], |fixture| fixture.machine("web-3").is_some()).await;
    a.elsewhere().crash_when(&[], |fixture| fixture.machine("web-1").is_none()).await;
    a.assert_upgraded(&a.upgrade(&[]).await).await;
    assert!(a.said("another has worked on the cluster (a colleague") && !a.has_started(":undo"));
    assert_eq!((a.twin().vms_made(), a.twin().fewest_ready("web")), (8, 3));
}

#[tokio::test(start_paused = true)]
async fn a_corrected_template_is_used_on_resume() {
    let fixture = Fixture::of("minimal");
    fixture.crash_when(&[], |fixture| fixture.machine("master-1").is_none()).await;
    fixture.edit_file("after/azuredeploy.parameters.json", |it| {
        it["parameters"]["webVMSize"]["value"] = json!("Standard_D4_v3")
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    let vm = fixture
        .azure(
            "GET",
            &format!("Microsoft.Compute/virtualMachines/{}", fixture.vm("web-1")),
            Value::Null,
        )
        .await;
    assert_eq!(vm["properties"]["hardwareProfile"]["vmSize"], "Standard_D4_v3");
}

#[tokio::test(start_paused = true)]
async fn what_aks_engine_left_half_done_is_finished() {
    let fixture = Fixture::of("three-masters");
    let drain =
        |vm| format!("  drain: {{ uses: kube/drain, with: {{ node: {} }} }}", fixture.vm(vm));
    fixture.steps(&drain("master-1")).await;
    fixture.delete_vm("master-1").await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;

    let fixture = Fixture::with("three-masters", |sample| sample.description.autoscaler = None);
    fixture.upgrade(&[("control_plane_only", "true")]).await;
    fixture
        .steps(&format!(
            "  spare: {{ uses: aks-engine/create-vm, with: {{ templates: TEMPLATES, name: {} }} }}",
            fixture.vm("web-3")
        ))
        .await;
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(fixture.twin().vms_made(), 8, "the spare agent is the last one's successor");
}

#[tokio::test(start_paused = true)]
async fn a_forced_run_goes_on_with_the_remaining_nodes_only() {
    let fixture = Fixture::of("minimal");
    fixture.upgrade(&[]).await;
    fixture.crash_when(&[("force", "true")], |fixture| fixture.machine("master-2").is_none()).await;
    fixture.assert_upgraded(&fixture.elsewhere().upgrade(&[("force", "true")]).await).await;
    assert_eq!(fixture.twin().vms_made(), 8);
}

#[tokio::test(start_paused = true)]
async fn the_autoscaler_gets_its_own_count_back_after_a_crash() {
    let fixture = Fixture::with("minimal", |sample| {
        sample.description.autoscaler.as_mut().unwrap().replicas = 2
    });
    fixture.crash_when(&[], |fixture| fixture.has_started("/recreate")).await;
    assert_eq!(fixture.kube("GET", AUTOSCALER, Value::Null).await["spec"]["replicas"], 0);
    fixture.assert_upgraded(&fixture.elsewhere().upgrade(&[]).await).await;
    assert_eq!(fixture.autoscaler_replicas().await, 2);
}

async fn stop_at(fixture: &Fixture, step: &str, stop: fn(&Stopper)) -> replank::engine::Outcome {
    let stopper = Stopper::default();
    let signal = async {
        fixture.until(|fixture| fixture.has_started(step)).await;
        sleep(5).await;
        stop(&stopper);
    };
    tokio::join!(fixture.prepare("upgrade", &[]).stopper(stopper.clone()).execute(), signal)
        .0
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_stop_finishes_the_master_under_way_and_switches_everything_back_on() {
    for (stop, status) in [
        (Stopper::interrupt as fn(&Stopper), Status::Interrupted),
        (Stopper::suspend, Status::Suspended),
    ] {
        let fixture = Fixture::of("minimal");
        fixture.assert_stopped(&stop_at(&fixture, "/recreate", stop).await, status, &[]);
        assert_eq!(
            (fixture.version_of("master-0").unwrap(), fixture.version_of("master-1").unwrap()),
            (NEW.into(), OLD.into())
        );
        assert_eq!(fixture.kube("GET", LOCK, Value::Null).await["spec"]["holderIdentity"], "");
        fixture.assert_unmarked().await;
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        assert_eq!(fixture.twin().vms_made(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_at_any_step_of_an_agent_harms_nothing_and_can_be_resumed() {
    for step in ["/create", "successor/ready", "/exclude", "surge/drain", "/delete_vm"] {
        for stop in [Stopper::interrupt, Stopper::suspend] {
            let fixture = Fixture::of("minimal");
            let outcome = stop_at(&fixture, step, stop).await;
            assert!(
                matches!(outcome.status, Status::Interrupted | Status::Suspended),
                "{step}: {}",
                said(&outcome)
            );
            sleep(600).await;
            assert_eq!(
                (fixture.autoscaler_replicas().await, fixture.twin().fewest_ready("web")),
                (json!(1), 1),
                "{step}"
            );
            fixture.assert_unmarked().await;
            let outcome = fixture.upgrade(&[]).await;
            assert_eq!(outcome.status, Status::Succeeded, "{step}: {}", said(&outcome));
            assert_eq!(fixture.twin().machines().len(), 4, "{step}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_operator_is_told_who_holds_the_lock_and_the_first_goes_on() {
    for (sample, step) in [("minimal", "/recreate"), ("one-master", "/create")] {
        let (first, second) = Some(Fixture::of(sample))
            .map(|fixture| (fixture.clone(), fixture.elsewhere()))
            .unwrap();
        let intrude = async {
            first.until(|fixture| fixture.has_started(step)).await;
            let cordon = format!(
                "  cordon: {{ uses: kube/cordon, with: {{ node: {} }} }}",
                second.vm("web-0")
            );
            (second.upgrade(&[]).await, second.steps(&cordon).await)
        };
        let (outcome, (upgrade, cordon)) = tokio::join!(first.upgrade(&[]), intrude);
        first.assert_upgraded(&outcome).await;
        for refused in [upgrade, cordon] {
            assert!(
                refused.status == Status::Locked
                    && said(&refused).contains("locked by the rehearsal, run 1"),
                "{}",
                said(&refused)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_lock_outlasts_a_lone_masters_outage() {
    let (first, second) = Some(Fixture::of("one-master"))
        .map(|fixture| (fixture.clone(), fixture.elsewhere()))
        .unwrap();
    let intrude = async {
        first.until(|fixture| fixture.said("to delete VM")).await;
        sleep(30).await;
        second.upgrade(&[]).await
    };
    let (outcome, refused) = tokio::join!(first.upgrade(&[]), intrude);
    assert_eq!((refused.status, second.has_started("revive/build")), (Status::Locked, false));
    first.assert_upgraded(&outcome).await;
}

#[tokio::test(start_paused = true)]
async fn an_overtaken_journal_runs_no_cleanup_even_when_it_is_given_up_or_fails_early() {
    for fresh in [true, false] {
        let a = Fixture::with("minimal", |sample| sample.description.autoscaler = None);
        a.crash_when(&[], |fixture| fixture.machine("web-1").is_some()).await;
        a.elsewhere().crash_when(&[], |fixture| fixture.has_started("/exclude")).await;
        let changes = a.changes();
        let outcome = a
            .prepare("upgrade", &[("template_dir", "nowhere")])
            .fresh(fresh)
            .execute()
            .await
            .unwrap();
        assert_eq!((outcome.status, outcome.owed, a.changes()), (Status::Refused, vec![], changes));
    }
}

#[tokio::test(start_paused = true)]
async fn time_without_the_api_does_not_expire_a_lock() {
    let (first, second) =
        Some(Fixture::of("minimal")).map(|fixture| (fixture.clone(), fixture.elsewhere())).unwrap();
    let intrude = async {
        first.until(|fixture| fixture.has_started("/recreate")).await;
        let outage = async {
            second.until(|fixture| fixture.said("to expire")).await;
            second.inject(Fault::ApiOutage { duration: Duration::from_secs(240) });
        };
        tokio::join!(second.upgrade(&[]), outage).0
    };
    let (outcome, refused) = tokio::join!(first.upgrade(&[]), intrude);
    assert_eq!(refused.status, Status::Locked);
    first.assert_upgraded(&outcome).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_loses_the_lock_changes_nothing_more() {
    let fixture = Fixture::of("minimal");
    let steal = async {
        fixture.until(|fixture| fixture.has_started("/healthy")).await;
        fixture.kube("PATCH", LOCK, json!({"spec": {"holderIdentity": "somebody else"}})).await;
        fixture.changes()
    };
    let (outcome, changes) = tokio::join!(fixture.upgrade(&[]), steal);
    assert!(
        said(&outcome).contains("lost the cluster's lock, to somebody else"),
        "{}",
        said(&outcome)
    );
    assert_eq!(
        (outcome.status, fixture.changes(), fixture.autoscaler_replicas().await),
        (Status::Locked, changes, json!(0))
    );
}

#[tokio::test(start_paused = true)]
async fn forty_nodes_have_no_limit_in_common() {
    let fixture = Fixture::with("minimal", |sample| resize(sample, "web", 40));
    fixture.assert_upgraded(&fixture.upgrade(&[("max_surge", "1"), ("settle", "5m")]).await).await;
    assert!(fixture.twin().elapsed() > Duration::from_secs(8 * 3600));
}

#[tokio::test(start_paused = true)]
async fn a_deployment_that_never_ends_is_named() {
    let fixture = Fixture::with("minimal", |sample| {
        sample.description.delays.vm_create = Duration::from_secs(11 * 3600)
    });
    let outcome = fixture.upgrade(&[]).await;
    let deployment = format!("deployment replank-{}", fixture.vm("master-0"));
    assert!(
        outcome.status == Status::Failed
            && said(&outcome).contains(&deployment)
            && fixture.said(&deployment),
        "{}",
        said(&outcome)
    );
    assert_eq!(
        (fixture.twin().fewest_ready("master"), fixture.autoscaler_replicas().await),
        (2, json!(1))
    );
}

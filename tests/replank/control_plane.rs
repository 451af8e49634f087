//! Masters and etcd, when something is wrong with them.

use std::time::Duration;

use replank::engine::Status;
use replank::rehearsal::twin::{Fault, Harm, Outcome, Sample};
use serde_json::json;

use crate::fixture::{Fixture, NEW, OLD, said};
use crate::samples::SampleParts;

fn is_untouched(fixture: &Fixture, vm: &str) -> bool {
    !fixture.rehearsal.replaced().iter().any(|replaced| replaced.name == fixture.vm(vm))
}

#[tokio::test(start_paused = true)]
async fn a_master_whose_etcd_is_dead_goes_first_although_its_node_is_ready() {
    for (sample, broken) in
        [("minimal", &["master-2"][..]), ("five-masters", &["master-3", "master-4"])]
    {
        let fixture = Fixture::of(sample);
        broken
            .iter()
            .for_each(|vm| fixture.twin().inject(Fault::EtcdMemberDown { vm: fixture.vm(vm) }));
        let healthy = fixture.twin().fewest_ready("master");
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        assert_eq!(fixture.twin().fewest_ready("master"), healthy);
    }
}

#[tokio::test(start_paused = true)]
async fn f13_a_fourth_member_that_never_started_keeps_every_master_up() {
    let fixture = Fixture::with("minimal", |sample| sample.description.unstarted_etcd_members = 1);
    let words = ["2 of 4 etcd members", "etcd member f0: it is on no control-plane node"];
    fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &words);
    let waived = fixture.upgrade(&[("skip_checks", "quorum")]).await;
    assert_ne!(waived.status, Status::Succeeded);
    fixture.assert_stopped(&waived, waived.status, &words);
    assert!(is_untouched(&fixture, "master-0"));

    fixture.twin().remove_etcd_member();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn f13_a_member_that_is_added_after_the_drain_is_seen_by_the_step_that_deletes() {
    let fixture = Fixture::of("minimal");
    let sabotage = async {
        fixture.until(|fixture| fixture.has_started("/drain")).await;
        fixture.twin().add_etcd_member();
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), sabotage);
    fixture.assert_stopped(&outcome, Status::Failed, &["cannot be taken down", "2 of 4 etcd"]);
    assert!(is_untouched(&fixture, "master-0"));
}

#[tokio::test(start_paused = true)]
async fn f13_five_masters_keep_their_quorum_beside_a_member_that_never_started() {
    let fixture =
        Fixture::with("five-masters", |sample| sample.description.unstarted_etcd_members = 1);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn metrics_that_cannot_be_read_do_not_mean_that_etcd_has_no_further_member() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::Request {
        method: "GET".into(),
        path_contains: "/proxy/metrics".into(),
        skip: 0,
        times: u32::MAX,
        outcome: Outcome::Status(503),
    });
    fixture
        .assert_refused_untouched(&fixture.upgrade(&[]).await, &["etcd's members are not known"]);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_dies_during_the_run_stops_it_and_is_repaired_first_by_the_next() {
    let fixture = Fixture::of("minimal");
    let sabotage = async {
        fixture.until(|fixture| fixture.has_started("rebuild/discard")).await;
        fixture.inject(Fault::EtcdMemberDown { vm: fixture.vm("master-2") });
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), sabotage);
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["1 of 3 etcd members would be healthy", &fixture.vm("master-2")],
    );
    assert!(is_untouched(&fixture, "master-1"));
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_master_that_does_not_come_up_is_restored_and_no_other_is_touched() {
    let faults = [
        (Fault::NodeNeverJoins { vm: "master".into() }, "gave up after 20m of waiting for"),
        (Fault::FailDeployment { vm: "master".into(), times: 99 }, "VMExtensionProvisioningError"),
        (
            Fault::UnhealthyAfter { vm: "master".into(), after: Duration::from_secs(100) },
            "API server",
        ),
    ];
    for (fault, reason) in faults {
        let fixture = Fixture::of("minimal");
        let disks = fixture.machine("master-0").unwrap().data_disks;
        fixture.inject(fault);
        for _night in 0..2 {
            fixture.assert_stopped(
                &fixture.upgrade(&[("settle", "2m")]).await,
                Status::Failed,
                &[reason, &fixture.vm("master-0")],
            );
            let master = fixture.machine("master-0").unwrap();
            assert_eq!(
                (master.ready, master.api_server_version.as_deref(), &master.data_disks),
                (true, Some(OLD), &disks)
            );
            assert!(is_untouched(&fixture, "master-1"));
            fixture.assert_unmarked().await;
        }
        fixture.twin().clear_faults();
        let stale = fixture.twin().snapshots();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        assert!(
            matches!(&fixture.twin().snapshots()[..], [only] if !stale.contains(only)),
            "the one that stays is tonight's"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_master_whose_deployment_fails_is_restored_without_the_api() {
    let fixture = Fixture::of("one-master");
    let outcome =
        fixture.inject(Fault::FailDeployment { vm: "master".into(), times: 99 }).upgrade(&[]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["VMExtensionProvisioningError"]);
    assert!(
        fixture.said("the Kubernetes API will be down")
            && fixture.machine("master-0").unwrap().ready
    );
    assert_eq!(fixture.version_of("master-0").as_deref(), Some(OLD));
}

#[tokio::test(start_paused = true)]
async fn our_own_link_failing_is_no_reason_to_restore() {
    for sample in ["minimal", "one-master"] {
        let fixture = Fixture::of(sample);
        let cut_the_link = async {
            fixture.until(|fixture| fixture.machine("master-0").is_none()).await;
            fixture.inject(Fault::ApiOutage { duration: Duration::from_secs(6 * 3600) });
        };
        let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), cut_the_link);
        assert!(said(&outcome).contains("cannot tell whether the new"), "{}", said(&outcome));
        assert_eq!(
            (outcome.status, fixture.version_of("master-0").unwrap(), fixture.twin().vms_made()),
            (Status::Failed, NEW.into(), 1)
        );
        fixture.twin().clear_faults();
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        assert_eq!(fixture.twin().vms_made(), fixture.rehearsal.replaced().len());
    }
}

#[tokio::test(start_paused = true)]
async fn a_minute_without_the_api_is_waited_out_wherever_it_falls() {
    for step in
        ["/spare", "/drain", "/recreate", "/healthy", "/create", "/exclude", "/delete_vm", "verify"]
    {
        let fixture = Fixture::of("minimal");
        let outage = async {
            fixture.until(|fixture| fixture.has_started(step)).await;
            fixture.inject(Fault::ApiOutage { duration: Duration::from_secs(60) });
        };
        let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), outage);
        fixture.twin().clear_faults();
        fixture.assert_upgraded(&outcome).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_lone_master_is_rebuilt_only_if_the_operator_vouches_for_the_link() {
    let fixture = Fixture::of("one-master");
    let cut_the_link = async {
        fixture.until(|fixture| fixture.machine("master-0").is_none()).await;
        fixture.inject(Fault::ApiOutage { duration: Duration::from_secs(24 * 3600) });
    };
    tokio::join!(fixture.upgrade(&[]), cut_the_link);
    assert!(said(&fixture.upgrade(&[]).await).contains("--set silent_master_is_broken=true"));
    assert_eq!(fixture.twin().vms_made(), 1);
    let it_answers_again = async {
        fixture.until(|fixture| fixture.twin().vms_made() == 2).await;
        fixture.twin().clear_faults();
    };
    let (outcome, ()) =
        tokio::join!(fixture.upgrade(&[("silent_master_is_broken", "true")]), it_answers_again);
    fixture.assert_upgraded(&outcome).await;
}

#[tokio::test(start_paused = true)]
async fn a_master_that_a_dead_run_had_drained_does_not_block_the_repair_of_another() {
    let fixture = Fixture::of("minimal");
    fixture.crash_when(&[], |fixture| fixture.has_started("/recreate")).await;
    fixture.inject(Fault::EtcdMemberDown { vm: fixture.vm("master-2") });
    fixture.assert_upgraded(&fixture.elsewhere().upgrade(&[]).await).await;
}

fn with_etcd(sample: &mut Sample, version: &str) {
    sample.after_mut().parameters["parameters"]["etcdVersion"]["value"] = json!(version);
    sample.after_mut().apimodel["properties"]["orchestratorProfile"]["kubernetesConfig"]["etcdVersion"] =
        json!(version);
}

#[tokio::test(start_paused = true)]
async fn etcd_neither_skips_a_minor_nor_goes_down_even_by_force() {
    for (version, words) in [("3.5.16", "skips a minor version"), ("3.2.26", "is a downgrade")] {
        let fixture = Fixture::with("minimal", |sample| with_etcd(sample, version));
        fixture.assert_refused_untouched(&fixture.upgrade(&[]).await, &["etcd from 3.3.25", words]);
        assert!(said(&fixture.upgrade(&[("force", "true")]).await).contains(words));
        assert_eq!(fixture.rehearsal.replaced(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_master_is_restored_only_while_etcd_still_speaks_its_version() {
    let dies = |vm: String| Fault::UnhealthyAfter { vm, after: Duration::from_secs(100) };
    let fixture = Fixture::with("minimal", |sample| with_etcd(sample, "3.4.16"));
    fixture.assert_stopped(
        &fixture.inject(dies(fixture.vm("master-1"))).upgrade(&[("settle", "2m")]).await,
        Status::Failed,
        &[],
    );
    assert_eq!(fixture.version_of("master-1").as_deref(), Some(OLD));

    fixture.twin().clear_faults();
    let outcome = fixture.inject(dies(fixture.vm("master-2"))).upgrade(&[("settle", "2m")]).await;
    let snapshot = fixture
        .twin()
        .snapshots()
        .into_iter()
        .find(|name| name.contains(&fixture.vm("master-2")))
        .unwrap();
    assert!(
        said(&outcome).contains("is not restored") && said(&outcome).contains(&snapshot),
        "{}",
        said(&outcome)
    );
    assert_eq!(fixture.version_of("master-2").as_deref(), Some(NEW));
    assert!(
        fixture.harm().iter().all(|harm| matches!(harm, Harm::ResourceLeaked { .. })),
        "only its old disk is kept"
    );
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

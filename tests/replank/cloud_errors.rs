//! Azure, when it says no.

use std::time::Duration;

use replank::engine::Status;
use replank::rehearsal::twin::{Api, Fault, Outcome};
use serde_json::json;

use crate::fixture::{Fixture, OLD, resize, said};
use crate::samples::SampleParts;

#[tokio::test(start_paused = true)]
async fn a_rejected_template_is_found_before_anything_is_touched() {
    let fixture = Fixture::of("minimal");
    let template = fixture.file("after/azuredeploy.json").unwrap();
    fixture.edit_file("after/azuredeploy.json", |it| {
        it["parameters"]["dashboardLimit"] = json!({"type": "string"})
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["InvalidTemplate", "dashboardLimit"],
    );
    fixture.edit_file("after/azuredeploy.json", |it| *it = template);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn the_peak_of_cores_is_worked_out_first() {
    let with_quota = |quota| {
        Fixture::with("minimal", |sample| {
            resize(sample, "web", 4);
            sample.azure_mut().core_quota = quota;
        })
    };
    let fixture = with_quota(15);
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["16 cores at the peak, and the quota is 15: 1 short", "--max-surge"],
    );
    let fixture = with_quota(16);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said("surges by 1, not 2"));
    let fixture = with_quota(13);
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("control_plane_only", "true")]).await,
        &["master", "1 short"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_missing_image_or_size_is_found_before_a_master_is_touched() {
    let fixture =
        Fixture::with("minimal", |sample| sample.azure_mut().withdrawn.push("ubuntu-2204".into()));
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["has no image example:aks:ubuntu-2204:1.0.0"],
    );
    let fixture = Fixture::with("minimal", |sample| {
        sample.after_mut().parameters["parameters"]["webVMSize"]["value"] = json!("Standard_A9")
    });
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["k8s-web-", "does not offer the size Standard_A9"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_may_not_be_read_is_a_warning() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::Request {
        method: String::new(),
        path_contains: "/usages".into(),
        skip: 0,
        times: 99,
        outcome: Outcome::Status(403),
    });
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said("could not read the quota"));
}

#[tokio::test(start_paused = true)]
async fn an_expired_secret_for_the_nodes_is_refused_and_a_new_one_is_rolled_out() {
    let fixture = Fixture::of("minimal");
    let set_secret = |folder: &str, secret: &str| {
        fixture.edit_file(&format!("{folder}/apimodel.json"), |it| {
            it["properties"]["servicePrincipalProfile"]["secret"] = json!(secret)
        });
        fixture.edit_file(&format!("{folder}/azuredeploy.parameters.json"), |it| {
            it["parameters"]["servicePrincipalClientSecret"]["value"] = json!(secret)
        });
    };
    ["before", "after"].into_iter().for_each(|folder| set_secret(folder, "expired-last-week"));
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[]).await,
        &["the service principal that the templates deploy is rejected"],
    );
    set_secret("after", &fixture.sample.azure().client_secret);
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(
        fixture.file("before/apimodel.json").as_ref(),
        Some(&fixture.sample.after().apimodel)
    );
}

#[tokio::test(start_paused = true)]
async fn throttling_is_waited_out_as_told_and_nothing_is_made_twice() {
    let fixture = Fixture::of("minimal");
    let trouble = async {
        fixture.until(|fixture| fixture.machine("master-0").is_none()).await;
        fixture.inject(Fault::Throttle { duration: Duration::from_secs(1200) });
        crate::fixture::sleep(1200).await;
        fixture.inject(Fault::ExpireTokens);
        for (method, path) in
            [("PUT", "/deployments/"), ("GET", "/operations/"), ("DELETE", "/virtualMachines/")]
        {
            fixture.inject(Fault::Request {
                method: method.into(),
                path_contains: path.into(),
                skip: 0,
                times: 3,
                outcome: Outcome::Status(503),
            });
        }
    };
    let (outcome, ()) = tokio::join!(fixture.upgrade(&[]), trouble);
    fixture.assert_upgraded(&outcome).await;
    let throttled = fixture
        .twin()
        .requests()
        .iter()
        .filter(|it| it.api == Api::Arm && it.status == Some(429))
        .count();
    assert_eq!((throttled, fixture.twin().vms_made()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn an_error_that_cannot_heal_is_not_retried() {
    let fixture = Fixture::of("minimal");
    fixture.inject(Fault::Request {
        method: "DELETE".into(),
        path_contains: "/virtualMachines/".into(),
        skip: 0,
        times: 99,
        outcome: Outcome::Status(403),
    });
    fixture.assert_stopped(
        &fixture.upgrade(&[]).await,
        Status::Failed,
        &["could not delete VM", "403"],
    );
    assert_eq!(fixture.changes().iter().filter(|change| change.starts_with("DELETE")).count(), 1);
    assert!(fixture.azure_requests() < 100);
}

#[tokio::test(start_paused = true)]
async fn a_failed_vm_is_cleared_and_tried_again_a_bounded_number_of_times() {
    let fixture = Fixture::of("minimal");
    let outcome =
        fixture.inject(Fault::FailDeployment { vm: "web".into(), times: 4 }).upgrade(&[]).await;
    fixture.assert_stopped(
        &outcome,
        Status::Failed,
        &["VMExtensionProvisioningError", "exit status", &fixture.vm("web-1")],
    );
    assert_eq!(
        (fixture.twin().vms_made(), fixture.machine("web-1"), fixture.version_of("web-0").unwrap()),
        (6, None, OLD.into())
    );
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert_eq!(fixture.node("web-1").await["metadata"]["labels"]["shop.example/tier"], "gold");
}

#[tokio::test(start_paused = true)]
async fn f29_a_disk_error_is_named_and_tried_again_a_bounded_number_of_times() {
    let fixture = Fixture::of("minimal");
    let outcome =
        fixture.inject(Fault::FailDisks { vm: "web".into(), times: 4 }).upgrade(&[]).await;
    let words = ["DiskProcessingError", "could not be prepared", &fixture.vm("web-1")];
    fixture.assert_stopped(&outcome, Status::Failed, &words);
    assert_eq!(
        (fixture.twin().vms_made(), fixture.machine("web-1"), fixture.version_of("web-0").unwrap()),
        (6, None, OLD.into())
    );
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn f29_a_disk_error_costs_no_master_its_etcd_disk() {
    for (sample, times) in [("minimal", 1), ("minimal", 99), ("one-master", 1), ("one-master", 99)]
    {
        let fixture = Fixture::of(sample);
        let disks = fixture.machine("master-0").unwrap().data_disks;
        fixture.inject(Fault::FailDisks { vm: "master-0".into(), times });
        let mut outcome = fixture.upgrade(&[]).await;
        if times > 1 {
            // The old master cannot be brought back either, so that is left to the next run.
            assert_eq!(outcome.status, Status::Failed);
            assert!(said(&outcome).contains("DiskProcessingError"), "{}", said(&outcome));
            assert!(outcome.owed.iter().any(|it| it.uses == "aks-engine/restore-vm"));
            fixture.twin().clear_faults();
            outcome = fixture.upgrade(&[]).await;
        }
        fixture.assert_upgraded(&outcome).await;
        assert_eq!(fixture.machine("master-0").unwrap().data_disks, disks);
    }
}

/// Two nights on which Azure makes neither the new master nor the old one. It gives the inputs of the pending cleanup.
async fn with_a_failed_restoration(sample: &str) -> (Fixture, serde_json::Value) {
    let fixture = Fixture::of(sample);
    fixture.inject(Fault::FailDisks { vm: "master-0".into(), times: 99 });
    let mut restore = json!(null);
    for _night in 0..2 {
        let outcome = fixture.upgrade(&[]).await;
        assert!(said(&outcome).contains("DiskProcessingError"), "{}", said(&outcome));
        let owed = outcome.owed.iter().find(|it| it.uses == "aks-engine/restore-vm");
        restore = json!(owed.expect("it is still pending").with);
    }
    fixture.twin().clear_faults();
    (fixture, restore)
}

#[tokio::test(start_paused = true)]
async fn a_restoration_that_failed_does_not_pass_for_the_old_master() {
    for sample in ["minimal", "one-master"] {
        let (fixture, with) = with_a_failed_restoration(sample).await;
        let step = format!("  restore: {{ uses: aks-engine/restore-vm, with: {with} }}");
        let outcome = fixture.elsewhere().steps(&step).await;
        assert_eq!((outcome.status, said(&outcome)), (Status::Succeeded, String::new()));
        let master = fixture.machine("master-0").unwrap();
        assert_eq!((master.ready, master.api_server_version.as_deref()), (true, Some(OLD)));
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_run_finishes_after_a_restoration_that_failed_with_the_journal_or_without() {
    for sample in ["minimal", "one-master"] {
        let (fixture, _) = with_a_failed_restoration(sample).await;
        fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
        let (fixture, _) = with_a_failed_restoration(sample).await;
        let elsewhere = fixture.elsewhere();
        elsewhere.assert_upgraded(&elsewhere.upgrade(&[]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_run_finishes_an_agent_whose_restoration_failed() {
    let (fixture, in_place) = (Fixture::of("minimal"), [("max_surge", "0")]);
    let outcome =
        fixture.inject(Fault::FailDisks { vm: "web".into(), times: 99 }).upgrade(&in_place).await;
    assert!(outcome.owed.iter().any(|it| it.uses == "aks-engine/restore-vm"));
    fixture.twin().clear_faults();
    fixture.assert_upgraded(&fixture.upgrade(&in_place).await).await;
    assert_eq!(fixture.node("web-0").await["metadata"]["labels"]["shop.example/tier"], "gold");
}

#[tokio::test(start_paused = true)]
async fn the_surge_fits_the_quota_of_the_region_that_only_the_flag_names() {
    let mut fixture = Fixture::with("minimal", |sample| {
        resize(sample, "web", 4);
        sample.azure_mut().core_quota = 16;
        for output in sample.outputs_mut() {
            output.apimodel["location"] = json!("");
        }
    });
    fixture.change_flags(|it| it.location = Some("local".into()));
    fixture.assert_upgraded(&fixture.upgrade(&[]).await).await;
    assert!(fixture.said("surges by 1, not 2"));
}

//! Azure, when it says no.

use std::time::Duration;

use replank::engine::Status;
use replank::rehearsal::twin::{Api, Fault, Outcome};
use serde_json::json;

use crate::stage::{OLD, Stage, resize};

#[tokio::test(start_paused = true)]
async fn a_rejected_template_is_found_before_anything_is_touched() {
    let stage = Stage::of("minimal");
    let template = stage.file("after/azuredeploy.json").unwrap();
    stage.edit_file("after/azuredeploy.json", |it| {
        it["parameters"]["dashboardLimit"] = json!({"type": "string"})
    });
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &["InvalidTemplate", "dashboardLimit"],
    );
    stage.edit_file("after/azuredeploy.json", |it| *it = template);
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
}

#[tokio::test(start_paused = true)]
async fn the_peak_of_cores_is_worked_out_first() {
    let with_quota = |quota| {
        Stage::with("minimal", |sample| {
            resize(sample, "web", 4);
            sample.description.core_quota = quota;
        })
    };
    let stage = with_quota(15);
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &["16 cores at the peak, and the quota is 15: 1 short", "--max-surge"],
    );
    let stage = with_quota(16);
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert!(stage.said("surges by 1, not 2"));
    let stage = with_quota(13);
    stage.assert_refused_untouched(
        &stage.upgrade(&[("control_plane_only", "true")]).await,
        &["master", "1 short"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_missing_image_or_size_is_found_before_a_master_is_touched() {
    let stage =
        Stage::with("minimal", |sample| sample.description.withdrawn.push("ubuntu-2204".into()));
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &["has no image example:aks:ubuntu-2204:1.0.0"],
    );
    let stage = Stage::with("minimal", |sample| {
        sample.after.parameters["parameters"]["webVMSize"]["value"] = json!("Standard_A9")
    });
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &["k8s-web-", "does not offer the size Standard_A9"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_may_not_be_read_is_a_warning() {
    let stage = Stage::of("minimal");
    stage.inject(Fault::Request {
        method: String::new(),
        path_contains: "/usages".into(),
        skip: 0,
        times: 99,
        outcome: Outcome::Status(403),
    });
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert!(stage.said("could not read the quota"));
}

#[tokio::test(start_paused = true)]
async fn an_expired_secret_for_the_nodes_is_refused_and_a_new_one_is_rolled_out() {
    let stage = Stage::of("minimal");
    let set_secret = |file, secret: &str| {
        stage.edit_file(file, |it| {
            it["properties"]["servicePrincipalProfile"]["secret"] = json!(secret)
        })
    };
    ["before/apimodel.json", "after/apimodel.json"]
        .into_iter()
        .for_each(|file| set_secret(file, "expired-last-week"));
    stage.assert_refused_untouched(
        &stage.upgrade(&[]).await,
        &["the service principal in the templates' apimodel is rejected"],
    );
    set_secret("after/apimodel.json", &stage.sample.description.client_secret);
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert_eq!(stage.file("before/apimodel.json").as_ref(), Some(&stage.sample.after.apimodel));
}

#[tokio::test(start_paused = true)]
async fn throttling_is_waited_out_as_told_and_nothing_is_made_twice() {
    let stage = Stage::of("minimal");
    let trouble = async {
        stage.until(|stage| stage.machine("master-0").is_none()).await;
        stage.inject(Fault::Throttle { duration: Duration::from_secs(1200) });
        crate::stage::sleep(1200).await;
        stage.inject(Fault::ExpireTokens);
        for (method, path) in
            [("PUT", "/deployments/"), ("GET", "/operations/"), ("DELETE", "/virtualMachines/")]
        {
            stage.inject(Fault::Request {
                method: method.into(),
                path_contains: path.into(),
                skip: 0,
                times: 3,
                outcome: Outcome::Status(503),
            });
        }
    };
    let (outcome, ()) = tokio::join!(stage.upgrade(&[]), trouble);
    stage.assert_upgraded(&outcome).await;
    let throttled = stage
        .twin()
        .requests()
        .iter()
        .filter(|it| it.api == Api::Arm && it.status == Some(429))
        .count();
    assert_eq!((throttled, stage.twin().vms_made()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn an_error_that_cannot_heal_is_not_retried() {
    let stage = Stage::of("minimal");
    stage.inject(Fault::Request {
        method: "DELETE".into(),
        path_contains: "/virtualMachines/".into(),
        skip: 0,
        times: 99,
        outcome: Outcome::Status(403),
    });
    stage.assert_stopped(
        &stage.upgrade(&[]).await,
        Status::Failed,
        &["could not delete VM", "403"],
    );
    assert_eq!(stage.changes().iter().filter(|change| change.starts_with("DELETE")).count(), 1);
    assert!(stage.azure_requests() < 100);
}

#[tokio::test(start_paused = true)]
async fn a_failed_vm_is_cleared_and_tried_again_a_bounded_number_of_times() {
    let stage = Stage::of("minimal");
    let outcome =
        stage.inject(Fault::FailDeployment { vm: "web".into(), times: 4 }).upgrade(&[]).await;
    stage.assert_stopped(
        &outcome,
        Status::Failed,
        &["VMExtensionProvisioningError", "exit status", &stage.vm("web-1")],
    );
    assert_eq!(
        (stage.twin().vms_made(), stage.machine("web-1"), stage.version_of("web-0").unwrap()),
        (6, None, OLD.into())
    );
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert_eq!(stage.node("web-1").await["metadata"]["labels"]["shop.example/tier"], "gold");
}

#[tokio::test(start_paused = true)]
async fn the_surge_fits_the_quota_of_the_region_that_only_the_flag_names() {
    let mut stage = Stage::with("minimal", |sample| {
        resize(sample, "web", 4);
        sample.description.core_quota = 16;
        for output in [&mut sample.before, &mut sample.after] {
            output.apimodel["location"] = json!("");
        }
    });
    stage.rehearsal.settings().location = Some("local".into());
    stage.assert_upgraded(&stage.upgrade(&[]).await).await;
    assert!(stage.said("surges by 1, not 2"));
}

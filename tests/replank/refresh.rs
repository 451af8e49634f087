//! `node-refresh`, and an upgrade of some pools only.

use replank::engine::Status;
use serde_json::json;

use crate::samples::SampleParts;
use crate::stage::{OLD, Stage};

fn replaced(stage: &Stage) -> Vec<String> {
    assert_eq!(stage.harm(), []);
    stage.rehearsal.replaced().into_iter().map(|it| it.name).collect()
}

#[tokio::test(start_paused = true)]
async fn a_refresh_replaces_what_is_named_and_keeps_the_version() {
    for (inputs, expected) in [
        (&[][..], &["web-0", "web-1", "web-2", "web2-0", "web2-1"][..]),
        (&[("pools", "web2")], &["web2-0", "web2-1"]),
        (
            &[("pools", "web2"), ("nodes", "K8S-master-31415926-1,k8s-web-31415926-2")],
            &["master-1", "web-2", "web2-0", "web2-1"],
        ),
    ] {
        let stage = Stage::of("three-masters");
        stage.assert_stopped(&stage.run("node-refresh", inputs).await, Status::Succeeded, &[]);
        assert_eq!(replaced(&stage), Vec::from_iter(expected.iter().map(|it| stage.vm(it))));
        assert!(stage.rehearsal.replaced().iter().all(|it| it.to.as_deref() == Some(OLD)));
        stage.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_by_name_is_finished_from_another_machine() {
    let stage = Stage::of("three-masters");
    let nodes = ["web-0", "web-1"].map(|it| stage.vm(it));
    let inputs = [("nodes", &*nodes.join(","))];
    tokio::select! {
        () = stage.until(|stage| stage.twin().vms_made() == 2) => {}
        outcome = stage.run("node-refresh", &inputs) => panic!("{outcome:?}"),
    }
    stage.assert_stopped(
        &stage.elsewhere().run("node-refresh", &inputs).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!((replaced(&stage), stage.twin().vms_made()), (nodes.to_vec(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_name_that_the_cluster_lacks_is_refused() {
    let stage = Stage::of("three-masters");
    stage.assert_refused_untouched(
        &stage.run("node-refresh", &[("pools", "wbe")]).await,
        &["no pool `wbe`", "`web`?"],
    );
    stage.assert_refused_untouched(
        &stage.run("node-refresh", &[("nodes", "web-0")]).await,
        &["no machine `web-0`"],
    );
}

#[tokio::test(start_paused = true)]
async fn f5_a_pool_cannot_go_before_the_masters() {
    let stage = Stage::of("three-masters");
    stage.assert_refused_untouched(
        &stage.upgrade(&[("pools", "web")]).await,
        &["no kubelet may be newer", "control-plane nodes first"],
    );
    stage.assert_stopped(&stage.upgrade(&[("pools", "master,web2")]).await, Status::Succeeded, &[]);
    assert_eq!(replaced(&stage).len(), 5);
}

#[tokio::test(start_paused = true)]
async fn the_clusters_own_templates_deploy_the_apimodels_secret() {
    let stage = Stage::of("minimal");
    // The twin refuses any other value, as Azure does for a parameter with allowed values.
    let secret = stage.sample.azure().client_secret.clone();
    stage.edit_file("before/azuredeploy.json", |it| {
        it["parameters"]["servicePrincipalClientSecret"]["allowedValues"] = json!([secret])
    });
    stage.edit_file("before/azuredeploy.parameters.json", |it| {
        it["parameters"]["servicePrincipalClientSecret"]["value"] = json!("revoked-last-week")
    });
    stage.assert_stopped(&stage.run("node-refresh", &[]).await, Status::Succeeded, &[]);
    assert_eq!(replaced(&stage).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_at_another_version_than_the_control_planes_changes_nothing() {
    let stage = Stage::of("minimal");
    let outcome = stage.upgrade(&[("refresh", "true")]).await;
    stage.assert_stopped(&outcome, Status::Failed, &["would be an upgrade and no refresh"]);
    assert_eq!(stage.changes(), [""; 0]);
}

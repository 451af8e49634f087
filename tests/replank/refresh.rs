//! `node-refresh`, and an upgrade of some pools only.

use replank::engine::Status;
use serde_json::json;

use crate::fixture::{Fixture, OLD};
use crate::samples::SampleParts;

fn replaced(fixture: &Fixture) -> Vec<String> {
    assert_eq!(fixture.harm(), []);
    fixture.rehearsal.replaced().into_iter().map(|it| it.name).collect()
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
        let fixture = Fixture::of("three-masters");
        fixture.assert_stopped(&fixture.run("node-refresh", inputs).await, Status::Succeeded, &[]);
        assert_eq!(replaced(&fixture), Vec::from_iter(expected.iter().map(|it| fixture.vm(it))));
        assert!(fixture.rehearsal.replaced().iter().all(|it| it.to.as_deref() == Some(OLD)));
        fixture.assert_unmarked().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_by_name_is_finished_from_another_machine() {
    let fixture = Fixture::of("three-masters");
    let nodes = ["web-0", "web-1"].map(|it| fixture.vm(it));
    let inputs = [("nodes", &*nodes.join(","))];
    tokio::select! {
        () = fixture.until(|fixture| fixture.twin().vms_made() == 2) => {}
        outcome = fixture.run("node-refresh", &inputs) => panic!("{outcome:?}"),
    }
    let colleague = fixture.elsewhere();
    let preflight = [inputs[0], ("refresh", "true"), ("version", OLD), ("template_dir", "before")];
    let plan = json!(colleague.run("preflight", &preflight).await.outputs)["plan"].to_string();
    assert!(plan.contains(&nodes[1]) && !plan.contains(&nodes[0]), "{plan}");
    fixture.assert_stopped(
        &fixture.elsewhere().run("node-refresh", &inputs).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!((replaced(&fixture), fixture.twin().vms_made()), (nodes.to_vec(), 2));
}

#[tokio::test(start_paused = true)]
async fn a_name_that_the_cluster_lacks_is_refused() {
    let fixture = Fixture::of("three-masters");
    fixture.assert_refused_untouched(
        &fixture.run("node-refresh", &[("pools", "wbe")]).await,
        &["no pool `wbe`", "`web`?"],
    );
    fixture.assert_refused_untouched(
        &fixture.run("node-refresh", &[("nodes", "web-0")]).await,
        &["no machine `web-0`"],
    );
}

#[tokio::test(start_paused = true)]
async fn f5_a_pool_cannot_go_before_the_masters() {
    let fixture = Fixture::of("three-masters");
    fixture.assert_refused_untouched(
        &fixture.upgrade(&[("pools", "web")]).await,
        &["no kubelet may be newer", "control-plane nodes first"],
    );
    fixture.assert_stopped(
        &fixture.upgrade(&[("pools", "master,web2")]).await,
        Status::Succeeded,
        &[],
    );
    assert_eq!(replaced(&fixture).len(), 5);
}

#[tokio::test(start_paused = true)]
async fn the_clusters_own_templates_deploy_the_apimodels_secret() {
    let fixture = Fixture::of("minimal");
    // The twin refuses any other value, as Azure does for a parameter with allowed values.
    let secret = fixture.sample.azure().client_secret.clone();
    fixture.edit_file("before/azuredeploy.json", |it| {
        it["parameters"]["servicePrincipalClientSecret"]["allowedValues"] = json!([secret])
    });
    fixture.edit_file("before/azuredeploy.parameters.json", |it| {
        it["parameters"]["servicePrincipalClientSecret"]["value"] = json!("revoked-last-week")
    });
    fixture.assert_stopped(&fixture.run("node-refresh", &[]).await, Status::Succeeded, &[]);
    assert_eq!(replaced(&fixture).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_at_another_version_than_the_control_planes_changes_nothing() {
    let fixture = Fixture::of("minimal");
    let outcome = fixture.upgrade(&[("refresh", "true")]).await;
    fixture.assert_stopped(&outcome, Status::Failed, &["would be an upgrade and no refresh"]);
    assert_eq!(fixture.changes(), [""; 0]);
}
